"""How a suspect looks, in the lists and on the canvas."""

from PySide6.QtCore import QRectF, Qt

from app import theme
from app.canvas.shapes import DASHED, Shape, rect_of
from app.cards import Card, surroundings
from app.session import Session
from core.analysis.suspects import TITLES, Kind, Suspect
from core.project.review import Verdict
from core.project.store import StoredImage


def around(suspect: Suspect, image: StoredImage, context: float) -> QRectF:
    """The label and its fix, with their surroundings."""
    return surroundings(
        rect_of(suspect.corners).united(rect_of(suspect.fix_corners or suspect.corners)), image, context
    )


def proposal_shape(session: Session, suspect: Suspect) -> Shape:
    """What accepting would leave. For a deletion, the box that would go."""
    if suspect.fix_class_id is None:
        caption = "delete?"
    else:
        verb = {Kind.MISSING: "add ", Kind.LOCATION: "move here"}.get(suspect.kind, "")
        caption = f"{verb}{session.class_name(suspect.fix_class_id) * (suspect.kind is not Kind.LOCATION)}?"
    return Shape(rect_of(suspect.fix_corners or suspect.corners), theme.WHITE, caption, line=DASHED, caption_below=True)


def outcome_of(session: Session, row: int) -> str:
    """In a word or two; empty while it is undecided."""
    suspect, verdict = session.queue.table[row], session.queue.verdicts[row]
    if verdict == Verdict.OPEN:
        return ""
    if suspect.kind is Kind.MISSING:
        return "added" if verdict == Verdict.FIXED else "turned down"
    if verdict == Verdict.KEPT:
        return "kept"
    return "fixed" if session.project.find_object(suspect.object_id) else "deleted"


def suspect_card(session: Session, row: int, large: bool) -> Card:
    suspect, outcome = session.queue.table[row], outcome_of(session, row)
    image, decided = session.project.image(suspect.image_id), bool(outcome)
    subject, shapes = session.class_name(suspect.class_id), []
    if suspect.kind is not Kind.MISSING:
        shapes.append(Shape(rect_of(suspect.corners), session.class_colour(suspect.class_id)))
    if suspect.kind in (Kind.MISSING, Kind.LOCATION):
        shapes.append(proposal_shape(session, suspect)._replace(caption=""))
    elif large:
        shapes.append(proposal_shape(session, suspect)._replace(line=Qt.PenStyle.NoPen))
    if suspect.kind is Kind.CLASS and suspect.fix_class_id is not None and not large:
        subject += f" → {session.class_name(suspect.fix_class_id)}"
    standing = f"✓ {outcome}" if decided else f"{min(suspect.score, 0.99):.0%}{' likely' * (not large)}"
    ink, title = (
        theme.ACCENT if decided else theme.MUTED,
        (TITLES[suspect.kind], theme.MUTED if decided else theme.TEXT),
    )
    lines = [title, (f"{subject} · {standing}", ink)] if large else [title, (subject, theme.MUTED), (standing, ink)]
    return Card(image, lines, around(suspect, image, 2.2 if large else 1.8), shapes, faded=decided)
