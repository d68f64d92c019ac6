"""A grid as a booktabs table that goes into a paper unedited."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from graphprompt_bench.benchmark.core.math_labels import math_label_for
from graphprompt_bench.benchmark.reporting.figures.files import file_stem
from graphprompt_bench.benchmark.reporting.grids import STANDING_MARKS, Grid
from graphprompt_bench.benchmark.reporting.latex_text import escape, escape_around_math

LATEX_OPENING = "% Needs the booktabs and adjustbox packages.\n"
# Sizes are estimated, in characters and lines of `\small` type.
COLUMN_CHARACTERS = 52  # one of two columns
GAP_CHARACTERS = 2
SMALLEST_SCALE = 0.72  # 6.5 pt. Rather than shrink further, a table goes on in a block below.

_STANDINGS = {
    STANDING_MARKS["best"]: ("textbf", "Bold"),
    STANDING_MARKS["tied"]: ("underline", "An underlined score"),
}
_EPOCH_RULES = {
    "best on test": (r"$^\dagger$", "The epoch was chosen on the test set."),
    "last epoch": (r"$^\ddagger$", "At the last epoch."),
    "still rising": (r"$^\uparrow$", "The validation score was still rising when the epochs ran out."),
}
# As in `★ 68.60 ± 2.58 (3, best on test)`, where all but the number may be missing.
_SCORE = re.compile(
    rf"(?P<standing>{'|'.join(_STANDINGS)})?(?P<mean>-?\d[\d.,e+-]*)(?: ± (?P<spread>\S+))?"
    rf"(?: \((?P<seeds>\d+)?(?:, )?(?P<rule>{'|'.join(_EPOCH_RULES)})?\))?"
)
_NOT_RUN = "not run"


@dataclass(frozen=True)
class LatexTable:
    grid: Grid
    label: str
    math_labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Page:
    characters: int
    lines: int


_WIDE_PAGE = _Page(characters=106, lines=44)  # as in ICML's two columns
_NARROW_PAGE = _Page(characters=76, lines=38)  # as in a one-column `article`


@dataclass(frozen=True)
class _Column:
    alignment: str
    cells: list[str]  # the heading first
    width: int


def as_latex(grids: list[Grid]) -> str:
    """With labels made from the titles."""
    return latex_file([LatexTable(grid, f"tab:{file_stem(grid.title)}") for grid in grids])


def latex_file(tables: list[LatexTable], comment: str = "") -> str:
    return LATEX_OPENING + comment + "\n".join(map(_float, tables))


def _float(table: LatexTable) -> str:
    grid = table.grid
    texts = [text for row in grid.rows for text in row[1:]]
    scores = [score for text in texts if (score := _SCORE.fullmatch(text))]
    seed_counts = {score["seeds"] for score in scores if score["seeds"]}
    # A count that every cell shares is said once, in the caption.
    shared_seeds = seed_counts.pop() if len(seed_counts) == 1 and "(seeds)" in grid.caption else None

    first, *others = zip(grid.header, *grid.rows, strict=True)
    labels = _Column("l", [_name(text, table) for text in first], max(map(len, first)))
    columns = [_column(_name(heading, table), cells, shared_seeds) for heading, *cells in others]
    environment = "table" if _width([labels, *columns]) <= COLUMN_CHARACTERS else "table*"

    notes = [
        " ".join(_EPOCH_RULES[rule]) for rule in _EPOCH_RULES if any(own["rule"] == rule for own in scores)
    ]
    if _NOT_RUN in texts:
        notes.append("A dash marks a cell that was not run.")
    notes += map(escape, grid.notes)
    lines = [
        rf"\begin{{{environment}}}[tp]\centering",
        rf"\caption{{{_caption(grid, shared_seeds)}}}",
        rf"\label{{{table.label}}}",
        r"\medskip\small\setlength{\tabcolsep}{4pt}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.75\textheight}",
        *_body(labels, columns),
        r"\end{adjustbox}",
    ]
    if notes:
        lines.append(rf"\par\smallskip{{\footnotesize {' '.join(notes)}\par}}")
    return "\n".join([*lines, rf"\end{{{environment}}}", ""])


def _caption(grid: Grid, shared_seeds: str | None) -> str:
    # The paper numbers its own tables.
    title = re.sub(r"^(?:Table|Figure) \d+: (.)", lambda found: found[1].upper(), grid.title)
    caption = grid.caption
    if shared_seeds == "1":
        caption = caption.replace("as mean ± standard deviation (seeds)", "from one seed")
    elif shared_seeds:
        caption = caption.replace("(seeds)", f"over {shared_seeds} seeds")
    for mark, (_, word) in _STANDINGS.items():
        caption = caption.replace(f". {mark}", f". {word} ")
    return escape(f"{title}. {caption}")


def _name(text: str, table: LatexTable) -> str:
    label = math_label_for(text, table.math_labels)
    return escape(text) if label is None else escape_around_math(label)


def _column(heading: str, texts: list[str], shared_seeds: str | None) -> _Column:
    """What follows a mean has a column of its own, so that the means line up."""
    scores = [_SCORE.fullmatch(text) for text in texts]
    suffixes = [_suffix(score, shared_seeds) if score else "" for score in scores]
    values = [_mean(score) if score else _word(text) for score, text in zip(scores, texts, strict=True)]
    width = max(_printed_length(value + suffix) for value, suffix in zip(values, suffixes, strict=True))
    overhang = max(0, _printed_length(heading) - width)
    if not any(suffixes):
        return _Column("r", [heading, *values], width + overhang)
    if overhang > 1:  # LaTeX would put all of a long heading's extra width on the right
        first = next(place for place, score in enumerate(scores) if score)
        values[first] = rf"\hspace{{{overhang / 4:g}em}}{values[first]}"
    cells = [
        f"{value} & {suffix}" if score else _centred(value)
        for score, value, suffix in zip(scores, values, suffixes, strict=True)
    ]
    return _Column("r@{}l", [_centred(heading), *cells], width + overhang)


def _mean(score: re.Match[str]) -> str:
    mean = re.sub("^-", "$-$", score["mean"])
    if score["standing"]:
        command, _ = _STANDINGS[score["standing"]]
        return f"\\{command}{{{mean}}}"
    return mean


def _suffix(score: re.Match[str], shared_seeds: str | None) -> str:
    small = ""
    if score["spread"]:
        small += rf"\,$\pm$\,{score['spread']}"
    if score["seeds"] and not shared_seeds:
        small += f" ({score['seeds']})"
    suffix = rf"{{\scriptsize{{}}{small}}}" if small else ""
    return suffix + _EPOCH_RULES[score["rule"]][0] if score["rule"] else suffix


def _word(text: str) -> str:
    return "--" if text == _NOT_RUN else escape(text)


def _centred(content: str) -> str:
    return rf"\multicolumn{{2}}{{c}}{{{content}}}"


def _printed_length(latex: str) -> int:
    """An estimate, which leaves out commands and braces."""
    return len(re.sub(r"\\[a-zA-Z]+|\\,|[\\{}$^]", "", latex))


def _width(columns: list[_Column]) -> int:
    return sum(column.width + GAP_CHARACTERS for column in columns)


def _body(labels: _Column, columns: list[_Column]) -> list[str]:
    """Where the page's width decides the number of blocks, LaTeX is given both forms to choose from."""
    wide = list(_stacked(_blocks(labels, columns, _WIDE_PAGE)))
    narrow = list(_stacked(_blocks(labels, columns, _NARROW_PAGE)))
    if wide == narrow:
        return wide
    return [r"\ifdim\textwidth>450pt", *wide, r"\else % the same, for a narrow page", *narrow, r"\fi"]


def _blocks(labels: _Column, columns: list[_Column], page: _Page) -> list[list[_Column]]:
    """The fewest blocks that are legible, or else the most legible. Each repeats the rows' labels."""

    def legibility(blocks: list[list[_Column]]) -> float:
        lines = len(blocks) * (len(labels.cells) + 1)
        return min(page.characters / max(map(_width, blocks)), page.lines / lines, SMALLEST_SCALE)

    sizes = dict.fromkeys(math.ceil(len(columns) / count) for count in range(1, len(columns) + 1))
    layouts = (
        [[labels, *columns[start : start + size]] for start in range(0, len(columns), size)] for size in sizes
    )
    return max(layouts, key=legibility)


def _stacked(blocks: list[list[_Column]]) -> Iterator[str]:
    if len(blocks) == 1:
        yield from _tabular(blocks[0])
        return
    yield r"\begin{tabular}{@{}l@{}}"
    for block in blocks:
        yield from _tabular(block)
        yield r"\\ \addlinespace"
    yield r"\end{tabular}"


def _tabular(columns: list[_Column]) -> list[str]:
    by_row = zip(*(column.cells for column in columns), strict=True)
    header, *rows = (" & ".join(cells) + r" \\" for cells in by_row)
    alignment = " ".join(column.alignment for column in columns)
    rules_and_rows = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return [rf"\begin{{tabular}}{{{alignment}}}", *rules_and_rows, r"\end{tabular}"]
