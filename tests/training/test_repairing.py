import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from core.analysis.suspects import Kind
from core.boxes import Boxes, to_xywh
from core.errors import UserError
from core.events import Monitor
from core.jobs.continuing import continuing
from core.jobs.exporting import export_labels
from core.jobs.training import train
from core.project import edits, history, review
from core.project.past_runs import newest_run
from core.project.queue import repairs_of
from core.project.runs import Round
from core.project.snapshot import Snapshot
from core.project.store import Project, State
from core.settings import TrainSettings
from core.training.choosing import paradigm_for


def lesson_after(project, round_count, credibility, found):
    """With six training objects: crabs and urchins in turn."""
    snapshot, paradigm = Snapshot.take(project), paradigm_for(TrainSettings(necma_rounds=3, nlcma_rounds=2))
    trained, count = snapshot.counted_in("train"), len(snapshot.objects)
    repairs = SimpleNamespace(
        objects=replace(snapshot.objects, xyxy=snapshot.objects.xyxy + 1),
        credibility=np.ones(count),
        unlabelled=Boxes.of([(0, 0, 9, 9)] * 2, 1, [snapshot.images_in(split)[0] for split in ("train", "val")]),
    )
    repairs.credibility[trained], everywhere = credibility, np.ones(count, bool)
    everywhere[trained] = found
    rounds = [Round(n + 1, "", None, 1, 1, 0, 3.0, 0, [], np.ones(count), everywhere) for n in range(round_count)]
    lesson = paradigm.lesson(SimpleNamespace(snapshot=snapshot, rounds=rounds, earlier=None), repairs)
    assert np.array_equal(lesson.targets.xyxy[:6], snapshot.objects.xyxy[trained] + 1)
    return lesson


def test_necma_weighs_by_credibility_within_each_class_and_spares_unlabelled_animals(project):
    lesson = lesson_after(project, 1, [1, 0.9, 1, 0.9, 0.5, 0.9], [False] * 6)
    assert lesson.weights == pytest.approx([24 / 17, 1, 24 / 17, 1, 3 / 17, 1, 0])
    assert (lesson.targets.ids[-1], lesson.parent) == (-1, None)


def test_nlcma_stresses_only_the_hard_and_credible_up_to_the_cap(project):
    lesson = lesson_after(project, 3, [1, 1, 1, 1, 0.1, 1], [True, True, False, True, False, True])
    easy, hard, doubted = lesson.weights[:6:2]
    assert (hard / easy, doubted / easy) == pytest.approx((2, 0.101))
    assert [lesson.parent, lesson_after(project, 4, 1, True).parent] == [3, 2]


def test_a_default_run_scouts_repairs_and_estimates_the_noise(trained):
    with Project(trained) as project:
        run = newest_run(project)
        spurious = [
            run.row_of(each.object_id) for each in run.suspects() if each.kind is Kind.SPURIOUS and each.score > 0.6
        ]
    assert [(each.stage, each.light) for each in run.rounds] == [
        ("NECMA", True),
        ("NECMA", False),
        *[("NLCMA", False)] * 2,
    ]
    assert {pick.round for pick in run.picks} == {2, 3, 4}
    assert np.nanmean(run.rounds[-1].weights[spurious]) < 0.5
    assert np.nanmax(run.rounds[-1].weights) <= 2
    assert 0.01 < run.noise.wrong_class < 0.2


def test_training_again_builds_on_the_last_run_and_follows_verdicts(trained):
    settings = TrainSettings(epochs=1, necma_rounds=1, nlcma_rounds=1, device="cpu")
    with Project(trained) as project:
        first = newest_run(project)
        assert continuing(project, settings, Snapshot.take(project)).continues is None
        doubted = int(first.snapshot.objects.ids[np.nanargmin(first.rounds[-1].weights)])
        with history.editing(project, "keep", 1) as edit:
            edits.set_state(edit, doubted, State.VERIFIED)
        snapshot = Snapshot.take(project)
        for other in (
            replace(settings, fresh=True),
            replace(settings, transformer="none"),
            TrainSettings(paradigm="plain"),
        ):
            assert continuing(project, other, snapshot).continues is None
        assert continuing(project, settings, replace(snapshot, splits=snapshot.splits[::-1])).continues is None
    train(Monitor(), trained, settings)
    with Project(trained) as project:
        run = newest_run(project)
        assert [each.inherited for each in run.rounds] == sorted(first.members, reverse=True)[:2]
        assert run.rounds[0].ap50 > first.ap50 - 0.1
        assert run.rounds[0].weights[run.row_of(doubted)] >= 1 > 0.5 > np.nanmin(run.rounds[0].weights)
        assert doubted not in {each.object_id for each in run.suspects()}


def test_a_deleted_label_counts_as_dismissed_until_that_is_undone(project):
    stored = project.objects_on(1)[0]
    with history.editing(project, "delete", 1) as edit:
        edits.delete_object(edit, stored.id)
    dismissed = Snapshot.take(project).case().dismissed
    assert (dismissed.corners(0), *dismissed.class_ids, *dismissed.image_ids) == (stored.corners, stored.class_id, 1)
    history.undo(project)
    assert not len(Snapshot.take(project).case().dismissed)


def test_a_repaired_export_has_the_undecided_fixes_and_the_project_does_not(trained, tmp_path):
    with Project(trained) as project:
        kept, *fixes = repairs_of(project, newest_run(project).suspects())
        with history.editing(project, "keep", kept.image_id) as edit:
            review.keep(edit, kept)
        before = Snapshot.take(project).arrays()
    plain = export_labels(Monitor(), trained, tmp_path / "plain.json")
    report = export_labels(Monitor(), trained, tmp_path / "repaired.json", repaired=True)
    written = json.loads((tmp_path / "repaired.json").read_text())["annotations"]
    assert {each.kind for each in fixes} >= {Kind.SPURIOUS, Kind.CLASS, Kind.LOCATION, Kind.MISSING}
    assert sorted((each["repaired"], each["bbox"]) for each in written if "repaired" in each) == sorted(
        (each.kind, to_xywh(each.fix_corners)) for each in fixes if each.fix_corners
    )
    added, deleted = (sum(getattr(each, name) is None for each in fixes) for name in ("object_id", "fix_corners"))
    assert len(written) == report.boxes == plain.boxes + added - deleted
    with Project(trained) as project:
        np.testing.assert_equal(Snapshot.take(project).arrays(), before)


def test_a_repaired_export_needs_a_run(project, tmp_path):
    with pytest.raises(UserError, match="Train first"):
        export_labels(Monitor(), project.folder, tmp_path / "out.json", repaired=True)
