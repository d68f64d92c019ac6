"""Which of a suite's rows and columns a record fills, whatever command made it."""

from collections.abc import Iterator
from pathlib import Path

from graphprompt_bench.benchmark.core.axes import DATA, METHOD, SHOTS, WEIGHTS, shot_counts
from graphprompt_bench.benchmark.core.data_options import SHOT_OPTIONS
from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING, describe
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.axes import point_of
from graphprompt_bench.benchmark.reporting.grouping import is_pretrained_here
from graphprompt_bench.benchmark.reporting.layout import Entry
from graphprompt_bench.benchmark.suites.schema import Column, Row, Suite

_ONLY_WITH_SHOTS = {f"{DATA}.{key}" for key in SHOT_OPTIONS}


def entries_of(run: RunRecord, suite: Suite, rows: list[Row], axes: set[str]) -> Iterator[Entry]:
    """A run that a row with its own weights or shots takes is in a plain row only if it is that row's too."""
    fitting = [row for row in rows if _in_row(run, row, axes)]
    entries = [Entry(run, row, label) for row in fitting for label in _columns_of(run, suite, row)]
    for entry in entries:
        assert entry.row is not None and entry.column is not None
        column = suite.columns[entry.column]
        claimed = {axis for other in entries if other.column == entry.column for axis in other.own_axes}
        is_as_declared = {
            WEIGHTS: not run.spec.weights or has_weights(run, suite.weights_of(column, entry.row)),
            SHOTS: run.spec.data.shots in suite.shots_of(column),
        }
        if all(is_as_declared[axis] or axis in run.invocation.axes for axis in claimed - entry.own_axes):
            yield entry


def has_weights(run: RunRecord, declared: str | None) -> bool:
    weights = run.spec.weights
    if declared is None and run.invocation.weights is None:  # both mean the default
        return True
    used = weights.name if weights and weights.is_released else run.invocation.weights
    return canonical(declared or "") == canonical(used or "")


def _in_row(run: RunRecord, row: Row, axes: set[str]) -> bool:
    """Besides the row's own options, it may have changed only those on an axis."""
    method = run.spec.method
    if method.name != canonical(row.method):
        return False
    if row.weights and run.spec.weights and not has_weights(run, row.weights):
        return False
    if row.shots and run.spec.data.shots not in shot_counts(row.shots):
        return False
    has_own = all(_same(method.options.get(key), value) for key, value in row.values.items())
    return has_own and all(key in row.values or f"{METHOD}.{key}" in axes for key in run.invocation.options)


def _columns_of(run: RunRecord, suite: Suite, row: Row) -> list[str]:
    """Columns of one dataset are told apart by their own values, and then by their weights and shots."""
    fitting = {
        label: column
        for label, column in suite.columns.items()
        if _has_dataset(run, column)
        and run.spec.backbone_name in ("", suite.backbone_of(row, column))
        and all(_values_met(run, column))
    }
    declared = {label: suite.weights_of(column, row) for label, column in fitting.items()}
    if run.spec.weights and len({*declared.values()}) > 1:
        fitting = {label: own for label, own in fitting.items() if has_weights(run, declared[label])}
    if not row.shots and len({tuple(suite.shots_of(own)) for own in fitting.values()}) > 1:
        fitting = {label: own for label, own in fitting.items() if run.spec.data.shots in suite.shots_of(own)}
    counts = {label: len(_values_met(run, column)) for label, column in fitting.items()}
    return [label for label, count in counts.items() if count == max(counts.values())]


def _values_met(run: RunRecord, column: Column) -> list[bool]:
    """For each of the column's own values that concerns the run, whether the run has it."""
    wanted = column.values
    stored = point_of(run, wanted if run.spec.data.shots else wanted.keys() - _ONLY_WITH_SHOTS)
    if is_pretrained_here(run):
        stored = {key: None for key in wanted if key.startswith(FOR_PRETRAINING)} | stored
    return [_same(value, wanted[key]) for key, value in stored.items()]


def _same(stored: object, written: object) -> bool:
    """YAML reads 1e-3 as text, and a list may be written with commas."""
    if isinstance(stored, float) and isinstance(written, str):
        return stored == float(written)
    return stored == written or describe({"": stored}).casefold() == describe({"": written}).casefold()


def _has_dataset(run: RunRecord, column: Column) -> bool:
    origin = run.spec.data.origin
    if not origin.startswith("./"):
        return origin == canonical(column.dataset)
    if run.invocation.dataset == column.dataset:
        return True
    # A bare name may be a registered set's, so it takes only a path that was typed just so.
    is_path = bool(Path(column.dataset).suffix) or "/" in column.dataset
    return is_path and origin == f"./{Path(column.dataset).name}"
