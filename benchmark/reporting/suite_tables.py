"""Records laid out in a suite's own rows and columns."""

from functools import partial
from typing import Any

from graphprompt_bench.benchmark.core.axes import (
    ALL_SHOTS,
    DATA,
    SHOTS,
    TRAINING,
    WEIGHTS,
    axis_name,
    shot_counts,
)
from graphprompt_bench.benchmark.core.baselines import WITHOUT_A_BACKBONE
from graphprompt_bench.benchmark.core.data_options import SHOT_OPTIONS, DataOptions
from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING, parse_assignments
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.spec import WeightsSpec
from graphprompt_bench.benchmark.reporting.axes import axes_of
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.command_lines import (
    command_line,
    shared_arguments,
    with_method_options,
)
from graphprompt_bench.benchmark.reporting.grouping import (
    evaluation_of,
    fixed_pretraining,
    fixed_settings,
    group_compatible,
    is_estimator,
    is_pretrained_here,
    newest_versions,
    weights_family,
)
from graphprompt_bench.benchmark.reporting.layout import (
    Entry,
    Heading,
    Line,
    cross,
    headings,
    split_columns,
    split_rows,
)
from graphprompt_bench.benchmark.reporting.suite_matching import entries_of, has_weights
from graphprompt_bench.benchmark.reporting.tables import Table
from graphprompt_bench.benchmark.suites.schema import PRETRAIN, Column, Row, Suite


def suite_tables(suite: Suite, records: list[RunRecord]) -> list[Table]:
    """A table for each set of conditions that it has runs under, or else an empty one."""
    tables = []
    folder_axes = axes_of(records)
    for rows in _rows_by_table(suite):
        entries = [entry for run in records for entry in entries_of(run, suite, rows, folder_axes)]
        axes = axes_of(entry.run for entry in entries) | _declared_axes(suite)
        defaults = {run.spec.weights for run, _, _ in entries if run.invocation.weights is None}
        groups = group_compatible(entries, partial(_conditions, suite, axes, defaults))
        tables += [_lay_out(suite, rows, members, axes) for members in groups or [[]]]
    return tables


def _rows_by_table(suite: Suite) -> list[list[Row]]:
    """Each backbone has a table of its own where labels repeat, or beside numbers published for one."""
    if not suite.published and len({row.label for row in suite.rows}) == len(suite.rows):
        return [suite.rows] if suite.rows else []
    backbones = dict.fromkeys(map(suite.backbone_of, suite.rows))
    return [[row for row in suite.rows if suite.backbone_of(row) == name] for name in backbones]


def _declared_axes(suite: Suite) -> set[str]:
    counts = {count for column in suite.columns.values() for count in suite.shots_of(column)}
    has_own = any(column.shots for column in suite.columns.values())
    return {SHOTS} if has_own or len(counts) > 1 else set()


def _conditions(
    suite: Suite, axes: set[str], defaults: set[WeightsSpec | None], entry: Entry
) -> dict[str, Any]:
    """What a run must agree on with the others of its table that have a value for it.

    `defaults` are the weights that some run got without naming any.
    """
    run, row, label = entry
    column = suite.columns[label or ""]
    free = axes | entry.own_axes | column.values.keys()
    found = evaluation_of(run, free)
    if is_estimator(run):
        return found
    spec = run.spec
    # The protocol's settings differ between kinds of input, so only what overrules them holds across kinds.
    kind = f"{spec.backbone_name} on {spec.data.modality} inputs with {sorted(column.values)}"
    found[f"settings of {kind}"] = fixed_settings(run, free)
    stated = {f"{TRAINING}.{key}": value for key, value in run.invocation.settings.items()}
    found |= {key: value for key, value in stated.items() if key not in free}
    if WEIGHTS not in free:
        # The weights that a suite declares for its columns count as one set, so PPI can join molecules.
        declared = suite.weights_of(column, row)
        is_declared = has_weights(run, declared) if declared else spec.weights in defaults
        found[f"weights of {spec.backbone_name}"] = "declared" if is_declared else weights_family(run, free)
    if is_pretrained_here(run):  # runs on random or released weights are in the table of each pre-training
        found[f"pre-training with {sorted(column.values)}"] = fixed_pretraining(run, free)
    return found


def _lay_out(suite: Suite, rows: list[Row], members: list[Entry], axes: set[str]) -> Table:
    runs = list({entry.run.name: entry.run for entry in members}.values())
    newest = {run.name for run in newest_versions(runs)}
    entries = [entry for entry in members if entry.run.name in newest]
    declared_rows = {row.label: row for row in rows}
    by_row = _in_order(split_rows(entries, axes), list(declared_rows))
    by_column = _in_order(split_columns(entries, axes), list(suite.columns))
    cells = cross(by_row, by_column)
    for column_label, column_line in by_column.items():
        column = suite.columns[column_line.heading.subject]
        shared = _shared_arguments(suite, column, column_line.entries, entries, axes)
        for row_label, (heading, _) in by_row.items():
            if not cells[row_label][column_label].runs:
                row = declared_rows[heading.subject]
                options = row.values | {axis_name(axis): value for axis, value in heading.point.items()}
                cells[row_label][column_label] = Cell(
                    [], _planned_command(suite, row, options, column, shared)
                )
    backbone = suite.backbone_of(rows[0])
    return Table(
        backbone, cells, runs, suite, row_headings=headings(by_row), column_headings=headings(by_column)
    )


def _in_order(lines: dict[str, Line], subjects: list[str]) -> dict[str, Line]:
    """With an empty line for each subject that has no run."""
    ordered: dict[str, Line] = {}
    for subject in subjects:
        own = {label: line for label, line in lines.items() if line.heading.subject == subject}
        ordered |= own or {subject: Line(Heading(subject, {}), [])}
    return ordered


def _planned_command(
    suite: Suite, row: Row, options: dict[str, Any], column: Column, shared: dict[str, Any]
) -> str:
    backbone = suite.backbone_of(row, column)
    weights = suite.weights_of(column, row)
    if not row.weights and shared["backbone"] == backbone:
        weights = shared["weights"] or weights
    values = shared["set"] | parse_assignments(column.set)
    if canonical(row.method) in WITHOUT_A_BACKBONE:  # its command would refuse training settings
        weights = None
        values = {
            key: value
            for key, value in values.items()
            if key.removeprefix(f"{DATA}.") in DataOptions.model_fields
        }
    if not str(weights).startswith(PRETRAIN) and weights:
        values = {key: value for key, value in values.items() if not key.startswith(FOR_PRETRAINING)}
    counts = shot_counts(row.shots) or shared["shots"]
    if not any(counts):
        values = {key: value for key, value in values.items() if key not in SHOT_OPTIONS}
    own = {
        "backbone": backbone,
        "weights": weights,
        "shots": [count or ALL_SHOTS for count in counts] if any(counts) else None,
        "set": with_method_options(values, row.method, options, options),
    }
    return command_line(
        **{"method": row.method, "backbone": backbone, "dataset": column.dataset} | shared | own
    )


def _shared_arguments(
    suite: Suite, column: Column, in_column: list[Entry], in_table: list[Entry], axes: set[str]
) -> dict[str, Any]:
    """What a cell that is not run must share with its column's runs, or else its table's or its suite."""
    with_shots = [entry for entry in in_column if SHOTS not in entry.own_axes]
    if not with_shots and SHOTS not in axes:
        with_shots = [entry for entry in in_table if SHOTS not in entry.own_axes]
    shots = [with_shots[-1].run.spec.data.shots] if with_shots else suite.shots_of(column)
    prompts = [entry for entry in in_table + in_column if not is_estimator(entry.run)]
    if not prompts:
        values = parse_assignments(suite.set)
        return {"backbone": None, "weights": None, "shots": shots, **suite.run_options, "set": values}
    like, row, label = next((entry for entry in reversed(prompts) if not entry.own_axes), prompts[-1])
    its_column = suite.columns[label or ""]
    shared = shared_arguments(like, sorted({entry.run.spec.seed for entry in in_table}))
    its_own = {axis_name(key) for key in its_column.values}
    return shared | {
        "backbone": like.spec.backbone_name,
        "weights": None if has_weights(like, suite.weights_of(its_column, row)) else shared["weights"],
        "shots": shots,
        "plugin": [*dict.fromkeys(path for entry in in_table for path in entry.run.invocation.plugins)],
        "set": {key: value for key, value in shared["set"].items() if key not in its_own},
    }
