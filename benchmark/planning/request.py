"""What a user asks to be run. The command line, `--config` files and `run()` all take these options.

It imports nothing heavy, so that `--help` is instant.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from graphprompt_bench.benchmark.core.axes import shot_counts
from graphprompt_bench.benchmark.core.baselines import ALL_BASELINES, BASELINES
from graphprompt_bench.benchmark.core.callbacks import Callback
from graphprompt_bench.benchmark.core.errors import BenchmarkError

if TYPE_CHECKING:
    from graphprompt_bench.benchmark.suites.schema import Suite

DEFAULT_OUT = "results/local"
MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
SWITCH: dict[str, Any] = {"action": "store_true"}
Shots = int | Literal["all"]


def option(help: str, default: Any = None, **flag: Any) -> Any:
    """A field that is also a command-line flag, with these arguments for `argparse`."""
    return field(default=default, metadata={"flag": {"help": help, **flag}})


@dataclass(frozen=True)
class Request:
    method: str | Sequence[str] | None = option(
        "vgp, gpf, linear, ..., or `baselines` for those that fit the data", metavar="NAME", **MANY
    )
    backbone: Any = option("vig_m, vit_b, gin, timm:NAME, ...", metavar="NAME", **MANY)
    dataset: Any = option(
        "names, or files or folders of molecules, images or graphs (default: a quick run)",
        metavar="NAME|PATH",
        **MANY,
    )
    _: KW_ONLY
    suite: str | Path | Mapping[str, Any] | None = option(
        "a table to run; other options narrow or override it", metavar="NAME|FILE"
    )
    weights: str | Path | Sequence[str | Path] | None = option(
        "the backbone's weights: a tag, a file, `random`, or pretrain:OBJECTIVE[@DATASET]", metavar="TAG|PATH"
    )
    seeds: int | Sequence[int] | None = option("training seeds (default: 0)", metavar="N", type=int, **MANY)
    protocol: Literal["standard", "paper"] = option(
        "standard (the default), or paper: each source's own recipe", "standard"
    )
    shots: Shots | Sequence[Shots] | None = option(
        "train and validate on K samples a class, or on `all`", metavar="K"
    )
    epochs: int | Sequence[int] | None = option("passes over the training data", metavar="N", type=int)
    set: Mapping[str, Any] | Sequence[str] | str | None = option(
        "settings and options; `METHOD.KEY=VALUE` sets one method's, and `KEY=A,B` compares values",
        metavar="KEY=VALUE",
        **MANY,
    )
    tune: int | None = option("first give each method N trials on validation data", metavar="N", type=int)
    config: str | Path | None = option("any of these options, from a file", metavar="FILE.yaml")
    plugin: str | Path | Sequence[str | Path] | None = option(
        "files that register methods, backbones or datasets", metavar="FILE.py", **MANY
    )
    out: str | Path = option(
        f"the folder of records, prompts and leaderboards (default: {DEFAULT_OUT})",
        DEFAULT_OUT,
        metavar="DIR",
    )
    overwrite: bool = option("replace files that graphprompt-bench did not write", False, **SWITCH)
    dry_run: bool = option(
        "show how the data was understood, the runs, and the time they need", False, **SWITCH
    )
    debug: bool = option("stop at the first error, with its traceback", False, **SWITCH)
    tensorboard: str | Path | None = option("also log each epoch for TensorBoard", metavar="DIR")
    data_root: str | Path | None = option("where named datasets are found and downloaded", metavar="DIR")
    device: str = option("cpu, cuda, cuda:1, mps, ... (default: the best one that works)", "auto")
    offline: bool = option("never download data or weights", False, **SWITCH)
    workers: int | None = option("do N runs at a time, on Ray if it is installed", metavar="N", type=int)
    ray_address: str | None = option("join a Ray cluster; `auto` finds this machine's", metavar="HOST:PORT")
    gpus_per_run: float | None = option(
        "a run's share of a GPU on Ray, such as 0.25", metavar="F", type=float
    )
    cpus_per_run: int | None = option("a run's threads when several run at a time", metavar="N", type=int)
    shard: str | None = option("do only the I-th of N shares of the runs, as in a job array", metavar="I/N")
    # From Python only.
    callbacks: Sequence[Callback] = ()  # each is called after every epoch
    verbose: bool = False  # show messages and progress, as the command line does

    def __post_init__(self) -> None:
        counts = [(name, getattr(self, name)) for name in ("tune", "workers", "cpus_per_run")]
        counts += [("shots", count) for count in self.shot_list]
        for name, count in counts:
            if count is not None and count < 1:
                raise BenchmarkError(f"Invalid {name}={count}: it must be at least 1.")
        if not self.seed_list or min(self.seed_list) < 0:
            raise BenchmarkError(f"Invalid seeds={self.seeds}: give one or more, none of them negative.")
        if self.gpus_per_run is not None and not 0 < self.gpus_per_run <= 1:
            raise BenchmarkError(
                f"Invalid gpus_per_run={self.gpus_per_run}: it must be above 0 and at most 1."
            )
        found = re.fullmatch(r"(\d+)/([1-9]\d*)", self.shard or "0/1")
        if not found or int(found[1]) > int(found[2]):
            raise BenchmarkError(
                f"Invalid shard={self.shard}: it must read I/N, such as 3/8, with I at most N."
            )

    @cached_property
    def methods(self) -> list[str]:
        return [*self.named_methods, *self.optional_methods]

    @cached_property
    def named_methods(self) -> list[str]:
        return [name for name in _names(self.method) if name != ALL_BASELINES]

    @cached_property
    def optional_methods(self) -> list[str]:
        """Those that `baselines` adds. Each runs only where it fits."""
        is_asked = ALL_BASELINES in _names(self.method)
        return [name for name in BASELINES if is_asked and name not in self.named_methods]

    @cached_property
    def backbones(self) -> list[str]:
        given = [] if isinstance(self.backbone, Mapping) else _distinct(self.backbone)
        named = [one for one in given if not _is_model(one)]
        return [*_names(named), *self.models]

    @cached_property
    def models(self) -> dict[str, Any]:
        """The backbones that are passed as models, by the names that their runs have."""
        from graphprompt_bench.benchmark.core.registry import PASSED, canonical

        if isinstance(self.backbone, Mapping):
            pairs = list(self.backbone.items())
        else:
            pairs = [(_class_name(one), one) for one in _distinct(self.backbone) if _is_model(one)]
        models = {PASSED + canonical(str(name)): model for name, model in pairs}
        if len(models) < len(pairs) or not all(map(_is_model, models.values())):
            raise BenchmarkError('Give each model a name of its own: backbone={"first": a, "second": b}.')
        return models

    @cached_property
    def datasets(self) -> list[str | Path]:
        return _distinct(self.dataset)

    @cached_property
    def seed_list(self) -> list[int]:
        return _distinct(0 if self.seeds is None else self.seeds)

    @cached_property
    def shot_list(self) -> list[int | None]:
        """Empty if none was given. None stands for the whole training split."""
        return shot_counts(self.shots)

    @cached_property
    def weight_list(self) -> list[str | Path]:
        return _distinct(self.weights)

    @cached_property
    def plugins(self) -> list[str]:
        return [str(path) for path in _distinct(self.plugin)]

    @cached_property
    def folder(self) -> Path:
        return Path(self.out).expanduser()

    @cached_property
    def layout(self) -> Suite | None:
        from graphprompt_bench.benchmark.suites.schema import Suite

        return Suite.load(self.suite) if self.suite else None

    @cached_property
    def assignments(self) -> dict[str, Any]:
        """`set` and `epochs`, by key."""
        from graphprompt_bench.benchmark.core.overrides import parse_assignments

        return parse_assignments(self.set) | ({} if self.epochs is None else {"epochs": self.epochs})


# For each option that the command line has, its arguments for `argparse`.
FLAGS: dict[str, dict[str, Any]] = {own.name: own.metadata["flag"] for own in fields(Request) if own.metadata}


def _distinct(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(dict.fromkeys(value if isinstance(value, list | tuple | range) else [value]))


def _is_model(value: Any) -> bool:
    return hasattr(value, "named_modules")


def _class_name(model: Any) -> str:
    """That of the user's own class, inside whatever has wrapped it."""
    from graphprompt_bench.backbones.wrapped.wrapping import unwrapped

    return type(unwrapped(model)).__name__


def _names(value: Any) -> list[str]:
    from graphprompt_bench.benchmark.core.registry import canonical

    return _distinct([canonical(str(name)) for name in _distinct(value)])
