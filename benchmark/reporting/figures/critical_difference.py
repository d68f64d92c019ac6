"""A critical-difference diagram: each row at its mean rank, with bars over those not told apart."""

from collections.abc import Mapping
from textwrap import wrap

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graphprompt_bench.benchmark.reporting.figures.looks import Look
from graphprompt_bench.benchmark.reporting.figures.style import (
    COLUMN_WIDTH,
    PAGE_WIDTH,
    fitted,
    new_figure,
    paper_style,
    show_math,
)
from graphprompt_bench.benchmark.reporting.ranking import Ranking

# The vertical unit is a line of text, counted downwards from the axis.
LINE_HEIGHT = 0.16  # in inches
HEADER_HEIGHT = 0.6  # in inches, for the axis's ticks and label
BAR_SPACING = 0.45
MOST_TICKS = 12
NOTE_CHARACTERS_PER_INCH = 17
# Beyond either, the diagram takes the page's width.
MOST_ROWS_IN_A_COLUMN = 8
LONGEST_LABEL_IN_A_COLUMN = 14


@paper_style()
def draw_critical_difference(
    ranking: Ranking, looks: Mapping[str, Look], math_labels: Mapping[str, str]
) -> Figure:
    rows = len(ranking.ranks)
    on_the_left = (rows + 1) // 2
    first_line = BAR_SPACING * len(ranking.groups) + 1
    depth = first_line + on_the_left - 0.5
    is_small = rows <= MOST_ROWS_IN_A_COLUMN and max(map(len, ranking.ranks)) <= LONGEST_LABEL_IN_A_COLUMN
    width = COLUMN_WIDTH if is_small else PAGE_WIDTH
    note = " ".join(ranking.notes)
    note_lines = wrap(fitted(note, len(note)), int(NOTE_CHARACTERS_PER_INCH * width))
    figure = new_figure(width, HEADER_HEIGHT + LINE_HEIGHT * (depth + len(note_lines)))
    if note_lines:
        figure.supxlabel("\n".join(note_lines), fontsize=7)

    axes = figure.subplots()
    axes.set(xlim=(1, rows), ylim=(depth, 0), yticks=[])
    axes.grid(False)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.set_ticks_position("top")
    axes.xaxis.set_label_position("top")
    axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True))
    axes.set_xlabel(f"{ranking.title} (CD = {ranking.critical_difference:.2f})")

    for place, (row, rank) in enumerate(ranking.ranks.items()):
        # The best go left and the worst right, each from the top, so that no lines cross.
        is_left = place < on_the_left
        line = first_line + (place if is_left else rows - 1 - place)
        edge = 1 if is_left else rows
        look = looks[row]
        axes.plot([rank, rank, edge], [0, line, line], color=look.colour, linewidth=0.8, clip_on=False)
        axes.plot(rank, 0, color=look.colour, marker=look.marker, clip_on=False, zorder=4)
        axes.annotate(
            fitted(row),
            (edge, line),
            xytext=(-4 if is_left else 4, 0),
            textcoords="offset points",
            horizontalalignment="right" if is_left else "left",
            verticalalignment="center",
            fontsize=8,
        )
    for number, group in enumerate(ranking.groups, 1):
        ends = [ranking.ranks[group[0]], ranking.ranks[group[-1]]]
        height = BAR_SPACING * number + 0.15
        axes.plot(ends, [height, height], color="black", linewidth=2.2, clip_on=False, zorder=3)
    show_math(figure, math_labels)
    return figure
