"""The kinds of plot that the HTML report shows and exports. Each waits for the axes to draw on."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from graphprompt_bench.benchmark.reporting.figures.looks import BLACK, Look, looks_of
from graphprompt_bench.benchmark.reporting.figures.series import Series
from graphprompt_bench.benchmark.reporting.figures.style import fitted
from graphprompt_bench.benchmark.reporting.grids import cell_text

Legend = list[Line2D]
Plot = Callable[[Axes], Legend]
Points = list[tuple[Any, Series]]
Arguments = ParamSpec("Arguments")
MOST_EPOCHS_DRAWN = 100
WHITE_OUTLINE = withStroke(linewidth=2, foreground="white")  # shows a black line on a dark bar


def _plot[**Arguments](draw: Callable[Concatenate[Axes, Arguments], Legend]) -> Callable[Arguments, Plot]:
    @wraps(draw)
    def prepare(*values: Arguments.args, **named: Arguments.kwargs) -> Plot:
        return lambda axes: draw(axes, *values, **named)

    return prepare


@_plot
def curves(axes: Axes, series: list[Series], key: str, y_label: str) -> Legend:
    for each in series:
        runs = [run.result.curve[key] for run in each.cell.runs]
        length = min(map(len, runs))
        kept = np.linspace(0, length - 1, min(length, MOST_EPOCHS_DRAWN)).round().astype(int)
        _band(axes, each, kept + 1, np.array([run[:length] for run in runs], dtype=float)[:, kept])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set(xlabel="Epoch", ylabel=y_label)
    return [_entry(each.label, each.look) for each in series]


@_plot
def under_damage(axes: Axes, series: list[Series], kind: str, x_label: str, y_label: str) -> Legend:
    for each in series:
        points = np.array([[[0, run.result.test], *run.result.robustness[kind]] for run in each.cell.runs])
        _band(axes, each, points[0, :, 0], points[..., 1])
    axes.set(xticks=points[0, :, 0], xlabel=x_label, ylabel=y_label)
    return [_entry(each.label, each.look) for each in series]


@_plot
def against_cost(axes: Axes, points: Points, x_label: str, y_label: str) -> Legend:
    for cost, each in points:
        _mark(axes, cost, each, each.look)
    if logarithmic := _is_wide([cost for cost, _ in points], 20):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=7))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_xlim(0, 1.1 * max(cost for cost, _ in points) or 1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _brief(value)))
    axes.set(xlabel=_axis_label(x_label, logarithmic), ylabel=y_label)
    return [_entry(each.label, each.look, linestyle="none", mfc=_fill(each)) for _, each in points]


@_plot
def against_option(axes: Axes, lines: dict[str, Points], option: str, y_label: str) -> Legend:
    values = [value for points in lines.values() for value, _ in points]
    numeric = all(type(value) in (int, float) for value in values)
    names = [*dict.fromkeys(map(str, values))]
    looks = looks_of({label: points[0][1].method for label, points in lines.items()})
    for label, points in lines.items():
        look = looks[label]
        placed = [(value if numeric else names.index(str(value)), each) for value, each in points]
        placed.sort(key=lambda point: point[0])
        scores = [each.score for _, each in placed]
        axes.plot([x for x, _ in placed], scores, color=look.colour, linestyle=look.dashes)
        for x, each in placed:
            _mark(axes, x, each, look)
    if logarithmic := numeric and _is_wide(values, 8):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    if numeric:
        ticks = sorted({*values})[:: 1 + len(names) // 10]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    else:
        axes.set_xticks(range(len(names)), [fitted(name, max(4, 48 // len(names))) for name in names])
    if len(lines) > 1:  # the report's own legend names rows, and not lines
        entries = [_entry(label, look) for label, look in looks.items()]
        axes.legend(entries, [fitted(label) for label in looks])
    axes.set(xlabel=_axis_label(fitted(option, 40), logarithmic), ylabel=y_label)
    return []


@_plot
def bars(axes: Axes, series: list[Series], x_label: str) -> Legend:
    """Each label goes above its bar, which leaves it the whole width on a phone."""
    height = 0.6 + 0.4 * len(series)
    axes.figure.figure.set_figheight(height)
    axes.set_position((0.02, 0.5 / height, 0.94, 1 - 0.55 / height))
    across = axes.get_yaxis_transform()
    for place, each in enumerate(series):
        (bar,) = axes.barh(place, each.score, 0.32, color=_fill(each), edgecolor=each.look.colour)
        _tag(bar, each.number, each.tooltip)
        if spread := each.cell.std:
            ends = [each.score - spread, each.score + spread]
            axes.plot(ends, [place, place], color=BLACK, lw=1, path_effects=[WHITE_OUTLINE])
        score = cell_text(each.cell)
        axes.text(0, place - 0.26, fitted(each.row, 60 - len(score)), transform=across, color=BLACK)
        axes.text(1, place - 0.26, score, transform=across, ha="right")
    axes.set(xlabel=x_label, yticks=[], ylim=(len(series) - 0.6, -0.7))
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    return []


def _band(axes: Axes, each: Series, x: np.ndarray, by_seed: np.ndarray) -> None:
    if len(by_seed) > 1:
        band = axes.fill_between(x, by_seed.min(0), by_seed.max(0), color=each.look.colour, alpha=0.1, lw=0)
        _tag(band, each.number, each.row)
    # From the end, about five markers: enough to tell lines apart without their colours.
    marked = list(range(len(x) - 1, -1, -max(1, len(x) // 4)))
    (line,) = axes.plot(x, by_seed.mean(0), **each.look.line, markevery=marked)
    _tag(line, each.number, each.row)


def _mark(axes: Axes, x: float, each: Series, look: Look) -> None:
    if spread := each.cell.std:
        (whisker,) = axes.plot([x, x], [each.score - spread, each.score + spread], color=look.colour, lw=0.8)
        _tag(whisker, each.number, each.tooltip)
    (point,) = axes.plot(x, each.score, marker=look.marker, color=look.colour, mfc=_fill(each), zorder=3)
    _tag(point, each.number, each.tooltip)
    axes.margins(0.08)


def _entry(label: str, look: Look, **changes: Any) -> Line2D:
    return Line2D([], [], label=fitted(label), **look.line | changes)


def _tag(artist: Artist, series: int, tooltip: str) -> None:
    """For the HTML report. An artist's id is all that matplotlib passes on to its SVG element."""
    artist.set_gid(f"series:{series}:{fitted(tooltip, 200)}")


def _axis_label(text: str, logarithmic: bool) -> str:
    return f"{text} (log scale)" if logarithmic else text


def _fill(series: Series) -> str:
    return "white" if series.cell.rule == "best_on_test" else series.look.colour


def _is_wide(values: list[float], ratio: float) -> bool:
    return min(values) > 0 and max(values) >= ratio * min(values)


def _brief(value: float) -> str:
    scale, suffix = next((unit for unit in ((1e6, "M"), (1e3, "k")) if value >= unit[0]), (1, ""))
    return f"{value / scale:g}{suffix}"
