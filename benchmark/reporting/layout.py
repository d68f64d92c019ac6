"""Which of a table's runs share a row and a column, and what those are called.

These rules only place cells. A cell itself is the records whose specs are equal apart from the seed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphprompt_bench.benchmark.core.axes import METHOD, SHOTS, TRAINING, WEIGHTS, axis_name, describe_value
from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING, describe
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.axes import Point, point_of, value_order, varied_axes
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.grouping import group, group_compatible, row_key
from graphprompt_bench.benchmark.suites.schema import Row


class Entry(NamedTuple):
    """A run in a table. In a suite's, it has one for each row and column that it fills."""

    run: RunRecord
    row: Row | None = None
    column: str | None = None

    @property
    def own_axes(self) -> set[str]:
        """What its row sets for itself, and so need not share with the other rows."""
        return {axis for axis in (WEIGHTS, SHOTS) if getattr(self.row, axis, None)}


@dataclass(frozen=True, eq=False)
class Heading:
    """A row or a column: a method or a dataset, at the values that tell it from its neighbours."""

    subject: str
    point: Point

    def without(self, axis: str) -> Heading:
        return Heading(self.subject, {other: value for other, value in self.point.items() if other != axis})

    @property
    def as_row(self) -> str:
        options = describe({axis_name(axis): value for axis, value in self.point.items()})
        return f"{self.subject} ({options})" if options else self.subject

    @property
    def as_column(self) -> str:
        return ", ".join([self.subject, *(describe_value(axis, value) for axis, value in self.point.items())])


class Line(NamedTuple):
    """A row or a column, with what is in it."""

    heading: Heading
    entries: list[Entry]


def split_rows(entries: list[Entry], axes: set[str]) -> dict[str, Line]:
    """A label has the options that were changed, and on an axis the default too."""
    option_axes = {axis for axis in axes if axis.startswith(f"{METHOD}.")}
    varied = _varied_by_subject(entries, _row_subject, lambda entry: point_of(entry.run, option_axes))

    def line(members: list[Entry]) -> Line:
        run, row, _ = members[0]
        subject = _row_subject(members[0])
        in_label = row.values if row else {}  # a suite's label stands for its row's own options
        changed = {
            f"{METHOD}.{key}": value for key, value in run.invocation.options.items() if key not in in_label
        }
        on_axes = point_of(run, varied[subject])
        # In the method's own order, whichever of them are at their defaults.
        order = [f"{METHOD}.{key}" for key in run.spec.method.options] if on_axes else []
        values = on_axes | changed
        return Line(
            Heading(subject, {axis: values[axis] for axis in order if axis in values} | values), members
        )

    def label(own: Line) -> str:
        run = own.entries[0].run
        # Where other rows searched for the head's learning rate, the caption cannot state it.
        if run.spec.tuning and "lr" in run.invocation.settings and f"{TRAINING}.lr" not in axes:
            return f"{own.heading.as_row} ({describe({'lr': run.invocation.settings['lr']})})"
        return own.heading.as_row

    def detail(run: RunRecord) -> str:
        if run.spec.tuning:
            return f"tuned: {', '.join(run.spec.tuning.space) or 'nothing'}"
        return f"auxiliary data {''.join(run.spec.method.auxiliary_data)[:6]}"

    rows = group(entries, lambda entry: [_row_subject(entry), row_key(entry.run)])
    return _labelled(list(map(line, rows)), label, detail)


def split_columns(entries: list[Entry], axes: set[str]) -> dict[str, Line]:
    """A run with no weights or no settings, such as a forest's, is in every column of its data."""
    column_axes = {axis for axis in axes if not axis.startswith(f"{METHOD}.")}

    def point(entry: Entry) -> Point:
        shared = column_axes - entry.own_axes
        if WEIGHTS in entry.own_axes:
            shared = {axis for axis in shared if not axis.startswith(FOR_PRETRAINING)}
        return point_of(entry.run, shared)

    varied = _varied_by_subject(entries, _column_subject, point)

    def line(members: list[Entry]) -> Line:
        subject = _column_subject(members[0])
        values = {axis: value for entry in members for axis, value in point(entry).items()}
        return Line(
            Heading(subject, {axis: values[axis] for axis in sorted(varied[subject] & {*values})}), members
        )

    def detail(run: RunRecord) -> str:
        data, weights = run.spec.data, run.spec.weights
        digest = weights.digest[:6] if weights else "none"
        return f"data {data.digest[:6]}, split {data.split_digest[:6]}, weights {digest}"

    columns = group_compatible(entries, lambda entry: _place(entry) | point(entry))
    return _labelled(list(map(line, columns)), lambda own: own.heading.as_column, detail)


def cross(rows: dict[str, Line], columns: dict[str, Line]) -> dict[str, dict[str, Cell]]:
    """Where runs of several specs fall in one place, as after an edit to a protocol, the newest has it."""
    row_of = {id(entry): row for row, line in rows.items() for entry in line.entries}
    places: dict[tuple[str, str], list[RunRecord]] = defaultdict(list)
    for column, line in columns.items():
        for entry in line.entries:
            places[row_of[id(entry)], column].append(entry.run)
    return {row: {column: _newest_cell(places[row, column]) for column in columns} for row in rows}


def headings(lines: dict[str, Line]) -> dict[str, Heading]:
    return {label: line.heading for label, line in lines.items()}


def _newest_cell(runs: list[RunRecord]) -> Cell:
    if not runs:
        return Cell([])
    newest = max(runs, key=lambda run: run.last_wanted).spec
    return Cell([run for run in runs if run.spec.differs_only_in_seed(newest)])


def _row_subject(entry: Entry) -> str:
    return entry.row.label if entry.row else entry.run.spec.method.name


def _column_subject(entry: Entry) -> str:
    return entry.column or entry.run.spec.data.name


def _place(entry: Entry) -> dict[str, Any]:
    """What a run has in common with the rest of its column."""
    spec = entry.run.spec
    data = spec.data
    place: dict[str, Any] = {"data": [entry.column, data.origin, data.digest, spec.metric.name]}
    if SHOTS not in entry.own_axes:
        place["split"] = data.split_digest
    if entry.row is not None:  # a row with its own shots must still be tested on the same samples
        rule = entry.run.data.split.partition(",")[0]
        place["test split"] = [rule, data.options["split_seed"] if rule.startswith("random") else None]
    if spec.weights and WEIGHTS not in entry.own_axes:
        place[f"weights of {spec.backbone_name}"] = spec.weights.digest
    return place


def _varied_by_subject(
    entries: list[Entry], subject: Callable[[Entry], str], point: Callable[[Entry], Point]
) -> dict[str, set[str]]:
    return {subject(own[0]): varied_axes(list(map(point, own))) for own in group(entries, subject)}


def _labelled(
    lines: list[Line], name: Callable[[Line], str], detail: Callable[[RunRecord], str]
) -> dict[str, Line]:
    """Each subject's lines in the order of their values, with a detail where two would read the same."""
    subjects = list(dict.fromkeys(line.heading.subject for line in lines))

    def order(line: Line) -> tuple[int, list[Any]]:
        return subjects.index(line.heading.subject), [value_order(own) for own in line.heading.point.values()]

    uses = Counter(map(name, lines))
    labelled: dict[str, Line] = {}
    for line in sorted(lines, key=order):
        label = name(line) if uses[name(line)] == 1 else f"{name(line)} ({detail(line.entries[0].run)})"
        labelled[f"{label} {len(labelled)}" if label in labelled else label] = line
    return labelled
