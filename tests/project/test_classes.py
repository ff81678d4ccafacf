import pytest
from builders import coco_document, imported, write_coco

from core.analysis.suspects import Kind
from core.errors import UserError
from core.events import Monitor
from core.jobs.evaluating import evaluate
from core.project import classes, history
from core.project.datasets import to_dataset
from core.project.past_runs import newest_run
from core.project.queue import ReviewQueue
from core.project.store import Project


def do(project, change, *arguments):
    with history.editing(project, "test", None) as edit:
        change(edit, *arguments)


def test_a_run_from_before_a_merge_and_a_rename_speaks_of_todays_classes(trained):
    with Project(trained) as project:
        run, old_names = newest_run(project), project.classes()
        before = list(run.suspects())
        gone, kept = next((each.class_id, each.fix_class_id) for each in before if each.kind is Kind.CLASS)
        do(project, classes.merge, gone, kept, Monitor())
        do(project, classes.rename, kept, "⟦1⟧ both")
        after = ReviewQueue(project, run.suspects()).undecided()
        settled = [
            each for each in before if each.kind is Kind.CLASS and {each.class_id, each.fix_class_id} == {gone, kept}
        ]
        assert len(after) == len(before) - len(settled) < len(before)
        assert not any(old_names[gone] in each.reason or old_names[kept] in each.reason for each in after)
        assert gone not in run.fused(run.snapshot.images).class_ids
    assert evaluate(Monitor(), trained).ap50_by_class["⟦1⟧ both"] > 50


def test_a_later_import_follows_a_merge_and_the_name_can_be_used_again(project, tmp_path):
    do(project, classes.merge, 1, 2, Monitor())
    imported(project.folder, write_coco(tmp_path / "more" / "labels.json", coco_document(1, "new")))
    assert project.summary()["classes"] == {"urchin": 10}
    assert list(to_dataset(project).classes) == ["urchin"]
    do(project, classes.rename, 2, "crab")
    assert project.classes() == {2: "crab"}
    history.undo(project)
    history.undo(project)
    assert project.summary()["classes"] == {"crab": 4, "urchin": 6}


@pytest.mark.parametrize(("name", "complaint"), [("  ", "needs a name"), ("urchin ", "already a class")])
def test_a_name_must_be_new(project, name, complaint):
    with pytest.raises(UserError, match=complaint):
        do(project, classes.rename, 1, name)
    assert history.next_undo(project) is None
