"""The names of axes: what a command gives several values, to compare them in one table and one curve.

An axis is `shots`, `weights`, or a key after its owner: `training.lr`, `data.split_seed`, `method.rank` or
`pretrain.epochs`.
"""

from typing import Any

from graphprompt_bench.benchmark.core.overrides import describe

SHOTS, WEIGHTS = "shots", "weights"
TRAINING, DATA, METHOD, PRETRAINING = "training", "data", "method", "pretrain"
ALL_SHOTS = "all"  # in place of a count: the whole training split


def axis_name(axis: str) -> str:
    """As a user would type it."""
    owner, _, key = axis.partition(".")
    return key if owner in (TRAINING, DATA, METHOD) else axis


def describe_value(axis: str, value: Any) -> str:
    if axis != SHOTS:
        return describe({axis_name(axis): value})
    if value is None:
        return "all labels"
    return "1 shot" if value == 1 else f"{value} shots"


def shot_counts(given: Any) -> list[int | None]:
    """From one count or several, where None stands for `all`."""
    if given is None:
        return []
    counts = given if isinstance(given, list | tuple | range) else [given]
    return list(dict.fromkeys(None if count == ALL_SHOTS else count for count in counts))
