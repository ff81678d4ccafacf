"""A run from start to finish: plan it, fill the cache, and train, assess and store each round."""

import time
from dataclasses import asdict, replace

import numpy as np
import torch

from core.boxes import Boxes
from core.errors import UserError
from core.events import LossMeasured, Monitor, Notice, RoundFinished, RunStarted
from core.models.spec import ModelSpec
from core.models.trunk import load_pretrained
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings
from core.training import assessment, budget, checkpoints, devices, loop, preparation
from core.training.examiner import Examiner
from core.training.feed import Examples
from core.training.inference import views_of
from core.training.paradigms import paradigm_for
from core.training.recipes import recipe_for
from core.training.views import VIEW_COUNT, View
from core.wording import counted

_VALIDATION_LOSSES = 5  # in a round, after the one at its start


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
        self._monitor, self._settings = monitor, settings.explicit()
        self._clock = budget.Clock(monitor, started, settings.minutes)
        self._fabric = devices.fabric_on(settings.device)
        self._images = project.images()
        self._clock.report("Loading the trunk")
        if resumed:
            spec = ModelSpec(**resumed.model)
            trunk = checkpoints.load_trunk(project, spec)
        else:
            before = time.monotonic()
            trunk = load_pretrained(settings)
            self._clock.excuse(max(time.monotonic() - before - 1, 0))  # past a second, it was a download
            spec = preparation.fit_spec(project, settings, snapshot, self._images, trunk)
        self._spec, self._recipe, self._paradigm = spec, recipe_for(settings), paradigm_for(self._settings)
        self._supply = preparation.supply_for(project, spec, trunk, self._fabric.device)
        self._done = len(resumed.rounds) if resumed else 0
        self._most_epochs = settings.epochs or self._recipe.most_epochs(len(snapshot.images_in("train")))

        self._clock.report("Measuring this machine's speed")
        wanted = self._supply.affordable([self._views(snapshot, number) for number in range(VIEW_COUNT)])
        probe = devices.on_device(checkpoints.untrained_detector(project, spec, settings.mil), self._fabric.device)
        self._costs = preparation.measure_costs(self._fabric, spec, probe, self._recipe, self._supply, wanted, snapshot)
        self._view_count = len(wanted)
        if settings.minutes is not None:
            self._fit_to_budget(settings.minutes, resuming=resumed is not None)
        self._costs = replace(self._costs, views=self._costs.views[: self._view_count])

        self._fill(wanted[0], 0)
        if unreadable := self._supply.extractor.unreadable:
            snapshot = snapshot.without_images(list(unreadable))
            problem = f"{counted(len(unreadable), 'image')} cannot be read, such as {next(iter(unreadable.values()))}"
            if resumed or not (snapshot.counted_in("train").any() and snapshot.counted_in("val").any()):
                raise UserError(f"{problem}.")
            monitor.emit(Notice(f"{problem}. Training goes on without them."))
        self.run = resumed or Run.start(project, self._settings, asdict(spec), snapshot)
        monitor.emit(RunStarted(self.run.id))

    def _views(self, snapshot: Snapshot, number: int) -> list[View]:
        """The plain view of every image, or another view of the training images."""
        image_ids = snapshot.images_in("train") if number else snapshot.images
        return views_of(self._spec, (self._images[i] for i in image_ids.tolist()), number)

    def _fit_to_budget(self, minutes: float, resuming: bool) -> None:
        wanted = len(self._paradigm.stages) - self._done
        plan = budget.plan(
            self._costs, self._clock.left, minutes, wanted, 1 if resuming else self._paradigm.fewest_rounds
        )
        self._view_count = plan.view_count
        if plan.warning:
            self._monitor.emit(Notice(plan.warning))
        if resuming:  # its stages are fixed, so it can only end early
            last = max(self._done + plan.round_count, self._paradigm.fewest_rounds)
            self._paradigm.stages = self._paradigm.stages[:last]
        else:
            self._settings = self._paradigm.shortened(plan.round_count)
            self._paradigm = paradigm_for(self._settings)

    def _fill(self, views: list[View], number: int) -> None:
        missing = self._supply.missing(views)
        before, after = self._costs.views[:number], self._costs.views[number + 1 :]
        task = "Preparing mirrored and zoomed copies" if number else f"Looking at {counted(len(missing), 'image')}"
        started = time.monotonic()
        for done in self._supply.fill(missing):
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
            # Against the clock, the first round makes do with the plain view, so that the first suspects come early.
            hurried = self._settings.minutes and not self._done and len(self._paradigm.stages) > 1
            view_count = 1 if hurried else self._view_count
            for number in range(1, view_count):
                self._fill(self._views(self.run.snapshot, number), number)
            self._keep_to_budget()
            self._round(view_count)
            self._done += 1
        return self.run

    def _keep_to_budget(self) -> None:
        if self._settings.minutes is not None:
            last = self._done + max(budget.rounds_that_fit(self._clock.left, self._costs), 1)
            last = max(last, self._paradigm.fewest_rounds)
            if last < len(self._paradigm.stages):
                self._paradigm.stages = self._paradigm.stages[:last]
                self._monitor.emit(Notice(f"The machine is slower than it was, so the run will end with round {last}."))

    def _round(self, view_count: int) -> None:
        run, number, stages = self.run, self._done + 1, self._paradigm.stages[self._done :]
        stage, task = stages[0].name, f"Round {number} of {len(self._paradigm.stages)}, {stages[0].name}"
        rng = np.random.default_rng([self._settings.seed, number])
        torch.manual_seed(int(rng.integers(2**31)))
        lesson = self._paradigm.lesson(run)
        detector = devices.on_device(checkpoints.load_detector(run, lesson.parent), self._fabric.device)
        examiner = Examiner(self._spec, self._supply, run.snapshot, self._views(run.snapshot, 0))
        seconds = budget.round_seconds(
            self._clock.left - sum(self._costs.views), [s.effort for s in stages], self._costs
        )
        started = time.monotonic()
        losses: list[tuple[float, float]] = []
        validation_losses = [(0.0, examiner.validation_loss(detector))]

        def on_step(position: float, loss: float | None) -> None:
            if loss is not None:
                losses.append((position, loss))
                self._monitor.emit(LossMeasured(number, stage, position, loss))
            if int(position * _VALIDATION_LOSSES) > int(validation_losses[-1][0] * _VALIDATION_LOSSES):
                validation_losses.append((position, examiner.validation_loss(detector)))
            self._clock.report(f"{task}: training", self._work_left(position))

        plain = views_of(self._spec, (self._images[i] for i in run.snapshot.images_in("train").tolist()))
        feed = self._supply.feed(Examples(lesson, self._spec.class_ids), plain, self._recipe.batch_size, view_count)
        allowance = loop.Allowance(self._most_epochs, max(seconds - (time.monotonic() - started), 0.01))
        epochs = loop.fit(self._fabric, detector, feed, self._recipe, allowance, rng, on_step)
        trained = time.monotonic()
        checkpoints.save_detector(run, number, detector)
        detections, corrected, image_seconds = examiner.examine(
            detector, lambda: self._clock.report(f"{task}: checking every label", self._work_left(1))
        )
        weights, found, error, alpha = assessment.outcomes(
            run.snapshot, lesson, detections, corrected, len(self._spec.class_ids)
        )
        finished = Round(
            number=number,
            stage=stage,
            parent=lesson.parent,
            epochs=epochs,
            seconds=time.monotonic() - started,
            error=error,
            alpha=alpha,
            ap50=assessment.validation_ap50(run.snapshot, detections),
            losses=losses,
            weights=weights,
            found=found,
            validation_losses=validation_losses,
            image_seconds=image_seconds,
            shared_image_seconds=self._costs.extraction,
            corrected=corrected,
        )
        self._store(finished, detections)
        self._costs = replace(
            self._costs, epoch=(trained - started) / epochs, assessment=time.monotonic() - trained, guessed=False
        )

    def _store(self, finished: Round, detections: Boxes) -> None:
        run, snapshot, number, rounds = self.run, self.run.snapshot, finished.number, [*self.run.rounds, finished]

        def detections_of(numbers: list[int], images: np.ndarray) -> dict[int, Boxes]:
            return {n: detections.on_images(images) if n == number else run.detections(n, images) for n in numbers}

        candidates = detections_of(self._paradigm.candidates(rounds), snapshot.images_in("val"))
        picks = assessment.pick_ensemble(snapshot, rounds, candidates)
        witnesses, suspects = self._paradigm.witnesses(rounds), None
        if number in witnesses:
            evidence = list(detections_of(witnesses, snapshot.images).values())
            suspects = assessment.rank_suspects(
                snapshot, [rounds[n - 1] for n in witnesses], evidence, run.project.classes()
            )
        run.add_round(finished, detections, picks, suspects, last=number == len(self._paradigm.stages))
        if finished.alpha == 0:
            chance = f"Round {number} did no better than chance (E {finished.error:.2f})"
            self._monitor.emit(Notice(f"{chance}, so its alpha is 0 and no weight moves."))
        self._monitor.emit(RoundFinished(run.id, number, str(finished)))
