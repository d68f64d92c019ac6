"""Typed options, as set by `--set key=value` or YAML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name


class LogRange(NamedTuple):
    """Positive numbers to search among, on a logarithmic scale."""

    low: float
    high: float


class TypedOptions(BaseModel):
    """Fields with types and defaults. A field's docstring is its help text."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Converts text to each field's type, and names the first value that does not fit."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown_name("option", str(key), cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            # Past the field's name, pydantic may add the names of the types it tried.
            place = ".".join(
                str(step) for step in problem["loc"] if "[" not in str(step) and step not in ("str", "int")
            )
            subject = place if isinstance(problem["input"], dict) else f"{place}={problem['input']}"
            raise BenchmarkError(f"Invalid {subject}: {problem['msg']}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise BenchmarkError(f"Cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise BenchmarkError(f"{path} must hold `key: value` lines.")
    return content or {}
