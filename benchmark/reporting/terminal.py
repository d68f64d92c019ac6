"""Text that fits the terminal, or 80 columns where there is none."""

import shutil
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

GAP = 2  # between columns
HEADER_PADDING = 2  # that `tabulate` adds to a heading
NARROWEST_COLUMN = 12


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size((80, 24)).columns)


def wrapped(text: str) -> str:
    """A URL, a path or an option stays whole, so that it can be copied."""
    lines = text.splitlines()
    return "\n".join(
        textwrap.fill(line, terminal_width(), break_long_words=False, break_on_hyphens=False)
        for line in lines
    )


def score_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that do not fit go on in another table below, which repeats the rows' labels."""
    limit = terminal_width() // 2 - GAP - HEADER_PADDING
    table = [[_folded(text, limit) for text in row] for row in (header, *rows)]
    widths = _widths(table)
    pieces: list[list[int]] = [[0]]
    for column in range(1, len(header)):
        if sum(widths[own] + GAP for own in pieces[-1]) + widths[column] > terminal_width():
            pieces.append([0])
        pieces[-1].append(column)
    drawn = (_draw([[row[column] for column in piece] for row in table], "right") for piece in pieces)
    return "\n\n".join(drawn)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The widest columns are folded until all fit side by side."""
    table = [list(header), *map(list, rows)]
    widths = _widths(table)
    while sum(widths) + GAP * (len(widths) - 1) > terminal_width() and max(widths) > NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    limits = [[width - HEADER_PADDING for width in widths], *[widths] * len(rows)]
    return _draw(
        [[*map(_folded, row, own, strict=True)] for row, own in zip(table, limits, strict=True)], "left"
    )


def _folded(text: str, width: int) -> str:
    return textwrap.fill(" ".join(text.split()), width, break_on_hyphens=False)


def _widths(table: list[list[str]]) -> list[int]:
    def longest(text: str) -> int:
        return max(map(len, text.splitlines()), default=0)

    return [
        max(longest(heading) + HEADER_PADDING, 0, *map(longest, cells))
        for heading, *cells in zip(*table, strict=True)
    ]


def _draw(table: list[list[str]], alignment: str) -> str:
    columns = ["left", *[alignment] * (len(table[0]) - 1)]
    return tabulate(table[1:], table[0], disable_numparse=True, colalign=columns if table[1:] else None)
