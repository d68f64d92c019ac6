"""What a user asks to be run, from the command line, from YAML or from Python."""

from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.overrides import parse_assignments
from graphprompt_bench.benchmark.reporting.leaderboard import DEFAULT_OUT


class Request(TypedOptions):
    """The command line's options. `set` and `epochs` arrive merged, as `overrides`."""

    method: list[str] = Field(min_length=1)
    backbone: list[str] = Field(min_length=1)
    dataset: list[str | Path] = Field(default_factory=list)
    weights: str | Path | None = None
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    protocol: Literal["standard"] = "standard"
    shots: PositiveInt | None = None
    overrides: dict[str, Any] = Field(default_factory=dict)
    plugin: list[Path] = Field(default_factory=list)
    data_root: Path | None = None
    device: str = "auto"
    out: Path = DEFAULT_OUT
    offline: bool = False

    @field_validator("method", "backbone", "dataset", "seeds", "plugin", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> list[Any]:
        return list(value) if isinstance(value, list | tuple | range) else [value]

    @field_validator("dataset", "seeds")
    @classmethod
    def _distinct(cls, values: list[Any]) -> list[Any]:
        return list(dict.fromkeys(values))

    @field_validator("method", "backbone")
    @classmethod
    def _distinct_names(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(map(canonical, names)))

    @classmethod
    def merge(cls, config: str | Path | None, given: dict[str, Any]) -> Self:
        """What was given wins over the YAML file, in which any other key counts as being under `set`."""
        values: dict[str, Any] = {}
        overrides: dict[str, Any] = {}
        for source in (_read_yaml(Path(config)) if config else {}, given):
            stated = {canonical(str(key)): value for key, value in source.items() if value is not None}
            overrides |= parse_assignments(stated.pop("set", None))
            overrides |= parse_assignments(
                {key: stated[key] for key in stated if key not in cls.model_fields}
            )
            values |= {key: stated[key] for key in stated if key in cls.model_fields}
        for needed in ("method", "backbone"):
            if needed not in values:
                raise BenchmarkError(f"Name a {needed} with --{needed}. The `list` command shows them all.")
        return cls.parse(values | {"overrides": overrides})


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise BenchmarkError(f"Cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise BenchmarkError(f"{path} must hold `key: value` lines.")
    return content or {}
