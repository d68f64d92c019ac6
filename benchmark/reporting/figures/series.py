"""A cell as the plots show it."""

from dataclasses import dataclass

from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.figures.looks import Look
from graphprompt_bench.benchmark.reporting.grids import RULE_MARKS, cell_text


@dataclass(frozen=True)
class Series:
    number: int  # the row's place in its table, by which the HTML report singles it out
    row: str
    cell: Cell
    look: Look

    @property
    def method(self) -> str:
        return self.cell.runs[0].spec.method.name

    @property
    def label(self) -> str:
        return self.row + RULE_MARKS[self.cell.rule]

    @property
    def tooltip(self) -> str:
        return f"{self.row}: {cell_text(self.cell)}"

    @property
    def score(self) -> float:
        assert self.cell.mean is not None, "Only cells with a score are plotted."
        return self.cell.mean
