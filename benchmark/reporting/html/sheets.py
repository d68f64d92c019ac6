"""Grids with what a page adds to them: a value to sort by, and the runs behind each cell."""

import re
from dataclasses import dataclass, replace

from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.command_lines import command_for
from graphprompt_bench.benchmark.reporting.grids import Grid, epoch_mark, measured_grid
from graphprompt_bench.benchmark.reporting.grouping import is_estimator
from graphprompt_bench.benchmark.reporting.tables import Table


@dataclass(frozen=True)
class SheetCell:
    text: str
    value: float | None = None
    spread: str = ""
    rule: str = ""  # how the epoch was chosen, unless on a validation score that had settled
    cell: Cell | None = None
    standing: str = ""


@dataclass(frozen=True)
class Sheet:
    grid: Grid
    rows: list[list[SheetCell]]

    @property
    def numeric(self) -> list[bool]:
        """By column. One with no number in it sorts as text."""
        return [any(entry.value is not None for entry in column) for column in zip(*self.rows, strict=True)]


def plain_sheet(grid: Grid) -> Sheet:
    return Sheet(grid, [[SheetCell(label), *map(_figure, rest)] for label, *rest in grid.rows])


def measured_sheet(table: Table) -> Sheet:
    grid, rows = measured_grid(table), []
    for (row, cells), texts in zip(table.rows.items(), grid.rows, strict=False):
        entries = [SheetCell(row)]
        for (column, cell), text in zip(cells.items(), texts[1:], strict=False):
            # A line each for the score, its spread and its rule keeps the columns narrow.
            mark = epoch_mark(cell)
            score, *spread = re.split(r" (?=[±(])", text.replace(mark, ""), maxsplit=1)
            rule = mark.removeprefix(", ") if cell.scores else ""
            shown = cell if cell.command else Cell([], _missing_command(table, row, column))
            standing = table.standings.get((row, column), "")
            entries.append(SheetCell(score, cell.mean, "".join(spread), rule, shown, standing))
        for text in texts[len(entries) :]:
            figure, _, rule = text.removesuffix(")").partition(" (")
            entries.append(replace(_figure(figure), rule=rule))
        rows.append(entries)
    return Sheet(grid, rows + plain_sheet(grid).rows[len(rows) :])


def _missing_command(table: Table, row: str, column: str) -> str:
    """The row's method on the column's data, for a gap that no suite has planned."""
    in_row = [run for cell in table.rows[row].values() for run in cell.runs]
    in_column = table.runs_in(column)
    if not in_row or not in_column:
        return ""
    like = in_row[-1]
    neighbour = min(reversed(in_column), key=is_estimator)  # a prompt has the column's weights and settings
    data = neighbour.invocation
    plugins = tuple(dict.fromkeys(like.invocation.plugins + data.plugins))
    typed = like.invocation.replace(
        dataset=data.dataset,
        weights=data.weights if like.spec.backbone else None,
        data_options=data.data_options,
        plugins=plugins,
    )
    if not (is_estimator(like) or is_estimator(neighbour)):
        typed = typed.replace(settings=data.settings)
    spec = like.spec.replace(data=neighbour.spec.data)
    moved = like.replace(spec=spec, provenance=like.provenance.replace(invocation=typed))
    return command_for(moved, sorted({run.spec.seed for run in in_row}))


def _figure(text: str) -> SheetCell:
    """A range sorts by its lower end."""
    number = re.match(r"-?\d[\d,]*(\.\d+)?", text)
    return SheetCell(text, float(number[0].replace(",", "")) if number else None)
