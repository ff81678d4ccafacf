import pytest
from builders import coco_document, imported, write_coco, write_image

from core.analysis.suspects import Kind
from core.boxes import Boxes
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


def test_swapped_names_carry_to_a_file_that_shows_its_age_and_the_user_is_told(project, tmp_path):
    def classes_of_newest_image(source):
        report = imported(project.folder, source)
        assert "several classes have been called “crab”" in str(report.problems)
        return [each.class_id for each in project.objects_on(project.image_count())]

    def table(*rows):
        for image, *_ in rows:
            write_image(tmp_path / "data" / image)
        lines = (f"{image},2,4,22,14,{name}" for image, name in rows)
        (tmp_path / "data" / "more.csv").write_text("\n".join(lines))
        return tmp_path / "data" / "more.csv"

    do(project, classes.tidy, {1: "urchin", 2: "crab"}, Monitor())
    assert classes_of_newest_image(write_coco(tmp_path / "by-id" / "labels.json", coco_document(1, "new"))) == [1, 2]
    assert classes_of_newest_image(table(("img0.jpg", "crab"), ("earlier-names.jpg", "crab"))) == [1]
    assert classes_of_newest_image(table(("img0.jpg", "urchin"), ("names-of-today.jpg", "crab"))) == [2]


def test_an_image_s_detections_after_a_merge_do_not_depend_on_the_images_beside_it(project):
    do(project, classes.merge, 1, 2, Monitor())
    found = Boxes.of([(0, 0, 10, 10)] * 4, [2, 2, 1, 2], [1, 1, 2, 2], [0.9, 0.8, 0.7, 0.6])
    alone = Boxes.join(classes.as_merged(project, found.on_images(image)) for image in (1, 2))
    assert classes.as_merged(project, found).scores.tolist() == alone.scores.tolist() == [0.9, 0.8, 0.7]


@pytest.mark.parametrize(("name", "complaint"), [("  ", "needs a name"), ("urchin ", "already a class")])
def test_a_name_must_be_new(project, name, complaint):
    with pytest.raises(UserError, match=complaint):
        do(project, classes.rename, 1, name)
    assert history.next_undo(project) is None
