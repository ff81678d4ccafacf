"""What a project holds. Quick enough to need no monitor."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from core.project.past_runs import headings
from core.project.runs import RunHeading
from core.project.store import Project
from core.wording import counted, listed


def describe(folder: Path, list_problems: bool = False) -> dict[str, Any]:
    with Project(folder) as project:
        problems, lost = project.problems(-1 if list_problems else 0), project.some_missing_image()
        problem_count = project.problem_count()
        facts = project.summary() | {"runs": [_describe_run(run) for run in headings(project).values()]}
    facts |= {"problem_count": problem_count, "missing_image": lost and lost.location}
    return facts | ({"problems": list(map(str, problems))} if list_problems else {})


def _describe_run(run: RunHeading) -> dict[str, Any]:
    facts = {"id": run.id, "title": run.title, "started_at": run.started_at, "revision": run.revision}
    facts |= {"finished": run.finished, "imported": run.imported, "name": run.name}
    if run.imported:
        return facts
    return facts | {
        "settings": asdict(run.settings),
        "distilled_from": run.teacher,
        "input_size": run.model.get("input_size"),
        "tiles": run.model.get("tiles", 1),
        "rounds": [
            {name: each[name] for name in ("number", "stage", "error", "alpha")}
            | {"epochs": round(each["epochs"], 1), "ap50": 100 * each["ap50"], "seconds": round(each["seconds"], 1)}
            for each in run.summaries
        ],
        "ensemble": [{"round": number, "lambda": weight} for number, weight in run.members.items()],
        "chosen_by_hand": run.chosen is not None,
        "ap50": 100 * run.ap50,
        "noise": run.noise and asdict(run.noise),
    }


def in_words(facts: dict[str, Any]) -> str:
    lines = [
        f"{counted(facts['images'], 'image')} ({facts['unlabelled_images']:,} unlabelled)",
        f"{counted(facts['boxes'], 'box')} ({facts['verified_boxes']:,} verified, {facts['flagged_boxes']:,} flagged)",
        f"Classes: {listed(facts['classes'])}",
        f"Splits: {listed(facts['splits'])}" + " (val is held out from train)" * bool(facts["held_out_images"]),
        f"Import problems: {facts['problem_count']:,}",
        *(f"  {problem}" for problem in facts.get("problems", [])),
    ]
    if facts["missing_image"]:
        lines.append(f"Images are missing, such as {facts['missing_image']}. `swipenet relink` finds them again.")
    for run in facts["runs"]:
        if run["imported"]:
            lines.append(run["title"])
            continue
        members = ", ".join(str(member["round"]) for member in run["ensemble"])
        lines.append(
            f"{run['title']}{'' if run['finished'] else ' (unfinished)'}; {counted(len(run['rounds']), 'round')}, "
            f"ensemble of {members}, validation AP50 {run['ap50']:.1f}"
        )
    return "\n".join(lines)
