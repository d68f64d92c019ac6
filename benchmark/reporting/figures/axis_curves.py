"""Score against shots, weights or an option: a figure for an axis, with a plot for each dataset."""

from collections import defaultdict
from collections.abc import Mapping
from math import ceil, log10
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphprompt_bench.benchmark.core.axes import ALL_SHOTS, SHOTS, axis_name
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.reporting.axes import as_number, value_order
from graphprompt_bench.benchmark.reporting.captions import metric_label
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.figures.looks import Look, looks_of_runs
from graphprompt_bench.benchmark.reporting.figures.style import (
    COLUMN_WIDTH,
    PAGE_WIDTH,
    PLOT_HEIGHT,
    add_legend,
    fitted,
    new_figure,
    paper_style,
    show_math,
)
from graphprompt_bench.benchmark.reporting.grids import RULE_MARKS
from graphprompt_bench.benchmark.reporting.tables import Table

MOST_PLOTS_ACROSS = 4
LOGARITHMIC_RATIO = 8  # of the largest value to the smallest
SIDEWAYS_SHIFT = 0.07  # the share of a plot's width that one value's error bars are spread over
CHARACTERS_AN_INCH = 14


class Curve(NamedTuple):
    """One method's scores in one plot."""

    along: list[tuple[Any, Cell]]  # at each value of the axis
    level: list[Cell]  # or else its one score, if the axis is an option that it lacks


@paper_style()
def draw(table: Table, axis: str, math_labels: Mapping[str, str]) -> Figure:
    plots = curves_of(table, axis)
    runs = {label: _any_cell(curve).runs[0] for own in plots.values() for label, curve in own.items()}
    looks = looks_of_runs(runs)
    down = ceil(len(plots) / MOST_PLOTS_ACROSS)
    across = ceil(len(plots) / down)
    width = COLUMN_WIDTH if across == 1 else PAGE_WIDTH
    figure = new_figure(width, down * PLOT_HEIGHT)
    for number, (title, curves) in enumerate(plots.items(), start=1):
        axes = figure.add_subplot(down, across, number)
        _draw_plot(axes, axis, curves, looks, inches=width / across)
        axes.set_title(fitted(title, int(CHARACTERS_AN_INCH * width / across)))
    show_math(figure, math_labels)
    entries = [Line2D([], [], label=fitted(label), **looks[label].line) for label in runs]
    add_legend(figure, entries, math_labels)
    return figure


def curves_of(table: Table, axis: str) -> dict[str, dict[str, Curve]]:
    """By the plot's title and the line's label. A plot with no score along the axis is left out."""
    plots: dict[str, dict[str, Curve]] = defaultdict(dict)
    for row, cells in table.rows.items():
        for column, cell in cells.items():
            if not cell.scores:
                continue
            of_row, of_column = table.row_headings[row], table.column_headings[column]
            # What a label adds to its heading tells apart rows or columns that would read the same.
            title = of_column.without(axis).as_column + column.removeprefix(of_column.as_column)
            label = of_row.without(axis).as_row + row.removeprefix(of_row.as_row) + RULE_MARKS[cell.rule]
            curve = plots[title].setdefault(label, Curve([], []))
            point = of_row.point | of_column.point
            if axis in point:
                curve.along.append((point[axis], cell))
            else:
                curve.level.append(cell)
    return {title: curves for title, curves in plots.items() if any(own.along for own in curves.values())}


def _draw_plot(
    axes: Axes, axis: str, curves: dict[str, Curve], looks: dict[str, Look], inches: float
) -> None:
    found = {repr(value): value for curve in curves.values() for value, _ in curve.along}
    values = sorted(found.values(), key=value_order)
    places, scale = _places(values)
    span = places[-1] - places[0] or 1
    for number, (label, curve) in enumerate(curves.items()):
        shift = span * SIDEWAYS_SHIFT * ((number + 0.5) / len(curves) - 0.5)
        points = [(places[values.index(value)], cell) for value, cell in curve.along]
        points += [(place, cell) for cell in curve.level for place in (places[0], places[-1])]
        points.sort(key=lambda point: point[0])
        axes.errorbar(
            [place + shift for place, _ in points],
            [cell.mean or 0.0 for _, cell in points],
            [cell.std or 0.0 for _, cell in points],
            elinewidth=0.6,
            **looks[label].line,
        )
    ticks = [fitted(_tick(axis, value), 30) for value in values]
    is_crowded = max(map(len, ticks)) * len(ticks) > CHARACTERS_AN_INCH * inches
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(places, ticks, **slanted)
    specs = [cell.runs[0].spec for curve in curves.values() for _, cell in curve.along]
    name = axis_name(axis)
    if axis == SHOTS:
        is_capped = any(spec.data.options["shot_rule"] == "per_class_at_most" for spec in specs)
        name = "Shots at most" if is_capped else "Shots"
    axes.set(xlabel=name + scale, ylabel=f"Test {metric_label(specs[0].metric)}")


def _places(values: list[Any]) -> tuple[list[float], str]:
    """Along the axis, with a note on its scale. Values that are not all numbers are evenly spaced."""
    numbers = [number for number in map(as_number, values) if number is not None]
    if len(numbers) < len(values):
        return [float(place) for place in range(len(values))], ""
    if numbers[0] > 0 and numbers[-1] >= LOGARITHMIC_RATIO * numbers[0]:
        return [log10(number) for number in numbers], " (log scale)"
    return numbers, ""


def _tick(axis: str, value: Any) -> str:
    return ALL_SHOTS if axis == SHOTS and value is None else describe({"": value}).removeprefix("=")


def _any_cell(curve: Curve) -> Cell:
    return curve.level[0] if curve.level else curve.along[0][1]
