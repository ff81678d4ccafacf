"""The speed benchmark's results, beside their baselines and targets."""

from collections.abc import Callable
from functools import partial
from statistics import mean
from typing import Any

from cold_starts import USEFUL_AP
from harness import table

Row = tuple[str, str, bool | None]  # the baseline, what was measured, and whether that meets the target if there is one

NOTES = """\
Each figure rests on one seed, unless several are given. The training peer starts from an ImageNet trunk, and not from
the COCO-pretrained weights that its users would have; its own start-up is not counted. YOLO11n is untrained, so its NMS
has nothing to do, in its favour. Peak memory is the process's resident set: pages of the feature cache count while
they are mapped, and not while only the system's file cache holds them."""


class NotMeasured(Exception):
    pass


class Results(dict[str, Any]):
    """By cell. A key that is missing inside a cell is an error, and must not pass for "not measured"."""

    def __missing__(self, cell: str) -> Any:
        raise NotMeasured(cell)


def _ap50(scores: dict[str, Any]) -> str:
    return f"AP50 {scores['ap50']:.1f} ({', '.join(map(str, scores['ap50_by_class'].values()))})"


def _catch_up(cell: str, minutes: float, results: Results) -> Row:
    peer, run = results["peer"]["test"], results[cell]
    baseline = f"{60 * minutes:.0f} s, {_ap50(peer)}"
    if "refusal" in run:
        return baseline, run["refusal"], False
    last = run["rounds"][-1]
    sooner = 60 * minutes / last["seconds"]
    if last["ap50"] < peer["ap50"]:
        return baseline, f"not reached: {_ap50(last)} at {last['seconds']:.0f} s", False
    return baseline, f"{last['seconds']:.1f} s, {_ap50(last)}: {sooner:.1f}x", sooner >= 10


def _suspects(results: Results) -> Row:
    last = results["suspects"]["rounds"][-1]
    return "", f"{last['seconds']:.1f} s, AP {last['ap']:.2f}", last["ap"] >= USEFUL_AP and last["seconds"] <= 60


def _edits(results: Results) -> Row:
    passes = results["edits"]
    return "", f"{passes['on_old']} (and {passes['on_new']} on new ones)", passes["on_old"] == 0


def _rate(peer: str, kind: str, times: float | None, results: Results) -> Row:
    theirs, ours = results[peer], results["rate-distilled"]
    baseline, measured = (
        f"{each[kind]:.1f}" + f" ({each['images']} in {each['seconds']:.1f} s)" * (kind == "whole")
        for each in (theirs, ours)
    )
    ratio = ours[kind] / theirs[kind]
    return baseline, f"{measured}: {ratio:.2f}x", None if times is None else ratio > times


def _distilled(results: Results) -> Row:
    best, small = results["rate-ensemble"]["test"], results["rate-distilled"]["test"]
    return _ap50(best), _ap50(small), round(best["ap50"] - small["ap50"], 1) <= 2


def _ensemble(results: Results) -> Row:
    rates = results["rate-ensemble"]
    return "", f"{rates['whole']:.1f} in all, {rates['steady']:.1f} steady, {_ap50(rates['test'])}", None


def _epoch(results: Results) -> Row:
    small, large = results["scale-1"], results["scale-10"]
    baseline, measured = (f"{each['epoch_seconds']:.1f} s for {each['images']:,}" for each in (small, large))
    ratio = large["epoch_seconds"] / small["epoch_seconds"]
    return baseline, f"{measured}: {ratio:.1f}x", ratio <= 11


def _memory(results: Results) -> Row:
    small, large = results["scale-1"], results["scale-10"]
    baseline, measured = (f"{each['peak_gb']:.2f} GB, {each['cache_gb']:.1f} on disk" for each in (small, large))
    return baseline, measured, large["peak_gb"] < 4


def _ranks(results: Results) -> Row:
    differing = [kind.replace("_", " ") for kind, (first, second) in results["ranks"].items() if first != second]
    if differing:
        return "", f"{' and '.join(differing)} differ", False
    rounds = results["ranks"]["object_weights"][0]
    if len(set(rounds)) < 2:
        return "", "the object weights never moved, so this shows nothing", False
    return "", f"the same object weights and detector in {len(rounds)} rounds", True


def _crew(results: Results) -> Row:
    one, two = ([each["test"]["ap50"] for each in results["crew"][processes]] for processes in "12")
    gap, noise = abs(mean(two) - mean(one)), max(max(each) - min(each) for each in (one, two))
    baseline, measured = (", ".join(map(str, each)) for each in (one, two))
    return baseline, f"{measured}: means {gap:.2f} apart, seeds up to {noise:.1f}", gap <= noise


def _paper(results: Results) -> Row:
    eager, ours = (results["gpu"][f"{way}_images_per_second"] for way in ("eager", "paper"))
    return f"{eager:.0f}", f"{ours:.0f}: {ours / eager:.1f}x", ours >= 3 * eager


def _full(results: Results) -> Row:
    return "", f"{results['gpu']['full_ap50']:.1f}", results["gpu"]["full_ap50"] >= 80


def _rows(minutes: float) -> list[tuple[str, str, Callable[[Results], Row]]]:
    return [
        (f"Cold start to the peer's AP50, {minutes:g}-minute run", "10x", partial(_catch_up, "catch-up", minutes)),
        (f"… {minutes / 10:g}-minute run", "10x", partial(_catch_up, "catch-up-short", minutes)),
        (f"Cold start to suspects with AP {USEFUL_AP}", "60 s", _suspects),
        ("Trunk passes on old images, in a round after edits", "0", _edits),
        ("Images/s, distilled, against YOLO11n's default", "2x", partial(_rate, "yolo-default", "whole", 2)),
        ("… steady, without the start-up", "2x", partial(_rate, "yolo-default", "steady", 2)),
        ("Against YOLO11n in torch on every core", "", partial(_rate, "yolo-every-core", "whole", None)),
        ("… steady", "", partial(_rate, "yolo-every-core", "steady", None)),
        ("Against YOLO11n's ONNX export", "ahead", partial(_rate, "yolo-onnx", "whole", 1)),
        ("… steady", "ahead", partial(_rate, "yolo-onnx", "steady", 1)),
        ("The distilled model, against the ensemble", "within 2", _distilled),
        ("The ensemble's images/s", "", _ensemble),
        ("10x the images: an epoch", "11x at most", _epoch),
        ("… peak memory", "under 4 GB", _memory),
        ("Two processes: weights on both ranks", "the same", _ranks),
        ("… AP50 by seed, against one process", "within seed noise", _crew),
        ("GPU: `paper`, training images/s, against eager fp32", "3x", _paper),
        ("GPU: AP50 of a default `full` run of 5 minutes", "80", _full),
    ]


def report(results: Results, minutes: float) -> bool:
    """Prints the table, and returns whether no target is missed."""
    rows: list[list[object]] = []
    for title, target, row in _rows(minutes):
        try:
            baseline, measured, met = row(results)
        except NotMeasured:
            rows.append([title, "", "", target, "not measured"])
        else:
            rows.append([title, baseline, measured, target, {True: "met", False: "MISSED", None: ""}[met]])
    print(table(["", "Baseline", "Measured", "Target", ""], rows), NOTES, sep="\n\n")
    return all(row[-1] != "MISSED" for row in rows)
