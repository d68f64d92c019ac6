"""The table cells that a request asks for, before anything is loaded."""

from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from graphprompt_bench.benchmark.core.axes import SHOTS, WEIGHTS, describe_value, shot_counts
from graphprompt_bench.benchmark.core.baselines import ALL_BASELINES
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import DISABLED, METHODS, canonical
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.suites.schema import Column, Row, Suite


@dataclass(frozen=True)
class CellRequest:
    """One method on one backbone and dataset. With no dataset, it is the quick run."""

    method: str
    backbone: str | None  # an estimator that needs none may go without
    dataset: str | Path | None
    seeds: list[int]
    weights: str | Path | None = None
    shots: int | None = None
    varied: tuple[str, ...] = ()  # `weights` and `shots`, if other cells have other values for them
    axis_values: dict[str, Any] = field(default_factory=dict)  # one of each list of values in `--set`
    row_values: dict[str, Any] = field(default_factory=dict)  # a suite row's options, which win over `--set`
    column_values: dict[str, Any] = field(default_factory=dict)  # likewise a column's, after their owners
    is_optional: bool = False  # it comes from `--method baselines`, and is left out unless it fits

    def __str__(self) -> str:
        subject = f"{self.method} on {self.backbone}" if METHODS[self.method].needs_backbone else self.method
        varied = [describe_value(axis, getattr(self, axis)) for axis in self.varied]
        words = [subject, str(self.dataset or "the quick run"), *varied, describe(self.axis_values)]
        return ", ".join(filter(None, words))


def grid_cells(request: Request) -> list[CellRequest]:
    advice = "or a --suite. The `list` command shows them all."
    if not request.methods:
        raise BenchmarkError(f"Name a method with --method, {advice}")
    if not (request.backbones or request.datasets or request.named_methods):
        raise BenchmarkError(f"Name a dataset with --dataset, {advice}")
    for name in request.named_methods:
        if name not in METHODS and name not in DISABLED:
            raise unknown_name("method", name, [*METHODS.names(), ALL_BASELINES])
    needs_backbone = any(METHODS[method].needs_backbone for method in request.named_methods)
    if not request.backbones and (needs_backbone or not request.datasets):
        raise BenchmarkError(f"Name a backbone with --backbone, {advice}")
    if request.models and not request.datasets:
        raise BenchmarkError("Name a dataset for the model. The quick run needs a backbone's name.")
    backbones: list[str | None] = [*request.backbones] or [None]
    sources: list[str | Path | None] = [*request.datasets] or [None]

    def is_wanted(method: str, backbone: str | None) -> bool:
        if METHODS[method].needs_backbone:
            return backbone is not None
        # An estimator runs once on a dataset. In a quick run, each backbone brings its own.
        return backbone == backbones[0] or not request.datasets

    cells = [
        CellRequest(
            method, backbone, source, request.seed_list, is_optional=method in request.optional_methods
        )
        for backbone in backbones
        for source in sources
        for method in request.methods
        if is_wanted(method, backbone)
    ]
    return [own for cell in cells for own in _for_each(cell, [*request.weight_list], request.shot_list)]


def suite_cells(suite: Suite, request: Request) -> list[CellRequest]:
    places = product(suite.columns.values(), suite.rows)
    return [cell for column, row in places for cell in _cells_at(suite, row, column, request)]


def suite_cell(suite: Suite, row: Row, column: Column, request: Request) -> CellRequest:
    """The first, where there are several weights or shots."""
    return _cells_at(suite, row, column, request)[0]


def _cells_at(suite: Suite, row: Row, column: Column, request: Request) -> list[CellRequest]:
    """A row's own weights and shots win over the request's, and those over the column's and the suite's."""
    method = canonical(row.method)
    is_suggested = suite.recommend and method not in request.named_methods
    cell = CellRequest(
        method=method,
        backbone=suite.backbone_of(row, column),
        dataset=column.dataset,
        seeds=request.seed_list,
        row_values=row.values,
        column_values=column.values,
        is_optional=is_suggested or method in request.optional_methods,
    )
    requested_weights: list[str | Path | None] = [] if row.weights else [*request.weight_list]
    shots = shot_counts(row.shots) or request.shot_list or suite.shots_of(column)
    return _for_each(cell, requested_weights or [suite.weights_of(column, row)], shots)


def _for_each(
    cell: CellRequest, weights: list[str | Path | None], shots: list[int | None]
) -> list[CellRequest]:
    if not METHODS[cell.method].needs_backbone:
        weights = []
    varied = tuple(axis for axis, values in ((WEIGHTS, weights), (SHOTS, shots)) if len(values) > 1)
    return [
        replace(cell, weights=reference, shots=count, varied=varied)
        for reference, count in product(weights or [None], shots or [None])
    ]


def in_shard(cells: list[CellRequest], request: Request) -> list[CellRequest]:
    """Assigns runs to shards round-robin, ignoring which are finished, so that every shard agrees.

    Shard N is shard 0, so they may be counted from 0 or from 1.
    """
    if request.shard is None:
        return cells
    index, count = map(int, request.shard.split("/"))
    # Seeds that share their trials, or a stacked pass, stay together.
    seeds_stay_together = request.tune or "accelerate" in request.assignments
    kept = []
    for number, cell in enumerate(cells):
        first_turn = number * len(cell.seeds)
        turns = [number if seeds_stay_together else first_turn + place for place in range(len(cell.seeds))]
        seeds = [seed for seed, turn in zip(cell.seeds, turns, strict=True) if turn % count == index % count]
        kept.append(replace(cell, seeds=seeds))
    return kept
