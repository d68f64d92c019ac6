"""Mean ranks across datasets, and which of them Nemenyi's test cannot tell apart (Demšar, JMLR 2006)."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from typing import Self

from graphprompt_bench.benchmark.evaluation.intervals import CONFIDENCE
from graphprompt_bench.benchmark.reporting.grids import RULE_MARKS, Grid
from graphprompt_bench.benchmark.reporting.tables import Table

FEWEST_ROWS = 3  # with two, the test's normal approximation finds too many differences
FEWEST_DATASETS = 3


@dataclass(frozen=True)
class Ranking:
    ranks: dict[str, float]  # by row, best first
    datasets: int
    is_best_on_test: bool  # whether any score's epoch was chosen on the test split
    unranked: list[str]  # the rows that lack a score on some dataset

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """None if the table is too small. Columns of one dataset are not independent, so they get none."""
        if len(table.ranks) < FEWEST_ROWS or len(table.metrics) < FEWEST_DATASETS or table.repeats_a_dataset:
            return None
        ranks = dict(sorted(table.ranks.items(), key=lambda item: item[1]))
        rules = {cell.rule for row in ranks for cell in table.rows[row].values()}
        return cls(
            ranks,
            len(table.metrics),
            "best_on_test" in rules,
            [row for row in table.rows if row not in ranks],
        )

    @property
    def title(self) -> str:
        rule = RULE_MARKS["best_on_test"] if self.is_best_on_test else ""
        return f"Mean rank over {self.datasets} datasets{rule}"

    @property
    def notes(self) -> list[str]:
        return [f"Not ranked, for want of some score: {', '.join(self.unranked)}."] if self.unranked else []

    @cached_property
    def critical_difference(self) -> float:
        from scipy.stats import studentized_range

        rows = len(self.ranks)
        quantile = float(studentized_range.ppf(CONFIDENCE, rows, inf))
        return quantile * sqrt(rows * (rows + 1) / (12 * self.datasets))

    @cached_property
    def groups(self) -> list[list[str]]:
        """The longest runs of two or more rows whose ranks lie within the critical difference."""
        groups: list[list[str]] = []
        for lowest in self.ranks.values():
            group = [
                row for row, rank in self.ranks.items() if 0 <= rank - lowest <= self.critical_difference
            ]
            if len(group) > 1 and not (groups and group[-1] in groups[-1]):
                groups.append(group)
        return groups

    def group_numbers(self, row: str) -> list[int]:
        return [number for number, group in enumerate(self.groups, 1) if row in group]

    def grid(self) -> Grid:
        caption = (
            f"Rows that share a group are within the critical difference of {self.critical_difference:.2f}, "
            f"and Nemenyi's test at {1 - CONFIDENCE:.0%} does not tell them apart."
        )
        rows = [
            [row, f"{rank:.2f}", " ".join(map(str, self.group_numbers(row)))]
            for row, rank in self.ranks.items()
        ]
        return Grid(self.title, caption, ["Method", "Rank", "Groups"], rows, notes=self.notes, is_detail=True)
