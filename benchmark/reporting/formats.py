"""The output formats other than LaTeX. Users' text stays text in all of them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

from graphprompt_bench.benchmark.reporting.grids import Grid
from graphprompt_bench.benchmark.reporting.terminal import score_table, text_table, wrapped

if TYPE_CHECKING:
    from pandas import DataFrame

ROWS_AT_ONCE = 10_000
BASELINES_ADVICE = "To compare with simpler models on the same splits, add: --method baselines"


def as_text(grids: list[Grid]) -> str:
    sections = []
    for grid in grids:
        draw = text_table if grid.is_text else score_table
        sections += [wrapped(f"{grid.title}\n{grid.caption}"), draw(grid.header, grid.rows)]
        if grid.notes:
            sections.append(wrapped("\n".join(grid.notes)))
    if any(grid.lacks_baselines for grid in grids):
        sections.append(wrapped(BASELINES_ADVICE))
    return "\n\n".join(sections)


def as_markdown(grids: list[Grid]) -> str:
    sections = []
    for grid in grids:
        title = _escape_markdown(grid.title)
        header, *rows = ([*map(_escape_markdown, row)] for row in (grid.header, *grid.rows))
        alignment = ["left", *["right"] * (len(header) - 1)]
        table = tabulate(rows, header, "pipe", disable_numparse=True, colalign=alignment)
        sections += [
            f"**{title}**" if grid.is_detail else f"## {title}",
            _escape_markdown(grid.caption),
            table,
        ]
        if grid.notes:
            sections.append("\n".join(f"- {_escape_markdown(note)}" for note in grid.notes))
        if grid.commands:
            # Indented code, which no character in a command can end.
            code = "\n".join(f"    {' '.join(command.splitlines())}" for command in grid.commands)
            sections += [
                "<details><summary>Commands for the cells that are not run</summary>",
                code,
                "</details>",
            ]
    return "\n\n".join(sections) + "\n"


def as_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    return _csv_lines([header, *rows])


def csv_pieces(table: DataFrame) -> Iterator[str]:
    """A few rows at a time, since the text of millions of predictions would not fit in memory."""
    yield _csv_lines([table.columns])
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = table.iloc[start : start + ROWS_AT_ONCE]
        yield _csv_lines(rows.astype(object).where(rows.notna(), None).to_numpy())


def _csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_defuse, row) for row in rows)
    return buffer.getvalue()


def _escape_markdown(text: str) -> str:
    # An underscore inside a word is never emphasis, and most method names have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _defuse(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and re.match(r"\s*[=+@-]", value) and not re.fullmatch(r"[+-][\d.]+", value):
        return f"'{value}"
    return value
