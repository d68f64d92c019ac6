"""The `compare` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.planning.request import DEFAULT_OUT
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.comparison import RowComparison
from graphprompt_bench.benchmark.reporting.formats import as_text
from graphprompt_bench.benchmark.reporting.ranking import Ranking
from graphprompt_bench.benchmark.reporting.tables import Table
from graphprompt_bench.benchmark.reporting.terminal import wrapped

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Comparison:
    """A method against the other rows of each table that it is in. Printed, it is the command's output."""

    _parts: list[RowComparison]

    @property
    def verdicts(self) -> list[str]:
        """A sentence for each table."""
        return [part.verdict for part in self._parts]

    @property
    def differences(self) -> DataFrame:
        """A row for each rival and dataset. `table` is the place of its table's sentence in `verdicts`."""
        import pandas as pd

        parts = enumerate(self._parts)
        rows = pd.DataFrame({"table": number} | row for number, part in parts for row in part.csv_rows())
        return rows.astype({"low": float, "high": float})

    @property
    def ranks(self) -> DataFrame:
        """The numbers of a critical-difference diagram, for each table that is large enough for one."""
        import pandas as pd

        rows = [
            (number, row, rank, ranking.group_numbers(row), ranking.critical_difference)
            for number, part in enumerate(self._parts)
            if (ranking := Ranking.of(part.table))
            for row, rank in ranking.ranks.items()
        ]
        return pd.DataFrame(rows, columns=["table", "method", "rank", "groups", "critical_difference"])

    def __repr__(self) -> str:
        sections = []
        for part in self._parts:
            ranking = Ranking.of(part.table)
            sections.append(as_text([part.grid(), ranking.grid()] if ranking else [part.grid()]))
            sections.append(wrapped(part.verdict))
        return "\n\n".join(sections)


def compare(out: str | Path = DEFAULT_OUT, *, method: str) -> Comparison:
    """Compares a method with every other row, in each of a folder's tables. It trains and writes nothing.

    Args:
        method: A row's label, or a method's name.
    """
    out = Path(out).expanduser()
    tables = [table for table in Board.read(out).tables if table.runs]
    if not tables:
        raise BenchmarkError(f"No run records in {out}.")
    parts = [RowComparison(table, row) for table in tables for row in _rows_called(method, table)]
    if not parts:
        raise unknown_name("method or row", method, {row for table in tables for row in table.rows})
    if not any(cell.scores for part in parts for cell in part.table.rows[part.row].values()):
        raise BenchmarkError(f"{method} has no score in {out}. Its leaderboard says why.")
    if not any(part.rivals for part in parts):
        raise BenchmarkError(
            f"No other row has a score under the same conditions as {method}. "
            "Run its command again with --method baselines."
        )
    return Comparison([part for part in parts if part.rivals])


def _rows_called(name: str, table: Table) -> list[str]:
    """The row with that label, or else all of that method's."""
    if name in table.rows:
        return [name]
    labelled = [row for row in table.rows if canonical(row) == canonical(name)]
    return labelled or [
        row
        for row, cells in table.rows.items()
        if any(run.spec.method.name == canonical(name) for cell in cells.values() for run in cell.runs)
    ]
