"""Gives each `--set` value to whoever takes it, and refuses one that would change nothing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

from graphprompt_bench.benchmark.core.axes import DATA, METHOD, TRAINING
from graphprompt_bench.benchmark.core.data_options import TABLE_OPTIONS, DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.overrides import (
    FOR_PRETRAINING,
    describe,
    distribute,
    parse_assignments,
)
from graphprompt_bench.benchmark.core.registry import INPUT_KINDS, METHODS, OBJECTIVES
from graphprompt_bench.benchmark.core.settings import Settings
from graphprompt_bench.benchmark.planning.axes import listed_values
from graphprompt_bench.benchmark.planning.grid import CellRequest
from graphprompt_bench.benchmark.planning.request import Request

Owner = tuple[str, type[TypedOptions]]  # a method's name, `training` or `data`, and the options that it takes
_WHERE_IT_APPLIES = {
    **dict.fromkeys(TABLE_OPTIONS, "your own files, and not to named sets"),
    "smiles_column": "your own tables of molecules",
    "split": "data that can be split that way; only molecules have scaffolds",
    "split_seed": "random splits and to --shots",
    "shot_rule": "--shots",
    "redraw_shots": "--shots",
    "ego_hops": "the nodes of one large graph",
    "feature_width": "graphs with plain node features",
    "transform": "graphs and molecules",
}


class Assignments:
    """A command may mix methods and kinds of input, so a value need only apply to one of its runs."""

    def __init__(self, request: Request, cells: list[CellRequest]) -> None:
        self._given = request.assignments
        self._of_suite = parse_assignments(request.layout.set) if request.layout else {}
        self._applied: set[str] = set()
        shared: list[Owner] = [(TRAINING, INPUT_KINDS[name].settings_type) for name in INPUT_KINDS.names()]
        shared.append((DATA, DataOptions))
        methods: dict[str, type[TypedOptions]] = {cell.method: METHODS[cell.method].Options for cell in cells}
        self._takers = {key: _takers(key, [*shared, *methods.items()]) for key in self._given}
        listed = {key: _listed(key, value, self._takers[key]) for key, value in self._given.items()}
        self._lists = {key: values for key, values in listed.items() if len(values) > 1}
        self._values = self._given | {key: values[0] for key, values in listed.items() if len(values) == 1}
        self.data = _taken_by(DATA, DataOptions, self._values)
        # A bad value is refused before any data is read.
        for point in _points(self._lists):
            _check_values(self._values | point, [*shared, *methods.items()])
        for cell in cells:
            for key in cell.column_values:
                _takers(key, shared)
            _check_values(cell.column_values, shared)

    @property
    def axes(self) -> set[str]:
        """The keys that have several values, each after its owner."""
        axes = {key for key in self._lists if key.startswith(FOR_PRETRAINING)}
        for key in self._lists:
            owners = (owner if owner in (TRAINING, DATA) else METHOD for owner, _ in self._takers[key])
            axes |= {f"{owner}.{key.rpartition('.')[2]}" for owner in owners}
        return axes

    def along_axes(self, cell: CellRequest) -> list[CellRequest]:
        """A cell for each combination of the listed values that could change its runs."""
        own = {key: values for key, values in self._lists.items() if self._concerns(key, cell)}
        return [replace(cell, axis_values=point) for point in _points(own)]

    def data_options(self, cell: CellRequest) -> dict[str, Any]:
        return _taken_by(DATA, DataOptions, self._values_for(cell))

    def pretraining(self, cell: CellRequest) -> dict[str, Any]:
        return {
            key.removeprefix(FOR_PRETRAINING): value
            for key, value in sorted(self._values_for(cell).items())
            if key.startswith(FOR_PRETRAINING)
        }

    def settings(self, cell: CellRequest, settings_type: type[Settings]) -> dict[str, Any]:
        taken = _taken_by(TRAINING, settings_type, self._values_for(cell))
        self.note_applied(TRAINING, taken)
        return taken

    def method_options(self, cell: CellRequest, settings: dict[str, Any]) -> dict[str, Any]:
        options_type = METHODS[cell.method].Options
        values = self._values_for(cell)
        taken = _taken_by(cell.method, options_type, values)
        for key in taken.keys() & settings.keys() & values.keys():
            if f"{cell.method}.{key}" not in values and f"{TRAINING}.{key}" not in values:
                raise BenchmarkError(
                    f"{key} is both a setting and an option of {cell.method}. "
                    f"Say which, as {TRAINING}.{key} or {cell.method}.{key}."
                )
        self.note_applied(cell.method, taken)
        return taken | distribute(cell.row_values, {cell.method: options_type})[cell.method]

    def note_applied(self, owner: str, keys: Iterable[str]) -> None:
        self._applied.update(name for key in keys for name in (key, f"{owner}.{key}"))

    def note_pretrained(self) -> None:
        self._applied.update(key for key in self._given if key.startswith(FOR_PRETRAINING))

    def check_all_applied(self) -> None:
        """A suite's own values may be for cells that the command has left out."""
        for key, value in self._given.items():
            if key not in self._applied and value is not None and self._of_suite.get(key) != value:
                typed = describe({key: self._values[key]})
                raise BenchmarkError(f"{typed} would change nothing here. It applies to {_scope(key)}.")

    def _values_for(self, cell: CellRequest) -> dict[str, Any]:
        single = {key: value for key, value in self._values.items() if key not in self._lists}
        return single | cell.axis_values | cell.column_values

    def _concerns(self, key: str, cell: CellRequest) -> bool:
        """Not if its row or its column has a value of its own."""
        learner = METHODS[cell.method]
        if key.startswith(FOR_PRETRAINING):
            return learner.needs_backbone and key not in cell.column_values
        field = key.rpartition(".")[2]
        is_open = {
            DATA: f"{DATA}.{field}" not in cell.column_values,
            TRAINING: f"{TRAINING}.{field}" not in cell.column_values and issubclass(learner, Method),
            cell.method: field not in cell.row_values,
        }
        return any(is_open.get(owner) for owner, _ in self._takers[key])


def first_data_options(request: Request) -> dict[str, Any]:
    """With the first of each list of values, for a look at the data before the cells are known."""
    taken = _taken_by(DATA, DataOptions, request.assignments)
    return {key: listed_values(key, value, [DataOptions])[0] for key, value in taken.items()}


def _listed(key: str, value: Any, takers: list[Owner]) -> list[Any]:
    if key.startswith(FOR_PRETRAINING):
        return listed_values(key, value, (OBJECTIVES[name].Options for name in OBJECTIVES.names()))
    return listed_values(key, value, (options_type for _, options_type in takers))


def _points(lists: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _taken_by(owner: str, options_type: type[TypedOptions], values: dict[str, Any]) -> dict[str, Any]:
    """`owner.key` wins over a bare key. A setting that is null is left to the protocol."""
    taken = {}
    for field in options_type.model_fields:
        for key in (field, f"{owner}.{field}"):
            if key in values and not (owner == TRAINING and values[key] is None):
                taken[field] = values[key]
    return taken


def _check_values(values: dict[str, Any], owners: list[Owner]) -> None:
    for owner, options_type in owners:
        options_type.parse(_taken_by(owner, options_type, values))


def _takers(key: str, owners: list[Owner]) -> list[Owner]:
    """Refuses a key that nobody takes. Pre-training checks its own keys."""
    known = defaultdict(list)
    for owner, options_type in owners:
        for field in options_type.model_fields:
            known[f"{owner}.{field}" if "." in key else field].append((owner, options_type))
    if key not in known and not key.startswith(FOR_PRETRAINING):
        raise unknown_name("option", key, known)
    return known[key]


def _scope(key: str) -> str:
    if key.startswith(FOR_PRETRAINING):
        return "weights that are pre-trained here, as by --weights pretrain:OBJECTIVE"
    field = key.rpartition(".")[2]
    kinds = [name for name in INPUT_KINDS.names() if field in INPUT_KINDS[name].settings_type.model_fields]
    return _WHERE_IT_APPLIES.get(field) or (
        f"prompts on {', '.join(kinds)} inputs" if kinds else "other runs"
    )
