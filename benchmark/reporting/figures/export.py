"""The HTML report's plots, and critical-difference diagrams, as files for a paper."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.reporting.figures.critical_difference import draw_critical_difference
from graphprompt_bench.benchmark.reporting.figures.files import check_figure, file_stem, save
from graphprompt_bench.benchmark.reporting.figures.looks import row_looks
from graphprompt_bench.benchmark.reporting.figures.panels import Chart, panels_of
from graphprompt_bench.benchmark.reporting.figures.style import (
    COLUMN_WIDTH,
    PAGE_WIDTH,
    add_legend,
    new_figure,
    paper_style,
    show_math,
)
from graphprompt_bench.benchmark.reporting.latex_options import LatexOptions
from graphprompt_bench.benchmark.reporting.paper_tables import table_names
from graphprompt_bench.benchmark.reporting.ranking import Ranking
from graphprompt_bench.benchmark.reporting.tables import Table

Drawing = Callable[[], Figure]  # called only if its figure is wanted


def export_figures(out: Path, tables: list[Table], words: Sequence[str], overwrite: bool) -> None:
    """Writes into `figures/` those whose names hold every one of the words."""
    drawings: dict[str, Drawing] = {}
    for name, drawing in _drawings(tables, LatexOptions.read(out)):
        # Two columns' names may differ only in what a file name leaves out.
        drawings[f"{name}-{len(drawings)}" if name in drawings else name] = drawing
    if not drawings:
        raise BenchmarkError("No run has a score, so there is no figure to draw.")
    names = [name for name in drawings if all(file_stem(word) in name for word in words)]
    if not names:
        example = next(iter(drawings))
        raise BenchmarkError(f"No figure's name holds {' and '.join(words)}. They are named like {example}.")
    for name in names:
        check_figure(out / "figures" / name, overwrite)
    for name in names:
        save(drawings[name](), out / "figures" / name, overwrite)


@paper_style()
def draw(charts: list[Chart], math_labels: Mapping[str, str]) -> Figure:
    figure = new_figure(COLUMN_WIDTH if len(charts) == 1 else PAGE_WIDTH)
    (row_of_axes,) = figure.subplots(1, len(charts), sharey=True, squeeze=False)
    entries: dict[object, Line2D] = {}
    for chart, axes in zip(charts, row_of_axes, strict=True):
        entries |= {entry.get_label(): entry for entry in chart.plot(axes)}
    for axes in row_of_axes[1:]:
        axes.set_ylabel("")
    show_math(figure, math_labels)
    add_legend(figure, list(entries.values()), math_labels)
    return figure


def _drawings(tables: list[Table], options: LatexOptions) -> Iterator[tuple[str, Drawing]]:
    for name, table in zip(table_names(tables), tables, strict=True):
        math_labels = options.math_labels_of(table)
        if ranking := Ranking.of(table):
            diagram = partial(draw_critical_difference, ranking, row_looks(table), math_labels)
            yield file_stem(name, "critical difference"), diagram
        for panel in panels_of(table):
            groups = defaultdict(list)
            for chart in panel.charts:
                groups[chart.group or chart.title].append(chart)
            for title, charts in groups.items():
                yield file_stem(name, panel.column, title), partial(draw, charts, math_labels)
