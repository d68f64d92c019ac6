"""One row of a table against every other: on each dataset, across them, and as a verdict."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from graphprompt_bench.benchmark.evaluation.intervals import CONFIDENCE
from graphprompt_bench.benchmark.reporting import captions, conditions
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.differences import Difference, Pair
from graphprompt_bench.benchmark.reporting.grids import Grid
from graphprompt_bench.benchmark.reporting.tables import Table

AVERAGE = "Average"
MOST_ROWS_IN_A_VERDICT = 4  # for each outcome; the rest are counted
_PHRASES = {
    "better": "is better than {}",
    "worse": "is worse than {}",
    "unclear": "cannot be told apart from {}",
}


class Family(NamedTuple):
    """Differences whose intervals hold together: one for each rival."""

    name: str  # a column's, or `AVERAGE`
    unit: str  # `points` of a percentage, `%` of the scores, or the metric's name
    differences: dict[str, Difference]

    def interval(self, rival: str) -> tuple[float, float] | None:
        return self.differences[rival].interval(len(self.differences))

    def outcome(self, rival: str) -> str:
        return self.differences[rival].outcome(len(self.differences))

    def text(self, rival: str) -> str:
        if rival not in self.differences:
            return ""
        style = "+.2f" if self.unit in ("points", "%") else "+#.3g"
        gain = format(self.differences[rival].gain + 0.0, style)  # adding zero turns -0.0 into 0.0
        interval = self.interval(rival)
        if interval is None:
            return gain
        mark = "" if self.outcome(rival) == "unclear" else "* "
        return f"{mark}{gain} [{interval[0]:{style}}, {interval[1]:{style}}]"


@dataclass(frozen=True)
class RowComparison:
    table: Table
    row: str

    @cached_property
    def columns(self) -> list[Family]:
        """Those where the row and some rival have scores, by the same rule for the epoch."""
        families = []
        for column, own in self.table.rows[self.row].items():
            if not own.scores:
                continue
            others = {row: cells[column] for row, cells in self.table.rows.items() if row != self.row}
            rivals = {
                row: cell for row, cell in others.items() if cell.scores and own.is_comparable_with(cell)
            }
            if rivals:
                metric = own.runs[0].spec.metric
                differences = {row: Difference.between(own, cell) for row, cell in rivals.items()}
                families.append(
                    Family(column, "points" if metric.is_percentage else metric.title, differences)
                )
        return families

    @cached_property
    def rivals(self) -> list[str]:
        return [row for row in self.table.rows if self._shared_with(row)]

    @cached_property
    def overall(self) -> Family:
        """The only dataset, or the mean over those that each rival shares with the row."""
        if len(self.columns) == 1:
            return self.columns[0]
        is_in_points = all(column.unit == "points" for column in self.columns)
        differences = {}
        for rival in self.rivals:
            shared = self._shared_with(rival)
            pairs = []
            for column in shared:
                own, other = (self.table.rows[row][column.name] for row in (self.row, rival))
                scale = 1 if is_in_points else _percent_per_unit(own, other)
                pairs.append(Pair(own, other, weight=scale / len(shared)))
            differences[rival] = Difference.summed(pairs)
        return Family(AVERAGE, "points" if is_in_points else "%", differences)

    @property
    def families(self) -> list[Family]:
        return self.columns if len(self.columns) == 1 else [self.overall, *self.columns]

    @property
    def verdict(self) -> str:
        rivals_by_phrase: dict[str, list[str]] = {phrase: [] for phrase in _PHRASES.values()}
        for rival, difference in self.overall.differences.items():
            if difference.why_untested:
                phrase = f"was not tested against {{}}, since {difference.why_untested}"
            elif difference.needs_more_seeds(len(self.rivals)):
                side = "ahead of" if difference.gain > 0 else "behind"
                phrase = f"is {side} {{}}, but {difference.seeds} seeds are too few to be sure"
            else:
                phrase = _PHRASES[self.overall.outcome(rival)]
            rivals_by_phrase.setdefault(phrase, []).append(rival)
        clauses = [phrase.format(_named(rivals)) for phrase, rivals in rivals_by_phrase.items() if rivals]
        return f"{self._scope}, {self.row} {'; it '.join(clauses)}."

    def csv_rows(self) -> Iterator[dict[str, Any]]:
        for family in self.families:
            for rival, difference in family.differences.items():
                low, high = family.interval(rival) or (None, None)
                yield {
                    "method": self.row,
                    "against": rival,
                    "dataset": family.name,
                    "gain": difference.gain,
                    "low": low,
                    "high": high,
                    "unit": family.unit,
                    "outcome": family.outcome(rival),
                    "seeds": difference.seeds,
                }

    def grid(self) -> Grid:
        header = ["Against", *(f"{family.name}, {family.unit}" for family in self.families)]
        rows = [[rival, *(family.text(rival) for family in self.families)] for rival in self.rivals]
        caption = (
            f"The gain of {self.row} over each row, positive where it is better. "
            f"Its {CONFIDENCE:.0%} interval allows for the seeds and the test samples, "
            "and is corrected for the number of rows in its column. * marks an interval without 0."
        )
        if len(self.columns) > 1:
            header[2:2] = ["Wins", "Losses"]
            for rival, row in zip(self.rivals, rows, strict=True):
                row[2:2] = self._wins_and_losses(rival)
            caption += " Wins and losses count datasets, with the starred ones in brackets."
        title = f"{captions.title(self.table)}. {captions.setting(self.table)}"
        return Grid(title, caption, header, rows, notes=[*self._notes()])

    @property
    def _scope(self) -> str:
        if len(self.columns) == 1:
            return f"On {self.columns[0].name}"
        noun = "columns" if self.table.repeats_a_dataset else "datasets"
        if all(len(self._shared_with(rival)) == len(self.columns) for rival in self.rivals):
            return f"On average over these {len(self.columns)} {noun}"
        return f"On average over the {noun} that it shares with each row"

    def _shared_with(self, rival: str) -> list[Family]:
        return [column for column in self.columns if rival in column.differences]

    def _wins_and_losses(self, rival: str) -> list[str]:
        shared = self._shared_with(rival)
        gains = [column.differences[rival].gain for column in shared]
        outcomes = Counter(column.outcome(rival) for column in shared)
        return [
            f"{sum(gain > 0 for gain in gains)} ({outcomes['better']})",
            f"{sum(gain < 0 for gain in gains)} ({outcomes['worse']})",
        ]

    def _notes(self) -> Iterator[str]:
        yield from conditions.differences(self.table)
        if left_out := [row for row in self.table.rows if row not in (self.row, *self.rivals)]:
            yield f"Left out, for want of a score by the same rule for the epoch: {', '.join(left_out)}."
        cells = self.table.rows[self.row]
        if any(cells[column.name].rule == "best_on_test" for column in self.columns):
            yield "Epochs were chosen on the test split. No interval allows for the bias that this brings."
        if any(
            difference.seeds < len(self.table.rows[row][column.name].scores)
            for column in self.columns
            for rival, difference in column.differences.items()
            for row in (self.row, rival)
            if difference.uncertainty
        ):
            yield "Some rows have seeds that others lack. A gain is over the seeds that both rows have."


def _percent_per_unit(first: Cell, second: Cell) -> float:
    """Unlike units can be averaged as a percentage of the two scores' mean size."""
    size = (abs(first.mean or 0) + abs(second.mean or 0)) / 2
    return 100 / size if size else 0


def _named(rows: list[str]) -> str:
    if len(rows) > MOST_ROWS_IN_A_VERDICT:
        shown = MOST_ROWS_IN_A_VERDICT - 1
        return f"{', '.join(rows[:shown])} and {len(rows) - shown} other rows"
    return rows[0] if len(rows) == 1 else f"{', '.join(rows[:-1])} and {rows[-1]}"
