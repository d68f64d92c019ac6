"""Cells that can fairly be compared, with their averages, ranks and standings."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from math import comb
from statistics import fmean

import numpy as np

from graphprompt_bench.benchmark.core.axes import SHOTS
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.spec import MetricSpec
from graphprompt_bench.benchmark.reporting.axes import axes_of, varied_axes
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.differences import Difference
from graphprompt_bench.benchmark.reporting.grouping import (
    group,
    is_estimator,
    newest_versions,
    table_key,
    with_estimators,
)
from graphprompt_bench.benchmark.reporting.layout import (
    Entry,
    Heading,
    cross,
    headings,
    split_columns,
    split_rows,
)
from graphprompt_bench.benchmark.suites.schema import Suite


@dataclass(frozen=True)
class Table:
    """Runs that share a backbone, weights, protocol, shots and training settings, but for its axes."""

    backbone: str
    rows: dict[str, dict[str, Cell]]  # every row has every column
    members: list[RunRecord]  # those shown, and the older ones that they hide
    suite: Suite | None = None
    digits: int | None = None  # after the decimal point, if the user chose them
    row_headings: dict[str, Heading] = field(default_factory=dict)
    column_headings: dict[str, Heading] = field(default_factory=dict)

    @cached_property
    def runs(self) -> list[RunRecord]:
        """Those shown. Prompts come first, since they have all that describes the table."""
        shown = {
            run.name: run for cells in self.rows.values() for cell in cells.values() for run in cell.runs
        }
        return sorted(shown.values(), key=is_estimator)

    @cached_property
    def axes(self) -> list[str]:
        """Those on which the rows of one method, or the columns of one dataset, differ."""
        lines = [*self.row_headings.values(), *self.column_headings.values()]
        by_subject = group(lines, lambda heading: heading.subject)
        varied = {axis for own in by_subject for axis in varied_axes([heading.point for heading in own])}
        return sorted(varied & (axes_of(self.members) | {SHOTS}))

    @property
    def hidden(self) -> int:
        return len(self.members) - len(self.runs)

    def runs_in(self, column: str) -> list[RunRecord]:
        return [run for cells in self.rows.values() for run in cells[column].runs]

    @cached_property
    def metrics(self) -> dict[str, MetricSpec | None]:
        """By column. It is unknown for one with no runs."""
        columns = next(iter(self.rows.values()))
        return {name: next((run.spec.metric for run in self.runs_in(name)), None) for name in columns}

    @cached_property
    def constant_scores(self) -> dict[str, float]:
        """By column: the score of the majority class or of the training mean, averaged over its splits."""
        found = {}
        for column in self.metrics:
            summaries = (run.data for run in self.runs_in(column))
            by_split = {
                own.split_digest: own.constant_score for own in summaries if own.constant_score is not None
            }
            if by_split:
                found[column] = fmean(by_split.values())
        return found

    @cached_property
    def outdated_rows(self) -> list[str]:
        """Those made by an earlier version of the protocol or the backbone than other rows were."""
        versions = {
            row: max(run.spec.versions[:2] for run in runs)
            for row, cells in self.rows.items()
            if (runs := [run for cell in cells.values() for run in cell.runs if not is_estimator(run)])
        }
        return [row for row, own in versions.items() if own < max(versions.values())]

    @property
    def repeats_a_dataset(self) -> bool:
        """Whether two columns have the same samples, as with two sets of weights or shot counts."""
        digests = [runs[0].spec.data.digest for column in self.metrics if (runs := self.runs_in(column))]
        return len(set(digests)) < len(digests)

    @property
    def has_average(self) -> bool:
        return len(self.metrics) > 1 and all(
            metric.is_percentage for metric in self.metrics.values() if metric
        )

    def average(self, row: str) -> float | None:
        means = [cell.mean for cell in self.rows[row].values() if cell.mean is not None]
        return fmean(means) if len(means) == len(self.metrics) else None

    @cached_property
    def merits(self) -> dict[str, dict[str, float]]:
        """By column and row: the mean, signed so that more is better. Scores by different rules have none."""
        merits: dict[str, dict[str, float]] = {}
        for column, metric in self.metrics.items():
            means = {
                row: mean for row, cells in self.rows.items() if (mean := cells[column].mean) is not None
            }
            cells = [self.rows[row][column] for row in means]
            are_comparable = all(one.is_comparable_with(other) for one, other in combinations(cells, 2))
            merits[column] = {
                row: metric.merit(mean) for row, mean in means.items() if metric and are_comparable
            }
        return merits

    @cached_property
    def ranks(self) -> dict[str, float]:
        """The mean rank of each row that has every score, among such rows. Equal scores share their ranks."""
        whole = [row for row in self.rows if all(row in column for column in self.merits.values())]
        if not whole:
            return {}
        merits = np.array([[column[row] for column in self.merits.values()] for row in whole])
        beaten_by = (merits > merits[:, None]).sum(1)
        level_with = (merits == merits[:, None]).sum(1)
        return dict(zip(whole, (beaten_by + (level_with + 1) / 2).mean(1).tolist(), strict=True))

    @cached_property
    def leads(self) -> dict[tuple[str, str], Difference]:
        """By row and column: how far the column's best mean is ahead, for each row that is behind it."""
        leads = {}
        for column, merits in self.merits.items():
            if merits:
                best = max(merits, key=merits.__getitem__)
                for row in (row for row, merit in merits.items() if merit < merits[best]):
                    leads[row, column] = Difference.between(self.rows[best][column], self.rows[row][column])
        return leads

    def pairs_in(self, column: str) -> int:
        """The comparisons to correct a lead for. Any row might have come first, so every pair counts."""
        return comb(len(self.merits[column]), 2)

    @cached_property
    def is_tested(self) -> bool:
        """Whether any row could be tested against its column's best."""
        return any(lead.uncertainty for lead in self.leads.values())

    @cached_property
    def standings(self) -> dict[tuple[str, str], str]:
        """By row and column: `best`, or `tied` if it is not shown to be worse than the best."""
        standings = {}
        for column, merits in self.merits.items():
            if len(merits) < 2:
                continue
            for row in merits:
                lead = self.leads.get((row, column))
                if lead is None:
                    standings[row, column] = "best"
                elif self.is_tested and lead.outcome(self.pairs_in(column)) != "better":
                    standings[row, column] = "tied"
        return standings


def build_tables(records: Iterable[RunRecord], placed: set[str]) -> list[Table]:
    """For the records that are not yet `placed` in a suite. They come oldest first, and rows best first."""
    records = list(records)
    axes = axes_of(records)
    key = partial(table_key, axes=axes)
    estimators = [run for run in records if is_estimator(run)]
    prompts = [run for run in records if not is_estimator(run) and run.name not in placed]
    groups = [with_estimators(runs, estimators, axes) for runs in group(prompts, key)]
    joined = placed | {run.name for runs in groups for run in runs}
    groups += group((run for run in estimators if run.name not in joined), key)
    return [_best_first(members, axes) for members in groups]


def _best_first(members: list[RunRecord], axes: set[str]) -> Table:
    entries = [Entry(run) for run in newest_versions(members)]
    rows, columns = split_rows(entries, axes), split_columns(entries, axes)
    backbone = members[0].spec.backbone_name
    table = Table(
        backbone,
        cross(rows, columns),
        members,
        row_headings=headings(rows),
        column_headings=headings(columns),
    )
    order = sorted(table.rows, key=lambda row: table.ranks.get(row, float("inf")))
    return replace(table, rows={row: table.rows[row] for row in order})
