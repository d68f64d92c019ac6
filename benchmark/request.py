"""What a user asks to be run, from the command line, from YAML or from Python."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from graphprompt_bench.benchmark.core.data import DataOptions
from graphprompt_bench.benchmark.core.options import TypedOptions, read_yaml
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.core.storage import DEFAULT_OUT
from graphprompt_bench.benchmark.overrides import parse_assignments
from graphprompt_bench.benchmark.suites import Suite


class Request(TypedOptions):
    """The command line's options. `set` and `epochs` arrive merged, as `overrides`."""

    method: list[str] = Field(default_factory=list)
    backbone: list[str] = Field(default_factory=list)
    dataset: list[str | Path] = Field(default_factory=list)
    suite: Suite | None = None
    weights: str | Path | None = None
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    protocol: Literal["standard", "paper"] = "standard"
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
        """What was given wins over the YAML file, and that over the suite. Other keys go under `set`."""
        sources = [_stated(read_yaml(Path(config)) if config else {}), _stated(given)]
        values: dict[str, Any] = {}
        overrides: dict[str, Any] = {}
        if reference := sources[1].pop("suite", sources[0].pop("suite", None)):
            suite = values["suite"] = Suite.load(reference)
            sources.insert(0, _stated(suite.model_dump(include={"protocol", "shots", "seeds", "set"})))
        for stated in sources:
            overrides |= parse_assignments(stated.pop("set", None))
            overrides |= parse_assignments(
                {key: stated[key] for key in stated if key not in cls.model_fields}
            )
            values |= {key: stated[key] for key in stated if key in cls.model_fields}
        return cls.parse(values | {"overrides": overrides})

    def typed_arguments(self, dataset: str | Path | None, weights: str | Path | None) -> dict[str, Any]:
        """What repeating a run needs that its configuration does not hold: where its inputs were."""
        data = {key: value for key, value in self.overrides.items() if key in DataOptions.model_fields}
        places = {"dataset": dataset and str(dataset), "weights": weights and str(weights)}
        return {**places, "plugin": [*map(str, self.plugin)], "data_options": data}


def _stated(source: dict[str, Any]) -> dict[str, Any]:
    return {canonical(str(key)): value for key, value in source.items() if value is not None}
