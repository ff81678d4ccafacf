"""Drawing charts into files."""

import io
import json
import textwrap
import warnings
from dataclasses import asdict
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from core.analysis.charts import COLOURS, Chart, Panel, Style, on_white
from core.boxes import Corners, to_xywh
from core.events import Monitor, Notice
from core.files import replacing
from core.formats.images import UnreadableImage, read_image
from core.jobs.analysing.results import WORST_TITLE, Analysis, Blunder
from core.project.store import Project

_FALSE_ALARM = "#d55e00"
_WORST_SHOWN, _WORST_CLASSES = 4, 12
_MOST_FIGURED_CELLS = 20**2
# A class name with dollar signs must not be read as a formula.
_styled = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


@_styled
def draw(project: Project, analysis: Analysis, out: Path, monitor: Monitor) -> None:
    """A PNG and an SVG of each chart, and the numbers behind them all in `charts.json`."""
    where = f"run {analysis.evaluation.run}, {analysis.evaluation.split} split"
    project.check_writable(out / "charts.json", overwrite=True)
    for done, chart in enumerate(analysis.charts):
        monitor.progress("Drawing figures", done / len(analysis.charts))
        _save_both(_titled_figure(chart, where), out, chart.name)
    _save_both(_worst_figure(project, analysis.worst, where, monitor), out, "worst-false-positives")
    with replacing(out / "charts.json") as partial:
        partial.write_text(json.dumps({chart.name: asdict(chart) for chart in analysis.charts}), "utf-8")


@_styled
def save_chart(chart: Chart, subtitle: str, path: Path) -> None:
    """As a PNG, headed by its title, the subtitle and its explanation."""
    _save(_titled_figure(chart, subtitle), path, "png")


@_styled
def chart_as_svg(chart: Chart) -> bytes:
    """Small and without a heading, for a page. Text stays text, so the reader's own fonts can show any script."""
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        _figure(chart, margin=(1.4, 0.4)).savefig(drawn, format="svg")
    return drawn.getvalue()


def _save_both(figure: Figure, out: Path, name: str) -> None:
    for kind in ("png", "svg"):
        _save(figure, out / f"{name}.{kind}", kind)


def _save(figure: Figure, path: Path, kind: str) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, format=kind, dpi=130)


def _titled_figure(chart: Chart, subtitle: str) -> Figure:
    figure = _figure(chart, margin=(3.5, 1.6))
    explanation = textwrap.fill(chart.explanation, int(15 * figure.get_figwidth()))
    figure.suptitle(f"{chart.title}: {subtitle}\n{explanation}", fontsize=9)
    return figure


def _figure(chart: Chart, margin: tuple[float, float]) -> Figure:
    """`margin` is the inches of width and height beyond three for each panel."""
    rows, width = -(-len(chart.panels) // chart.columns), margin[0] + 3 * chart.columns
    figure = Figure((width, margin[1] + 3 * rows + 0.09 * len(chart.legend)), layout="constrained")
    colours = {name: on_white(COLOURS[index % len(COLOURS)]) for index, name in enumerate(chart.legend)}
    for place, panel in enumerate(chart.panels, 1):
        shared = figure.axes[0] if figure.axes and panel.style in (Style.BARS, Style.STACKS) else None
        _draw(figure.add_subplot(rows, chart.columns, place, sharey=shared), panel, colours)
    if colours:
        handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
        across = max(int(12 * width) // (max(map(len, colours)) + 6), 1)
        figure.legend(handles=handles, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _draw(axes: Axes, panel: Panel, colours: dict[str, str]) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.spines[["top", "right"]].set_visible(False)
    if panel.style is Style.MATRIX:
        shades = np.array(panel.shades())
        axes.imshow(shades, cmap="Blues", vmin=0, vmax=1)
        axes.set_yticks(range(len(panel.series)), [row.name for row in panel.series])
        for (row, column), shade in np.ndenumerate(shades) if shades.size <= _MOST_FIGURED_CELLS else ():
            count, colour = f"{panel.series[row].y[column]:,}", "white" if shade > 0.55 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour)
    elif panel.style in (Style.BARS, Style.STACKS):
        for series, (centres, bottoms, heights, width) in zip(panel.series, panel.bars(), strict=True):
            axes.bar(centres, heights, width, bottoms, color=colours[series.name])
    else:
        shape = {Style.LINES: "-", Style.STEPS: "o-", Style.POINTS: "o"}[panel.style]
        for series, size in zip(panel.series, panel.marker_sizes(), strict=True):
            axes.plot(series.x, np.array(series.y, float), shape, color=colours[series.name], markersize=0.75 * size)
        if panel.style is not Style.LINES:
            axes.set_ylim(panel.y_range())
        axes.grid(alpha=0.25)
        if panel.style is Style.STEPS:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if panel.style is Style.POINTS:
            axes.set_xlim(0, 1.1 * axes.get_xlim()[1])
    if panel.categories:
        axes.set_xticks(range(len(panel.categories)), panel.categories)
        if sum(map(len, panel.categories)) > 24:
            axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")


def _worst_figure(project: Project, worst: list[Blunder], where: str, monitor: Monitor) -> Figure:
    names, class_ids = project.classes(), sorted(list(dict.fromkeys(b.class_id for b in worst))[:_WORST_CLASSES])
    figure = Figure((2.7 * _WORST_SHOWN, 0.5 + 3 * len(class_ids)), layout="constrained")
    figure.suptitle(f"{WORST_TITLE}: {where}. " + ("Labels are dashed." if worst else "There are none."))
    for row, class_id in enumerate(class_ids):
        for column, blunder in enumerate([b for b in worst if b.class_id == class_id][:_WORST_SHOWN]):
            axes = figure.add_subplot(len(class_ids), _WORST_SHOWN, row * _WORST_SHOWN + column + 1)
            image = project.image(blunder.image_id)
            left, top, right, bottom = map(int, blunder.surroundings(image.width, image.height))
            try:
                axes.imshow(read_image(image.path)[0][top:bottom, left:right].copy(), extent=(left, right, bottom, top))
            except UnreadableImage as error:
                monitor.emit(Notice(str(error)))
            for label in project.objects_on(image.id):
                axes.add_patch(_outline(label.corners, "white", "--"))
            axes.add_patch(_outline(blunder.corners, _FALSE_ALARM, "-"))
            axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
            axes.set_title(f"{names[class_id]} in {image.path.name[-24:]}\n{blunder.caption}", fontsize=7)
    return figure


def _outline(corners: Corners, colour: str, dashes: str) -> Rectangle:
    x, y, width, height = to_xywh(corners)
    return Rectangle((x, y), width, height, fill=False, edgecolor=colour, linestyle=dashes, linewidth=1.5)
