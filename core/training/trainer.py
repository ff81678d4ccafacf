"""A run from start to finish: plan it, fill the cache, and train, assess and store each round."""

from dataclasses import asdict, replace

import numpy as np
import torch

from core import stopwatch
from core.analysis.repairs import Repairs
from core.boxes import Boxes
from core.errors import UserError
from core.events import LossMeasured, Monitor, Notice, RoundFinished, RunStarted
from core.models.detector import Detector
from core.project.runs import Round, Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings
from core.training import assessment, budget, checkpoints, devices, loop, orders, planning
from core.training.bookmarks import Bookmark
from core.training.choosing import paradigm_for
from core.training.crew import Crew
from core.training.examiner import Examiner
from core.training.paradigms import Lesson, Stage
from core.training.recipes import recipe_for
from core.wording import counted

_VALIDATION_LOSSES = 5  # in a round, after the one at its start


class Trainer:
    def __init__(
        self,
        project: Project,
        settings: TrainSettings,
        snapshot: Snapshot,
        resumed: Run | None,
        crew: Crew,
        monitor: Monitor,
        started: float,
    ) -> None:
        """Everything up to the first round. `started` is when the user asked, by `time.time()`."""
        self._monitor, self._clock = monitor, budget.Clock(monitor, started, settings.minutes)
        self._crew = crew
        outline = planning.outline(project, settings, snapshot, resumed, crew, self._clock, monitor)
        self._settings, self._spec, self._paradigm = outline.settings, outline.spec, outline.paradigm
        self._stock, self._costs, self._recipe = outline.stock, outline.costs, recipe_for(settings)
        self._rounds_are_free = settings.minutes is not None and settings.has_default_rounds and not resumed
        self._done = len(resumed.rounds) if resumed else 0
        self._most_epochs = settings.epochs or self._recipe.most_epochs(
            len(self._stock.plain_on(snapshot.images_in("train")))
        )

        crew.agree(orders.Equipment(project.folder, self._spec, settings.mil, len(self._stock.supply.stores) == 1))
        self._fill(1, light=True)
        if unreadable := self._stock.supply.extractor.unreadable:
            snapshot = snapshot.without_images(list(unreadable))
            self._stock.leave_out(list(unreadable))
            problem = f"{counted(len(unreadable), 'image')} cannot be read, such as {next(iter(unreadable.values()))}"
            if resumed or not (snapshot.counted_in("train").any() and snapshot.counted_in("val").any()):
                raise UserError(f"{problem}.")
            monitor.emit(Notice(f"{problem}. Training goes on without them."))
        self.run = resumed or Run.start(project, self._settings, asdict(self._spec), snapshot)
        self._announce_plan()
        if self._spec.tiles > 1:
            monitor.emit(Notice(f"Big frames are cut into tiles, {self._spec.tiles} across, to show small animals."))
        if self.run.earlier and not resumed:
            monitor.emit(Notice(f"This run builds on what run {self.run.earlier.id} has learnt."))
        self._repairs = self._repairs_so_far()

    def _repairs_so_far(self) -> Repairs | None:
        """From the stored rounds: this run's, or else those of the run that it continues."""
        source = self.run if self.run.rounds else self.run.earlier
        if source is None or not self._settings.repairs:
            return None
        snapshot = self.run.snapshot
        known = snapshot.without_images(np.setdiff1d(snapshot.images, source.snapshot.images).tolist())
        evidence = [source.detections(n, known.images) for n in paradigm_for(source.settings).witnesses(source.rounds)]
        return Repairs(snapshot.objects, assessment.inquire(known, evidence, source.project))

    def _fill(self, view_count: int, light: bool) -> None:
        self._stock.fill(self._crew, view_count, light, lambda task: self._clock.report(task, self._work_left()))

    def _work_left(self, position: float = 0.0) -> float:
        rounds = len(self._paradigm.stages) - self._done
        epochs = (rounds - position) * self._most_epochs
        return sum(self._stock.seconds) + epochs * self._costs.epoch + rounds * self._costs.assessment

    def train(self) -> tuple[Run, float]:
        """The finished run, and the seconds since it was asked for."""
        while not self.run.finished:
            stage, lesson = self._paradigm.stages[self._done], self._paradigm.lesson(self.run, self._repairs)
            detector, light = self._first_detector(stage, lesson)
            # Against the clock, the first round makes do with the plain view, so that the first suspects come early.
            hurried = self._settings.minutes and not self._done and len(self._paradigm.stages) > 1
            view_count = 1 if stage.scout or (hurried and not self.run.earlier) else len(self._stock.wanted)
            self._fill(view_count, light)
            if self._done == 1 and self._paradigm.stages[0].scout and self._rounds_are_free:
                self._lengthen_rounds()
            self._keep_to_budget()
            self._round(lesson, devices.on_device(detector, self._crew.fabric.device), light, view_count)
            self._done += 1
        return self.run, self._clock.elapsed

    def _first_detector(self, stage: Stage, lesson: Lesson) -> tuple[Detector, bool]:
        """What a round starts from, and whether that is light."""
        torch.manual_seed(int(np.random.default_rng([self._settings.seed, self._done + 1, 0]).integers(2**31)))
        for run, number in ((self.run, lesson.parent), (self.run.earlier, lesson.inherited)):
            if run and number:
                return checkpoints.load_detector(run, number), run.rounds[number - 1].light
        light = stage.scout or len(self._stock.supply.stores) == 1
        return checkpoints.untrained_detector(self.run.project, self._spec, self._settings.mil, light), light

    def _lengthen_rounds(self) -> None:
        planned = len(self._paradigm.stages)
        count = 1 + budget.rounds_after_scout(
            self._clock.left, self._costs, self._most_epochs, self.run.rounds[0].error, planned - 1
        )
        if count < planned:
            self._settings = self.run.settings = self._paradigm.shortened(count)
            self._paradigm = paradigm_for(self._settings)
            self._monitor.emit(Notice(f"These animals are slow to learn, so the time goes to {count} longer rounds."))
            self._announce_plan()

    def _announce_plan(self) -> None:
        self._monitor.emit(RunStarted(self.run.id, [stage.name for stage in self._paradigm.stages]))

    def _keep_to_budget(self) -> None:
        if self._settings.minutes is not None:
            last = self._done + max(budget.rounds_that_fit(self._clock.left, self._costs), 1)
            last = max(last, self._paradigm.fewest_rounds)
            if last < len(self._paradigm.stages):
                self._paradigm.stages = self._paradigm.stages[:last]
                self._monitor.emit(Notice(f"The machine is slower than it was, so the run will end with round {last}."))
                self._announce_plan()

    def _round(self, lesson: Lesson, detector: Detector, light: bool, view_count: int) -> None:
        run, number, stages = self.run, self._done + 1, self._paradigm.stages[self._done :]
        stage, task = stages[0].name, f"Round {number} of {len(self._paradigm.stages)}, {stages[0].name}"
        supply, plain = self._stock.supply.light() if light else self._stock.supply, self._stock.wanted[0]
        examiner = Examiner(self._spec, supply, run.snapshot, plain)
        seconds = budget.round_seconds(
            self._clock.left - sum(self._stock.seconds), [s.effort for s in stages], self._costs
        )
        started, place = stopwatch.now(), Bookmark.at(run.bookmark(number), light)
        losses, validation_losses, seconds_before = place.losses, place.validation_losses, place.seconds
        if not place.steps:
            validation_losses.append((0.0, examiner.validation_loss(detector)))
        for position, loss in losses:
            self._monitor.emit(LossMeasured(number, stage, position, loss))

        def on_step(position: float, loss: float | None) -> None:
            if loss is not None:
                losses.append((position, loss))
                self._monitor.emit(LossMeasured(number, stage, position, loss))
            if int(position * _VALIDATION_LOSSES) > int(validation_losses[-1][0] * _VALIDATION_LOSSES):
                validation_losses.append((position, examiner.validation_loss(detector)))
            self._clock.report(f"{task}: training", self._work_left(position))

        shown = self._stock.plain_on(run.snapshot.images_in("train"))
        most_epochs = self._settings.epochs or self._recipe.most_epochs(len(shown), stages[0].scout)
        left = seconds if place.position == 1 else seconds * (1 - place.position) - (stopwatch.now() - started)
        allowance = loop.Allowance(most_epochs, max(left, 0.01))
        recipe = self._recipe.continued() if lesson.inherited else self._recipe
        seed = self._settings.seed, number
        drill = orders.Drill(lesson, self._spec.class_ids, shown, view_count, recipe, allowance, seed, place)
        orders.send(self._crew, drill, detector, light)
        epochs = drill.carry_out(self._crew, supply, detector, loop.Watcher(on_step, run.bookmark(number)))
        trained = stopwatch.now()
        checkpoints.save_detector(run, number, detector)
        exam = orders.Exam(self._spec, run.snapshot, plain)
        orders.send(self._crew, exam, detector, light)
        detections, corrected, image_seconds = exam.carry_out(
            self._crew,
            supply,
            detector,
            lambda: self._clock.report(f"{task}: checking every label", self._work_left(1)),
        )
        weights, found, error, alpha = assessment.outcomes(
            run.snapshot, lesson, detections, corrected, len(self._spec.class_ids), self._repairs
        )
        finished = Round(
            number=number,
            stage=stage,
            parent=lesson.parent,
            epochs=epochs,
            seconds=seconds_before + stopwatch.now() - started,
            error=error,
            alpha=alpha,
            ap50=assessment.validation_ap50(run.snapshot, detections),
            losses=losses,
            weights=weights,
            found=found,
            validation_losses=validation_losses,
            image_seconds=image_seconds,
            shared_image_seconds=sum(self._stock.image_seconds[: len(supply.stores)])
            * len(plain)
            / len(run.snapshot.images),
            corrected=corrected,
            light=light,
            inherited=lesson.inherited,
        )
        self._store(finished, detections)
        run.bookmark(number).unlink()
        self._costs = replace(
            self._costs,
            epoch=(seconds_before + trained - started) / epochs,
            assessment=stopwatch.now() - trained,
            guessed=False,
        )

    def _store(self, finished: Round, detections: Boxes) -> None:
        run, snapshot, number, rounds = self.run, self.run.snapshot, finished.number, [*self.run.rounds, finished]

        def detections_of(numbers: list[int], images: np.ndarray) -> dict[int, Boxes]:
            return {n: detections.on_images(images) if n == number else run.detections(n, images) for n in numbers}

        witnesses, suspects = self._paradigm.witnesses(rounds), None
        if number in witnesses:
            inquiry = assessment.inquire(
                snapshot, list(detections_of(witnesses, snapshot.images).values()), run.project
            )
            suspects = assessment.rank_suspects(snapshot, [rounds[n - 1] for n in witnesses], inquiry)
            finished = replace(finished, noise=asdict(inquiry.beliefs.rates))
            self._repairs = Repairs(snapshot.objects, inquiry) if self._settings.repairs else None
        candidates = detections_of(self._paradigm.candidates(rounds), snapshot.images_in("val"))
        picks = assessment.pick_ensemble(snapshot, rounds, candidates, self._settings.value("fusion"), self._repairs)
        run.add_round(finished, detections, picks, suspects, last=number == len(self._paradigm.stages))
        if finished.alpha == 0:
            missed = f"Round {number} missed {finished.error:.0%} of the labels, which is no better than chance"
            self._monitor.emit(Notice(f"{missed}, so it moves no weight (its alpha is 0)."))
        self._monitor.emit(RoundFinished(run.id, number, str(finished)))
