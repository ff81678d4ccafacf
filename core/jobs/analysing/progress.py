"""Charts of what the rounds and the ensemble bring. The first subject is the one under study."""

from collections.abc import Sequence
from itertools import groupby

from core.analysis.charts import Chart, Panel, Series, Style
from core.jobs.analysing.subjects import Subject
from core.project.runs import Run


def by_round(subjects: Sequence[Subject]) -> Chart:
    subject, numbers = subjects[0], [each.number for each in subjects[0].run.rounds]
    series = [Series("Single", subject.single_ap50, numbers), Series("Ensemble", subject.ensemble_ap50, numbers)]
    series += [
        Series(other.run.title, other.ensemble_ap50, [each.number for each in other.run.rounds])
        for other in subjects[1:]
        if not other.run.imported
    ]
    spans = [(stage, [r.number for r in rounds]) for stage, rounds in groupby(subject.run.rounds, lambda r: r.stage)]
    stages = "; ".join(f"{stage} {span[0]}" + f" to {span[-1]}" * (len(span) > 1) for stage, span in spans)
    return Chart(
        "by-round",
        "Single and ensemble",
        "Each round's detector alone, and the ensemble that had been picked on validation by then.",
        [Panel("", Style.STEPS, f"round ({stages})", "VOC AP50", series)],
    )


def learning_curves(run: Run) -> Chart:
    def panel(title: str, losses: str) -> Panel:
        series = [
            Series(
                f"Round {each.number}, {each.stage}" + f", from round {each.parent}" * bool(each.parent),
                [loss for _, loss in getattr(each, losses)],
                [position * each.epochs for position, _ in getattr(each, losses)],
            )
            for each in run.rounds
        ]
        return Panel(title, Style.LINES, "epoch", "loss", series)

    return Chart(
        "learning-curves",
        "Learning curves",
        "Rounds that start from an earlier detector, against those that start afresh. The validation loss has equal "
        "weights, so it can be compared between rounds; the training loss has each round's own.",
        [panel("Validation", "validation_losses"), panel("Training", "losses")],
    )


def by_ensemble_size(subject: Subject) -> Chart:
    picked = [pick.round for pick in subject.run.picks]
    sizes = list(range(1, len(picked) + 1))
    series = [
        Series("With selection", subject.ap50_by_size(picked), sizes),
        Series("Without selection", subject.ap50_by_size(sorted(picked)), sizes),
    ]
    return Chart(
        "by-ensemble-size",
        "AP by ensemble size",
        "Selection starts from the most accurate detector and adds the most unlike. Without it, they join in the order "
        f"of their rounds. Validation chose a size of {len(subject.run.picked)}.",
        [Panel("", Style.STEPS, "detectors", "VOC AP50", series)],
    )


def speed(subjects: Sequence[Subject]) -> Chart:
    subject = subjects[0]
    series = [
        Series(each.run.title, [each.evaluation.voc_ap50], [rate])
        for each in subjects
        if (rate := each.run.speed(each.run.members))
    ]
    if len(subject.run.rounds) > 1:
        rates = [subject.run.speed([each.number]) or 0 for each in subject.run.rounds]
        series.append(Series(f"Run {subject.run.id}: each round alone", subject.single_ap50, rates))
    return Chart(
        "speed",
        "Speed and AP",
        "From files to detections, as timed during each run on its own device. Imported predictions appear if their "
        "speed was given.",
        [Panel("", Style.POINTS, "images a second", "VOC AP50", series)],
    )
