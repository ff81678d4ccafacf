"""Charts of what the detectors find and get wrong. The first subject is the one under study."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import mean

import numpy as np

from core.analysis import diagnosis
from core.analysis.charts import Chart, Panel, Series, Style
from core.analysis.matching import FOUND_SCORE
from core.analysis.metrics import COCO_RECALLS, Judged, judge, precision_curves
from core.jobs.analysing.subjects import Subject

_MOST_CLASSES = 8  # in a chart that needs a colour or a panel for each
BACKGROUND = "(background)"


def ap_by_class(subjects: Sequence[Subject]) -> Chart:
    def panel(title: str, table: str) -> Panel:
        tables = [getattr(subject.evaluation, table) for subject in subjects]
        series = [Series(s.run.title, [*t.values(), mean(t.values())]) for s, t in zip(subjects, tables, strict=True)]
        return Panel(title, Style.BARS, "", "%", series, [*tables[0], "mean"])

    return Chart(
        "ap-by-class",
        "AP by class",
        "AP50 asks for an IoU of 0.5. COCO AP averages over 0.5 to 0.95, so it rewards tight boxes. "
        "VOC AP50, which the papers use, samples 11 recalls in place of 101.",
        [panel("AP50", "ap50_by_class"), panel("COCO AP", "ap_by_class"), panel("VOC AP50", "voc_ap50_by_class")],
    )


def _by_class(
    subjects: Sequence[Subject], values: Sequence[Mapping[int, Sequence]], blank: Panel, x: Sequence[float] = ()
) -> list[Panel]:
    """For each of the commonest classes: a series if there is one run, or else a panel."""
    names, labels = subjects[0].truth.class_names, subjects[0].truth.labels

    def series(name: str, shares: Sequence) -> Series:
        return Series(name, [None if share is None else 100 * float(share) for share in shares], x)

    commonest = sorted(sorted(values[0], key=lambda class_id: -np.sum(labels.class_ids == class_id))[:_MOST_CLASSES])
    if len(subjects) == 1:
        return [replace(blank, series=[series(names[class_id], values[0][class_id]) for class_id in commonest])]
    return [
        replace(
            blank,
            title=names[class_id],
            series=[series(s.run.title, each[class_id]) for s, each in zip(subjects, values, strict=True)],
        )
        for class_id in commonest
    ]


def precision_recall(subjects: Sequence[Subject]) -> Chart:
    curves = [{c: p.tolist() for c, p in precision_curves(s.judged, s.truth.labels).items()} for s in subjects]
    return Chart(
        "precision-recall",
        "Precision and recall",
        "As the score threshold falls, more of the animals are found (recall), and fewer of the detections are right "
        "(precision).",
        _by_class(
            subjects, curves, Panel("", Style.LINES, "recall, %", "precision, %", []), (100 * COCO_RECALLS).tolist()
        ),
    )


def ap_by_size(subjects: Sequence[Subject]) -> Chart:
    values = [diagnosis.ap_by_size(subject.judged, subject.truth.labels) for subject in subjects]
    return Chart(
        "ap-by-size",
        "AP by size",
        "By area within each class: XS is the smallest tenth, S the next fifth, M the middle two fifths, L the next "
        "fifth and XL the largest tenth. A class with under six labels leaves some of these empty.",
        _by_class(subjects, values, Panel("", Style.BARS, "", "AP50", [], list(diagnosis.SIZES))),
    )


def false_positives(subjects: Sequence[Subject], similar: Sequence[Collection[int]]) -> Chart:
    subject, truth = subjects[0], subjects[0].truth
    class_ids = np.unique(truth.labels.class_ids).tolist()

    def panel(title: str, judged: Judged) -> Panel:
        boxes, types, _ = diagnosis.top_false_positives(judged, truth.labels, similar)
        series = [
            Series(name, [int(np.sum((types == index) & (boxes.class_ids == class_id))) for class_id in class_ids])
            for index, name in enumerate(diagnosis.FALSE_TYPES)
        ]
        return Panel(title, Style.STACKS, "", "false positives", series, [truth.class_names[c] for c in class_ids])

    panels = [panel(each.run.title, each.judged) for each in subjects]
    if len(subjects) == 1 and len(subject.run.rounds) > 1:
        clean = next((each.parent for each in subject.run.rounds if each.stage == "NLCMA" and each.parent), 1)
        singles = {1: "Round 1"} | ({clean: f"Round {clean}, the clean detector"} if clean > 1 else {})
        before = [panel(title, judge(subject.by_round[n], truth.labels, truth.ignored)) for n, title in singles.items()]
        panels = [*before, replace(panels[0], title="Ensemble")]
    return Chart(
        "false-positives",
        "False positives by type",
        "Among each class's surest detections, as many as it has labels. Loc: badly placed, or a duplicate. Sim: on an "
        "animal of a similar class. Oth: on any other. BG: on the background, or on an animal that nobody labelled.",
        panels,
    )


def confusion_matrix(confusion: diagnosis.Confusion, class_names: dict[int, str]) -> Chart:
    names = [*class_names.values(), BACKGROUND]
    rows = [Series(name, row) for name, row in zip(names, confusion.counts(len(class_names)).tolist(), strict=True)]
    return Chart(
        "confusion",
        "Confusion matrix",
        f"Detections with a score of {FOUND_SCORE} or more, matched to labels at an IoU of 0.5. The last column holds "
        "the labels that were missed, and the last row the detections that have no label.",
        [Panel("", Style.MATRIX, "detected as", "labelled as", rows, names)],
    )
