"""Records laid out in a suite's own rows and columns."""

from pathlib import Path

from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.records import Record, command_line, describe
from graphprompt_bench.benchmark.reporting.tables import (
    Groups,
    Table,
    conditions,
    cross,
    group,
    split_columns,
    split_rows,
)
from graphprompt_bench.benchmark.suites import Column, Row, Suite


def suite_tables(suite: Suite, records: list[Record]) -> list[Table]:
    """For each backbone, a table for each set of conditions that it has runs under, or else an empty one."""
    tables = []
    for backbone in dict.fromkeys(map(suite.backbone_of, suite.rows)):
        rows = [row for row in suite.rows if suite.backbone_of(row) == backbone]
        runs = [
            run for run in records if run["backbone"] == backbone and any(_in_row(run, row) for row in rows)
        ]
        runs = [run for run in runs if any(_in_column(run, column) for column in suite.columns.values())]
        groups = group(runs, lambda run: [conditions(run), _weights_key(suite, run)])
        tables += [_lay_out(suite, backbone, rows, members) for members in groups or [[]]]
    return tables


def _in_row(run: Record, row: Row) -> bool:
    wanted, options = {canonical(key): value for key, value in row.set.items()}, run["options"]
    as_wanted = all(_same(options.get(key), value) for key, value in wanted.items())
    return run["method"] == canonical(row.method) and as_wanted and {*run["changed_options"]} <= wanted.keys()


def _same(stored: object, written: object) -> bool:
    # YAML reads 1e-3 as text.
    return stored == written or (
        isinstance(stored, float) and isinstance(written, str) and stored == float(written)
    )


def _in_column(run: Record, column: Column) -> bool:
    origin = run["dataset"]["origin"]
    if not origin.startswith("./"):
        return origin == canonical(column.dataset)
    # A bare name may be a registered set's, so it takes only a path that was typed just so.
    is_path = Path(column.dataset).suffix or "/" in column.dataset
    return (
        origin == f"./{Path(column.dataset).name}" if is_path else run["typed"]["dataset"] == column.dataset
    )


def _weights_key(suite: Suite, run: Record) -> str:
    """The weights that a suite declares for its columns count as one set, so PPI can join molecules."""
    declared = {suite.weights_of(column) for column in suite.columns.values() if _in_column(run, column)}
    return (
        "declared"
        if run["weights"]["name"] in declared and run["weights"]["released"]
        else run["weights"]["digest"]
    )


def _lay_out(suite: Suite, backbone: str, rows: list[Row], runs: list[Record]) -> Table:
    by_row: Groups = {}
    by_column: Groups = {}
    for row in rows:
        by_row |= split_rows([run for run in runs if _in_row(run, row)], row.label) or {row.label: []}
    for label, column in suite.columns.items():
        by_column |= split_columns([run for run in runs if _in_column(run, column)], label) or {label: []}
    cells = cross(by_row, by_column)
    for row in (row for row in rows if row.label in cells):
        for label in suite.columns.keys() & by_column.keys():
            command = _planned_command(suite, row, suite.columns[label], runs)
            cells[row.label][label] = Cell(cells[row.label][label].runs, command)
    return Table(backbone, cells, suite)


def _planned_command(suite: Suite, row: Row, column: Column, runs: list[Record]) -> str:
    """Under the conditions of the table's other runs, or else the suite's."""
    like = runs[-1] if runs else None
    declared = suite.weights_of(column) if suite.backbone_of(row) == canonical(suite.backbone or "") else None
    values = (like["stated_settings"] if like else suite.set) | row.set
    return command_line(
        method=row.method,
        backbone=suite.backbone_of(row),
        dataset=column.dataset,
        weights=declared
        if like is None or _weights_key(suite, like) == "declared"
        else like["typed"]["weights"],
        protocol=like["protocol"] if like else suite.protocol,
        shots=like["shots"] if like else suite.shots,
        seeds=sorted({run["seed"] for run in runs}) or suite.seeds,
        plugin=[*dict.fromkeys(path for run in runs for path in run["typed"]["plugin"])],
        set=[describe({key: value}) for key, value in values.items()],
    )
