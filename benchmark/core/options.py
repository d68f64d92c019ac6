"""Typed options, as set by `--set key=value` or YAML."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name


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
                raise unknown_name("option", key, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            subject = f"{problem['loc'][0]}={problem['input']}" if problem["loc"] else "options"
            raise BenchmarkError(f"Invalid {subject}: {problem['msg']}.") from None
