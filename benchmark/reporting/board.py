"""Everything that an output folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.suite_tables import suite_tables
from graphprompt_bench.benchmark.reporting.tables import Table, build_tables
from graphprompt_bench.benchmark.suites.schema import Suite, saved_suites


@dataclass(frozen=True)
class Board:
    """The suites' tables, then tables of the runs that belong to no suite."""

    records: list[RunRecord]
    tables: list[Table]

    @classmethod
    def read(cls, folder: Path) -> Self:
        records = RecordStore(folder).records()
        tables = [table for suite in saved_suites(folder) for table in suite_tables(suite, records)]
        placed = {run.name for table in tables for run in table.members}
        return cls(records, tables + build_tables(records, placed))

    def showing(self, records: list[RunRecord], suite: Suite | None) -> list[Table]:
        """The tables that a command's runs are in. With a suite, its own, and others only for the rest."""
        names = {record.name for record in records}
        if suite is None:
            return _holding(self.tables, names) or self.tables
        own = [table for table in self.tables if table.suite and table.suite.name == suite.name]
        left_out = names - {run.name for table in own for run in table.members}
        return (_holding(own, names) or own) + _holding(self.tables, left_out)


def _holding(tables: list[Table], names: set[str]) -> list[Table]:
    return [table for table in tables if any(run.name in names for run in table.members)]
