"""Filling in the report's template."""

import base64
import re
import shlex
from collections.abc import Collection
from dataclasses import asdict
from datetime import date
from importlib.metadata import version

import jinja2
import numpy as np

from core.analysis.charts import Chart
from core.analysis.suspects import TITLES
from core.boxes import Array
from core.jobs.analysing.figures import chart_as_svg
from core.jobs.analysing.results import Analysis
from core.jobs.importing import is_sample
from core.jobs.reporting.label_problems import LabelProblems
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import PARADIGMS
from core.wording import clock, counted

MOST_IMPORT_PROBLEMS = 20
_MOST_CLASSES_IN_A_MATRIX = 20  # beyond which it is too wide for a page
# From the start of a path that is absolute, or climbs out of its folder, to its last separator.
# A folder's name may hold spaces, but not at its ends.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=:,])(?:\w+:|~|\.\.)?[/\\]+(?![\s/\\])(?:[^/\\\n]*[^/\\\s'"(:][/\\]+)+""")


def render(run: Run, problems: LabelProblems, analysis: Analysis | None, why_unscored: str) -> str:
    project, data, now = run.project, run.project.summary(), Snapshot.take(run.project)
    scored_images = now.images_in(analysis.evaluation.split) if analysis else np.zeros(0)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "counted": counted,
        "clock": clock,
        "number": "{:,}".format,
        "without_folders": without_folders,
        "data_uri": _data_uri,
        "svg": chart_as_svg,
    }
    return templates.get_template("report.html").render(
        name=project.folder.name,
        kinds=TITLES,
        today=date.today(),
        version=version("swipenet-studio"),
        synthetic=is_sample(project.folder),
        data=data,
        boxes=_boxes_by_class(now, list(project.classes()), data["splits"]),
        import_problems=project.problems(MOST_IMPORT_PROBLEMS),
        import_problem_count=project.problem_count(),
        class_names=project.class_names(),
        problems=problems,
        scores=analysis and analysis.evaluation,
        errors_in_scored=int(np.isin(problems.likely_image_ids, scored_images).sum()),
        why_unscored=why_unscored,
        charts=_charts(analysis, project) if analysis else {},
        run=run,
        paradigm=PARADIGMS[run.settings.paradigm],
        command=_command(run),
    )


def without_folders(text: str) -> str:
    """Reports get sent around, and a path tells of the machine and its user."""
    return _FOLDERS.sub("", text)


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _boxes_by_class(now: Snapshot, class_ids: list[int], splits: Collection[str]) -> Array:
    """A row for each class, and a column for each of the splits."""
    parts = (now.objects.on_images(now.images_in(split)).class_ids for split in splits)
    return np.column_stack([np.bincount(part, minlength=max(class_ids, default=0) + 1)[class_ids] for part in parts])


def _charts(analysis: Analysis, project: Project) -> dict[str, Chart]:
    crowded = len(project.classes()) > _MOST_CLASSES_IN_A_MATRIX
    return {chart.name: chart for chart in analysis.charts if not (crowded and chart.name == "confusion")}


def _command(run: Run) -> list[str]:
    """What would train the same again on any device, in parts that a line should not break within."""
    settings = run.settings
    chosen = asdict(settings) | {
        "device": None,
        "continues": None,
        "fresh": settings.repairs and not settings.continues,
    }
    if run.teacher:
        chosen = {"run": run.teacher} | {name: chosen[name] for name in ("minutes", "epochs", "seed")}
    parts = [f"swipenet {'distil' if run.teacher else 'train'} PROJECT"]
    for name, value in chosen.items():
        if value is not None and value is not False:
            argument = "" if value is True else " " + shlex.quote(without_folders(str(value)))
            parts.append(f"--{name.replace('_', '-')}{argument}")
    return parts
