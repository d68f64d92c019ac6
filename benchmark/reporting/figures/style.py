"""One style for every figure: the size and type of a paper's column.

@paper_style()
def draw(...) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    axes.plot(shots, scores, label=fitted(row), **row_looks(table)[row].line)
    add_legend(figure, axes.get_lines())
    return figure

save(draw(...), out / "figures" / "shots")
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from graphprompt_bench.benchmark.core.math_labels import math_label_for

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

# In inches, for a two-column paper such as ICML's.
COLUMN_WIDTH = 3.25
PAGE_WIDTH = 6.75
PLOT_HEIGHT = 2.2
MOST_LEGEND_COLUMNS = 6

_STYLE: dict[str, Any] = {
    # A `$` in a user's label stays a `$`. A log axis therefore needs tick labels of its own.
    "text.parse_math": False,
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with matplotlib; the first looks like Times
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,  # TrueType, since conferences refuse the default, Type 3
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "savefig.dpi": 300,
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Holds for what is drawn inside it, whatever the user's matplotlibrc says. Also a decorator."""
    from matplotlib import style

    with style.context(["default", _STYLE]):
        yield


def new_figure(width: float = COLUMN_WIDTH, height: float = PLOT_HEIGHT) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def add_legend(
    figure: Figure, handles: Sequence[Artist], math_labels: Mapping[str, str] | None = None
) -> None:
    """Below the plots, where it hides no data, in as many columns as fit. The figure grows to hold it."""
    labels = [str(handle.get_label()) for handle in handles]
    for columns in range(min(len(handles), MOST_LEGEND_COLUMNS), 0, -1):
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        show_math(legend, math_labels or {})
        size = legend.get_window_extent()
        if size.width <= 0.97 * figure.bbox.width or columns == 1:
            figure.set_figheight(figure.get_figheight() + size.height / figure.dpi)
            return
        legend.remove()


def show_math(artist: Artist, math_labels: Mapping[str, str]) -> None:
    """Wherever a row or column is named, shows the label with maths that the user gave for it."""
    from matplotlib.text import Text

    by_text = {fitted(row): label for row, label in math_labels.items()}
    for text in artist.findobj(Text):
        if label := math_label_for(text.get_text(), by_text):
            text.set(text=label, parse_math=True)


def fitted(text: str, length: int = 50) -> str:
    """On one line, cut to length, and without the control characters that no font draws and XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else f"{text[: length - 1]}…"
