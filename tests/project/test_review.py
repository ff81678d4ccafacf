import pytest

from core.analysis.suspect_table import SuspectTable
from core.analysis.suspects import Kind, Suspect
from core.project import edits, history, review
from core.project.queue import ReviewQueue
from core.project.review import Verdict
from core.project.store import State

CRAB, ELSEWHERE = (2, 4, 22, 14), (4, 20, 24, 40)
SPURIOUS = Suspect(Kind.SPURIOUS, 0.9, 1, 1, 1, CRAB, "")
CLASS = Suspect(Kind.CLASS, 0.8, 1, 1, 1, CRAB, "", 2, CRAB)
LOCATION = Suspect(Kind.LOCATION, 0.7, 1, 1, 1, CRAB, "", 1, ELSEWHERE)
MISSING = Suspect(Kind.MISSING, 0.6, 1, None, 1, ELSEWHERE, "", 1, ELSEWHERE)


def do(project, function, *arguments):
    with history.editing(project, "test", 1) as edit:
        function(edit, *arguments)


def verified(project):
    return [(o.class_id, o.corners) for o in project.objects_on(1) if o.state is State.VERIFIED]


def queue_of(project, *suspects):
    return ReviewQueue(project, SuspectTable.of(suspects))


@pytest.mark.parametrize(
    ("suspect", "count", "result"),
    [(SPURIOUS, 1, []), (CLASS, 2, [(2, CRAB)]), (LOCATION, 2, [(1, ELSEWHERE)]), (MISSING, 3, [(1, ELSEWHERE)])],
)
def test_accepting_applies_the_fix_and_undo_reopens_it(project, suspect, count, result):
    do(project, review.accept, suspect)
    assert (project.count_on(1), verified(project)) == (count, result)
    assert review.verdict(project, suspect) is Verdict.FIXED
    history.undo(project)
    assert review.verdict(project, suspect) is Verdict.OPEN


@pytest.mark.parametrize("suspect", [SPURIOUS, CLASS, LOCATION, MISSING])
def test_keeping_changes_no_box(project, suspect):
    before = [(o.class_id, o.corners) for o in project.objects_on(1)]
    do(project, review.keep, suspect)
    assert [(o.class_id, o.corners) for o in project.objects_on(1)] == before
    assert review.verdict(project, suspect) is Verdict.KEPT


def test_a_dismissed_place_stays_dismissed_when_a_later_run_proposes_it_again(project):
    do(project, review.keep, MISSING)
    again = Suspect(Kind.MISSING, 0.9, 1, None, 2, (5, 21, 25, 42), "", 2, (5, 21, 25, 42))
    assert queue_of(project, again).undecided() == []


def test_verifying_an_image_settles_all_its_suspects(project):
    do(project, edits.verify_image, 1)
    assert queue_of(project, CLASS, MISSING).undecided() == []


def test_flags_come_first_and_leave_when_lifted(project):
    queue = queue_of(project, CLASS)
    do(project, edits.set_state, 2, State.FLAGGED)
    assert queue.catch_up(project)
    assert [(s.kind, s.object_id) for s in queue.undecided()] == [(Kind.FLAGGED, 2), (Kind.CLASS, 1)]
    do(project, edits.set_state, 2, State.UNREVIEWED)
    assert queue.catch_up(project)
    assert queue.undecided() == [CLASS]


def test_a_held_suspect_replaces_the_new_rounds_view_of_it(project):
    queue = queue_of(project, MISSING, LOCATION)
    queue.hold(project, CLASS)
    assert queue.undecided() == [CLASS, MISSING]


def test_accepting_leaves_alone_what_a_person_has_kept(project):
    do(project, review.keep, SPURIOUS)
    do(project, review.accept, SPURIOUS)
    assert verified(project) == [(1, CRAB)]


def test_relabelling_and_deleting_answer_a_missing_label_too(project):
    do(project, review.delete, MISSING)
    assert (project.count_on(1), review.verdict(project, MISSING)) == (2, Verdict.KEPT)
    do(project, review.relabel, MISSING, 2)
    assert verified(project) == [(2, ELSEWHERE)]
