import shutil

import numpy as np
from builders import imported
from driving import choose, click, opened, press, push

from app.label.suggesting import NEXT_TO_LABEL
from core.analysis.disagreement import disagreement
from core.project.snapshot import Snapshot

PATIENCE = 120_000


def test_suggestions_come_by_themselves_and_are_no_labels_until_accepted(main, qtbot, trained, tmp_path):
    (tmp_path / "dive").mkdir()
    for frame in sorted(trained.rglob("*.jpg"))[:6]:
        shutil.copy(frame, tmp_path / "dive" / f"new-{frame.name}")
    imported(trained, tmp_path / "dive")
    studio = opened(main, trained)
    session, label, project = studio.session, studio.label, studio.session.project
    choose(label.browser.filter, "Unlabelled")
    qtbot.waitUntil(lambda: bool(session.suggested) and not label.suggestions.stop_button.isVisible(), timeout=PATIENCE)
    image_id, (wrong, other, *rest) = session.image.id, session.suggested.values()

    def centre(suggestion):
        return np.reshape(suggestion.corners, (2, 2)).mean(axis=0)

    click(label.canvas, centre(wrong))
    press(main, "Del")
    assert list(session.suggested.values()) == [other, *rest]
    assert (project.count_on(image_id), image_id in Snapshot.take(project).images) == (0, False)
    click(label.canvas, centre(other))
    press(main, str(other.class_id % 3 + 1), "Return")
    wanted = [(other.class_id % 3 + 1, other.corners), *((each.class_id, each.corners) for each in rest)]
    assert [(each.class_id, each.corners) for each in project.objects_on(image_id)] == wanted
    assert (session.suggested, image_id in Snapshot.take(project).images) == ({}, True)

    push(label.suggestions.next_button)
    qtbot.waitUntil(lambda: session.filter.title == NEXT_TO_LABEL, timeout=PATIENCE)
    left = session.images.having("unlabelled")
    amounts = disagreement([session.run.detections(number, left) for number in session.run.panel], left)
    assert session.listing.image_ids.tolist() == left[np.argsort(-amounts)].tolist()
    assert (len(left), session.image.id) == (5, left[amounts.argmax()])
