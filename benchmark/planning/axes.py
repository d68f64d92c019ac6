"""Tells values to compare, as in `rank=4,8`, from one value with commas, as in `targets=qkv,proj`."""

from collections.abc import Iterable
from typing import Any

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.options import TypedOptions


def listed_values(key: str, value: Any, takers: Iterable[type[TypedOptions]]) -> list[Any]:
    """The distinct values that `value` stands for: just itself, if an owner of the key takes it whole."""
    if isinstance(value, list | tuple | range):
        items = list(value)
    elif isinstance(value, str) and "," in value:
        texts = [text.strip() for text in value.split(",")]
        items = [None if text == "null" else text for text in texts]
    else:
        return [value]
    field = key.rpartition(".")[2]
    if any(_accepts(options_type, field, value) for options_type in takers):
        return [value]
    if not items:
        raise BenchmarkError(f"Invalid {key}=[]: give it a value.")
    return [item for place, item in enumerate(items) if item not in items[:place]]


def _accepts(options_type: type[TypedOptions], field: str, value: Any) -> bool:
    try:
        options_type.parse({field: value})
    except BenchmarkError:
        return False
    return True
