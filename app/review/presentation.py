"""How a suspect looks, in the list and on the canvas."""

from dataclasses import replace

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from app import theme
from app.canvas.shapes import Shape, rect_of
from app.cards import Card
from app.session import Session
from core.analysis.suspects import Kind, Suspect
from core.project.review import Verdict
from core.project.store import StoredImage

TITLES = {
    Kind.SPURIOUS: "Nothing there",
    Kind.CLASS: "Wrong class",
    Kind.LOCATION: "Misplaced box",
    Kind.MISSING: "Missing label",
    Kind.DUPLICATE: "Labelled twice",
    Kind.FLAGGED: "Flagged by hand",
}


def surroundings(suspect: Suspect, image: StoredImage, context: float) -> QRectF:
    """A square around the label and its fix, kept inside the image."""
    focus = rect_of(suspect.corners).united(rect_of(suspect.fix_corners or suspect.corners))
    side = context * max(focus.width(), focus.height(), 16)
    width, height = min(side, image.width), min(side, image.height)
    left = min(max(focus.center().x() - width / 2, 0), image.width - width)
    top = min(max(focus.center().y() - height / 2, 0), image.height - height)
    return QRectF(left, top, width, height)


def proposal_shape(session: Session, suspect: Suspect) -> Shape:
    """What accepting would leave. For a deletion, the box that would go."""
    caption = "delete?" if suspect.fix_class_id is None else f"{session.classes[suspect.fix_class_id]}?"
    rect = rect_of(suspect.fix_corners or suspect.corners)
    return Shape(rect, QColor(theme.PROPOSAL), caption, dashed=True, caption_below=True)


def suspect_card(session: Session, suspect: Suspect, verdict: Verdict) -> Card:
    image, decided = session.images[suspect.image_id], verdict is not Verdict.OPEN
    shapes = []
    if suspect.kind is not Kind.MISSING:
        shapes.append(Shape(rect_of(suspect.corners), theme.class_colour(suspect.class_id)))
    if suspect.kind in (Kind.MISSING, Kind.LOCATION):
        shapes.append(replace(proposal_shape(session, suspect), caption=""))
    subject = session.classes[suspect.class_id]
    if suspect.kind is Kind.CLASS and suspect.fix_class_id is not None:
        subject += f" → {session.classes[suspect.fix_class_id]}"
    standing = (
        (f"✓ {verdict.value}", theme.ACCENT) if decided else (f"{min(suspect.score, 0.99):.0%} likely", theme.MUTED)
    )
    lines = [(TITLES[suspect.kind], theme.MUTED if decided else theme.TEXT), (subject, theme.MUTED), standing]
    return Card(image, lines, surroundings(suspect, image, 1.8), shapes, faded=decided)
