"""From a trained run to a new one, whose only member is a small SWIPENET with a trunk of its own."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
import torch

from core import stopwatch
from core.analysis.ensemble import Pick
from core.analysis.repairs import Repairs
from core.boxes import Boxes
from core.errors import UserError
from core.events import Monitor
from core.models import catalogue, pretrained
from core.models.detector import Detector
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project.runs import Round, Run
from core.settings import TrainSettings
from core.training import assessment, budget, checkpoints, devices, loop
from core.training.bookmarks import Bookmark
from core.training.choosing import paradigm_for
from core.training.crew import Crew
from core.training.distilling.pictures import StudentFeed
from core.training.distilling.student import ARCHITECTURE, FrozenHalf, Student, StudentRecipe
from core.training.distilling.tutor import Tutor
from core.training.extraction import Extractor
from core.training.feed import Examples
from core.training.inference import Seams, detections_in, views_of
from core.training.paradigms import Lesson
from core.training.repairing import strict_lesson
from core.training.runtime import quickest
from core.training.views import View

STAGE = "Distilled"
_MOST_STEPS, _MOST_EPOCHS = 8_000, 30  # it stops at the later of the two, however long the budget
_TRIAL_BATCHES = 5
_LEAST_TRAINING = 2  # against the time of the last check; about an epoch
_BOOKKEEPING = 1.3  # the last check's whole time, against that of running the student
_SECONDS_TO_FINISH = 4.0


class Distiller:
    def __init__(self, teacher: Run, settings: TrainSettings, monitor: Monitor, started: float) -> None:
        """`started` is when the user asked, by `time.time()`."""
        self._teacher, self._settings, self._monitor = teacher, settings, monitor
        self._clock = budget.Clock(monitor, started, settings.minutes)
        self._crew = Crew(devices.fabric_on(settings.device))
        self._device, self._taught = self._crew.fabric.device, ModelSpec(**teacher.model)
        self._clock.report("Loading the trunk")
        self._trunk = devices.on_device(self._first_trunk(), self._device)
        self._spec = ModelSpec(
            settings.profile,
            settings.detector,
            ARCHITECTURE,
            "",  # known once it is trained
            self._trunk.channels,
            self._taught.input_size,
            self._taught.anchor_sizes,
            self._taught.class_ids,
            tiles=self._taught.tiles,
            teacher=teacher.id,
        )
        images = teacher.project.images()
        self._plain = views_of(self._spec, (images[i] for i in teacher.snapshot.images.tolist()))
        for view in self._plain:  # now, and not after minutes of training
            if view.is_last and not view.image.path.exists():
                raise UserError(f"{view.image.path} is missing. `swipenet relink` finds moved images.")

    def _first_trunk(self) -> Trunk:
        if self._taught.shares_trunk and self._taught.trunk == ARCHITECTURE:
            return checkpoints.load_trunk(self._teacher.project, self._taught)
        return pretrained.load_trunk(self._settings)

    def distil(self) -> tuple[Run, float]:
        """The new run, and the seconds since it was asked for."""
        teacher, snapshot = self._teacher, self._teacher.snapshot
        self._clock.report("Weighing the labels by what the ensemble has seen")
        witnesses = paradigm_for(teacher.settings).witnesses(teacher.rounds)
        evidence = [teacher.detections(number, snapshot.images) for number in witnesses]
        inquiry = assessment.inquire(snapshot, evidence, teacher.project)
        suspects = assessment.rank_suspects(snapshot, [teacher.rounds[n - 1] for n in witnesses], inquiry)
        repairs = Repairs(snapshot.objects, inquiry)
        lesson = strict_lesson(snapshot, repairs)

        started = stopwatch.now()
        detector, epochs, losses = self._train(lesson)
        checked = stopwatch.now()
        detections = self._detect(detector)
        image_seconds = (stopwatch.now() - checked) / len(snapshot.images)
        weights, found, error, alpha = assessment.outcomes(
            snapshot, lesson, detections, None, len(self._spec.class_ids), repairs
        )
        ap50 = assessment.validation_ap50(snapshot, detections)
        only = Round(
            number=1,
            stage=STAGE,
            parent=None,
            epochs=epochs,
            seconds=stopwatch.now() - started,
            error=error,
            alpha=alpha,
            ap50=ap50,
            losses=losses,
            weights=weights,
            found=found,
            image_seconds=image_seconds,
            light=True,
            noise=asdict(inquiry.beliefs.rates),
        )
        spec = replace(self._spec, trunk_digest=checkpoints.keep_trunk(teacher.project, self._trunk.cpu()))
        run = Run.start(teacher.project, self._settings.explicit(), asdict(spec), snapshot)
        checkpoints.save_detector(run, 1, detector)
        # The ensemble remains the better judge of labels, so its suspects stand.
        run.add_round(only, detections, [Pick(1, ap50, 0.0, 1.0)], suspects, last=True)
        return run, self._clock.elapsed

    def _train(self, lesson: Lesson) -> tuple[Detector, float, list[tuple[float, float]]]:
        """The detector, the epochs done and the losses."""
        learnt = set(self._teacher.snapshot.images_in("train").tolist())
        shown = [view for view in self._plain if view.image.id in learnt]
        tutor = Tutor.of(self._teacher, shown, self._device, self._clock, self._monitor)
        recipe = StudentRecipe(self._settings)
        check = self._seconds_to_check()
        seconds = self._clock.left - check - _SECONDS_TO_FINISH
        if seconds < _LEAST_TRAINING * check:
            least = (self._clock.elapsed + _SECONDS_TO_FINISH + (1 + _LEAST_TRAINING) * check) * 1.15 / 60
            raise UserError(
                f"A {self._settings.minutes:g}-minute budget is too little for this data on this device. "
                f"The roughest detector needs about {math.ceil(10 * least) / 10} minutes."
            )
        torch.manual_seed(self._settings.seed)
        student = Student(
            self._trunk, self._spec, tutor.scores, self._taught.transformer_channels * tutor.has_transformer
        )
        student = devices.on_device(student, self._device)
        frozen = quickest(FrozenHalf(self._trunk), self._device)
        examples = Examples(lesson, self._spec.class_ids)
        feed = StudentFeed(examples, shown, recipe.batch_size, frozen, tutor, self._device)
        most_epochs = self._settings.epochs or max(_MOST_STEPS * recipe.batch_size / len(shown), _MOST_EPOCHS)
        losses, started = [], stopwatch.now()

        def on_step(position: float, loss: float | None) -> None:
            if loss is not None:
                losses.append((position, loss))
            self._clock.report("Distilling", check + (stopwatch.now() - started) * (1 / position - 1))

        rng, allowance = np.random.default_rng(self._settings.seed), loop.Allowance(most_epochs, seconds)
        epochs = loop.fit(self._crew, student, feed, recipe, allowance, rng, Bookmark(), loop.Watcher(on_step))
        return student.detector, epochs, losses

    def _seconds_to_check(self) -> float:
        """From a trial, whose first batch only warms up."""
        detector = devices.on_device(catalogue.build(self._spec, None, light=True), self._device)
        laps = [(stopwatch.now(), len(batch)) for batch, _ in islice(self._batches(detector), _TRIAL_BATCHES)]
        seconds, views = laps[-1][0] - laps[0][0], sum(count for _, count in laps[1:])
        return _BOOKKEEPING * len(self._plain) * seconds / max(views, 1)

    @torch.no_grad()
    def _batches(self, detector: Detector) -> Iterator[tuple[list[View], list[Boxes]]]:
        extractor = Extractor(self._trunk.requires_grad_(False).eval(), self._device)
        for batch, inputs in extractor.extract(self._plain):
            yield batch, detections_in(self._spec, detector, batch, detector.eval().see(inputs))
        for error in extractor.unreadable.values():
            raise error

    def _detect(self, detector: Detector) -> Boxes:
        seams, found = Seams(), []
        for batch, boxes in self._batches(detector):
            found.append(seams.close(batch, boxes))
            self._clock.report("Checking the small detector on every image")
        return Boxes.join(found)
