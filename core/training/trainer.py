"""A run from start to finish: plan it, fill the cache, and train, assess and store each round."""

import time
from dataclasses import asdict, replace

import numpy as np
import torch

from core.boxes import Boxes
from core.errors import UserError
from core.events import LossMeasured, Monitor, Notice, RoundFinished, RunStarted
from core.models.spec import ModelSpec
from core.models.swipenet import Swipenet
from core.models.trunk import load_pretrained
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings
from core.training import assessment, budget, checkpoints, devices, loop, preparation
from core.training.features import Extractor, FeatureCache, in_batches
from core.training.feed import BATCH_SIZE, Feed
from core.training.inference import Geometry, on_device
from core.training.paradigms import PARADIGMS, Lesson
from core.training.views import VIEW_COUNT, View
from core.wording import counted


class Trainer:
    def __init__(
        self,
        project: Project,
        settings: TrainSettings,
        snapshot: Snapshot,
        resumed: Run | None,
        monitor: Monitor,
        started: float,
    ) -> None:
        """Everything up to the first round. `started` is when the user asked, by `time.time()`."""
        self._monitor, self._settings = monitor, settings
        self._clock = budget.Clock(monitor, started, settings.minutes)
        self._fabric = devices.fabric_on(settings.device)
        self._images = project.images()
        self._clock.report("Loading the trunk")
        if resumed:
            spec = ModelSpec(**resumed.model)
            trunk = checkpoints.load_trunk(project, spec)
        else:
            before = time.monotonic()
            trunk = load_pretrained(settings.trunk)
            self._clock.excuse(max(time.monotonic() - before - 1, 0))  # past a second, it was a download
            spec = preparation.fit_spec(project, snapshot, self._images, trunk)
        self._geometry = Geometry(spec)
        self._cache = FeatureCache(project.folder / "cache", spec, Extractor(trunk, self._fabric.device))
        self._paradigm = PARADIGMS[settings.paradigm](settings)
        self._done = len(resumed.rounds) if resumed else 0
        self._most_epochs = settings.epochs or budget.most_epochs(len(snapshot.images_in("train")) / BATCH_SIZE)

        self._clock.report("Measuring this machine's speed")
        wanted = preparation.views_that_fit(self._cache, self._views(snapshot))
        self._costs = preparation.measure_costs(self._fabric, self._geometry, self._cache, wanted, snapshot)
        self._view_count = len(wanted)
        if settings.minutes is not None:
            self._fit_to_budget(settings.minutes, resuming=resumed is not None)
        self._costs = replace(self._costs, views=self._costs.views[: self._view_count])

        self._fill(wanted[0], 0)
        if unreadable := self._cache.extractor.unreadable:
            snapshot = snapshot.without_images(list(unreadable))
            problem = f"{counted(len(unreadable), 'image')} cannot be read, such as {next(iter(unreadable.values()))}"
            if resumed or not (snapshot.counted_in("train").any() and snapshot.counted_in("val").any()):
                raise UserError(f"{problem}.")
            monitor.emit(Notice(f"{problem}. Training goes on without them."))
        self.run = resumed or Run.start(project, self._settings, asdict(spec), snapshot)
        monitor.emit(RunStarted(self.run.id))

    def _views(self, snapshot: Snapshot) -> list[list[View]]:
        """The plain view of every image, then each other view of the training images."""
        every, training = (
            [self._images[i] for i in ids.tolist()] for ids in (snapshot.images, snapshot.images_in("train"))
        )
        return [self._geometry.views(training if number else every, number) for number in range(VIEW_COUNT)]

    def _fit_to_budget(self, minutes: float, resuming: bool) -> None:
        wanted = len(self._paradigm.stages) - self._done
        plan = budget.plan(self._costs, self._clock.left, minutes, wanted)
        self._view_count = plan.view_count
        if plan.warning:
            self._monitor.emit(Notice(plan.warning))
        if resuming:  # its stages are fixed, so it can only end early
            self._paradigm.stages = self._paradigm.stages[: self._done + plan.round_count]
        else:
            self._settings = self._paradigm.shortened(plan.round_count)
            self._paradigm = PARADIGMS[self._settings.paradigm](self._settings)

    def _fill(self, views: list[View], number: int) -> None:
        missing, before, after = self._cache.missing(views), self._costs.views[:number], self._costs.views[number + 1 :]
        task = "Preparing mirrored and zoomed copies" if number else f"Looking at {counted(len(missing), 'image')}"
        started = time.monotonic()
        for done in self._cache.fill(missing):
            left = (time.monotonic() - started) / done * (len(missing) - done)
            self._costs = replace(self._costs, views=[*before, left, *after])
            self._clock.report(task, self._work_left())
        self._costs = replace(self._costs, views=[*before, 0.0, *after])

    def _work_left(self, position: float = 0.0) -> float:
        rounds = len(self._paradigm.stages) - self._done
        epochs = (rounds - position) * self._most_epochs
        return sum(self._costs.views) + epochs * self._costs.epoch + rounds * self._costs.assessment

    def train(self) -> Run:
        while not self.run.finished:
            # The first round makes do with the plain view, so that the first suspects do not wait for the others.
            view_count = self._view_count if self._done or len(self._paradigm.stages) == 1 else 1
            for number, views in list(enumerate(self._views(self.run.snapshot)))[1:view_count]:
                self._fill(views, number)
            self._keep_to_budget()
            self._round(view_count)
            self._done += 1
        return self.run

    def _keep_to_budget(self) -> None:
        if self._settings.minutes is not None:
            last = self._done + max(budget.rounds_that_fit(self._clock.left, self._costs), 1)
            if last < len(self._paradigm.stages):
                self._paradigm.stages = self._paradigm.stages[:last]
                self._monitor.emit(Notice(f"The machine is slower than it was, so the run will end with round {last}."))

    def _round(self, view_count: int) -> None:
        run, number, stages = self.run, self._done + 1, self._paradigm.stages[self._done :]
        stage, task = stages[0].name, f"Round {number} of {len(self._paradigm.stages)}, {stages[0].name}"
        rng = np.random.default_rng([self._settings.seed, number])
        torch.manual_seed(int(rng.integers(2**31)))
        lesson = self._paradigm.lesson(run)
        detector = on_device(checkpoints.load_detector(run, lesson.parent), self._fabric.device)
        images = [self._images[i] for i in run.snapshot.images_in("train").tolist()]
        seconds = budget.round_seconds(
            self._clock.left - sum(self._costs.views), [s.effort for s in stages], self._costs
        )
        losses: list[tuple[float, float]] = []

        def on_step(position: float, loss: float | None) -> None:
            if loss is not None:
                losses.append((position, loss))
                self._monitor.emit(LossMeasured(number, stage, position, loss))
            self._clock.report(f"{task}: training", self._work_left(position))

        started = time.monotonic()
        feed = Feed(self._geometry, self._cache, images, view_count, lesson)
        epochs = loop.fit(self._fabric, detector, feed, loop.Allowance(self._most_epochs, seconds), rng, on_step)
        trained = time.monotonic()
        checkpoints.save_detector(run, number, detector)
        detections = self._detect(detector, f"{task}: checking every label")
        self._store(stage, lesson, detections, epochs, time.monotonic() - started, losses)
        self._costs = replace(self._costs, epoch=(trained - started) / epochs, assessment=time.monotonic() - trained)

    def _detect(self, detector: Swipenet, task: str) -> Boxes:
        found = []
        for batch in in_batches(self._views(self.run.snapshot)[0], BATCH_SIZE):
            self._clock.report(task, self._work_left(1))
            found.append(self._geometry.detect(detector, batch, self._cache.load(batch)))
        return Boxes.join(found)

    def _store(
        self,
        stage: str,
        lesson: Lesson,
        detections: Boxes,
        epochs: float,
        seconds: float,
        losses: list[tuple[float, float]],
    ) -> None:
        run, snapshot, number = self.run, self.run.snapshot, self._done + 1
        weights, found, error, alpha = assessment.outcomes(
            snapshot, lesson, detections, len(self._geometry.spec.class_ids)
        )
        ap50 = assessment.validation_ap50(snapshot, detections)
        finished = Round(number, stage, lesson.parent, epochs, seconds, error, alpha, ap50, losses, weights, found)
        rounds = [*run.rounds, finished]

        def detections_of(numbers: list[int], images: np.ndarray) -> dict[int, Boxes]:
            return {n: detections.on_images(images) if n == number else run.detections(n, images) for n in numbers}

        candidates = detections_of(self._paradigm.candidates(rounds), snapshot.images_in("val"))
        picks = assessment.pick_ensemble(snapshot, rounds, candidates)
        witnesses, suspects = self._paradigm.witnesses(rounds), None
        if number in witnesses:
            evidence = list(detections_of(witnesses, snapshot.images).values())
            suspects = assessment.rank_suspects(snapshot, evidence, run.project.classes())
        run.add_round(finished, detections, picks, suspects, last=number == len(self._paradigm.stages))
        if alpha == 0:
            self._monitor.emit(
                Notice(
                    f"Round {number} did no better than chance (E {error:.2f}), so its alpha is 0 and no weight moves."
                )
            )
        self._monitor.emit(RoundFinished(run.id, number, str(finished)))
