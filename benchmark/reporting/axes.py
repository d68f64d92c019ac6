"""Where a run stands on the axes of its table."""

from collections.abc import Iterable
from typing import Any

from graphprompt_bench.benchmark.core.axes import DATA, METHOD, SHOTS, TRAINING, WEIGHTS
from graphprompt_bench.benchmark.records.record import RunRecord

Point = dict[str, Any]  # a value on each of some axes


def axes_of(runs: Iterable[RunRecord]) -> set[str]:
    """Once a command has varied something, later runs in its folder join that axis."""
    return {axis for run in runs for axis in run.invocation.axes}


def point_of(run: RunRecord, axes: Iterable[str]) -> Point:
    """Without the axes that do not concern the run, as a setting does not concern an estimator."""
    spec = run.spec
    by_owner = {TRAINING: spec.protocol.settings, DATA: spec.data.options, METHOD: spec.method.options}
    others: Point = {SHOTS: spec.data.shots, **run.invocation.pretraining}
    if spec.weights:
        others[WEIGHTS] = spec.weights.name
    point = {}
    for axis in sorted(axes):
        owner, _, key = axis.partition(".")
        if key in by_owner.get(owner, ()):
            point[axis] = by_owner[owner][key]
        elif axis in others:
            point[axis] = others[axis]
    return point


def varied_axes(points: list[Point]) -> set[str]:
    """Those on which the points differ."""
    axes = {axis for point in points for axis in point}
    return {axis for axis in axes if len({repr(point[axis]) for point in points if axis in point}) > 1}


def as_number(value: Any) -> float | None:
    """Records keep a `pretrain.` value as it was typed."""
    if isinstance(value, bool):
        return None
    try:
        return float(value)
    except TypeError, ValueError:
        return None


def value_order(value: Any) -> tuple[bool, float, str]:
    """Numbers by size, then the rest by name, and None last, since for shots it means all labels."""
    number = as_number(value)
    return value is None, float("inf") if number is None else number, str(value)
