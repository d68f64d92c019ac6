"""From what a user typed after `--dataset` to a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard, cast

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset, Modality, Task, Unlabelled
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.plugin_identity import is_built_in
from graphprompt_bench.benchmark.core.registry import DATASETS
from graphprompt_bench.datasets.contents import Contents, contents_of, graph_contents
from graphprompt_bench.datasets.graphs.assembly import GraphSource
from graphprompt_bench.datasets.graphs.pyg import pyg_source
from graphprompt_bench.datasets.graphs.tu import load_tu
from graphprompt_bench.datasets.molecules.objects import read_objects

_TU_PREFIX = "tu:"


@dataclass(frozen=True)
class _Objects:
    """The loader that is registered for a user's PyG objects."""

    graphs: GraphSource

    def __call__(self, request: DataRequest) -> Dataset:
        return self.graphs.load(request.options)


def is_registered(source: object) -> TypeGuard[str]:
    """A registered name wins over a folder of that name, which `./name` reaches."""
    return isinstance(source, str) and (source in DATASETS or source.lower().startswith(_TU_PREFIX))


def is_object(source: object) -> bool:
    """Whether the name stands for PyG objects that were passed from Python."""
    return is_registered(source) and source in DATASETS and isinstance(DATASETS[source], _Objects)


def is_built_in_set(source: object) -> bool:
    """Whether it is one of our own, and not a user's file, object or plug-in."""
    if not is_named_set(source):
        return False
    return source not in DATASETS or is_built_in(getattr(DATASETS[source], "func", DATASETS[source]))


def load_dataset(source: str | Path, request: DataRequest) -> Dataset:
    if not is_registered(source):
        return _contents(source).load(request.options)
    if source in DATASETS:
        return DATASETS[source](request)
    return load_tu(source[len(_TU_PREFIX) :], request)


def read_unlabelled(source: Any, modality: Modality, options: DataOptions) -> Unlabelled:
    """Every sample at a path or in PyG objects, for a model that reads this modality."""
    if modality == "molecule" and not isinstance(source, str | Path | Mapping):
        return read_objects(source)
    return _contents_for(source, modality).read_unlabelled(options)


def read_labelled(source: Any, modality: Modality, options: DataOptions, task: Task) -> Dataset:
    """Every labelled sample in the test split, with classes and targets numbered as in a saved run's task."""
    return _contents_for(source, modality).read_labelled(options, task)


def is_named_set(source: object) -> TypeGuard[str]:
    """Whether only `load_dataset` reads it, unlike a path or PyG objects."""
    return is_registered(source) and not is_object(source)


def _contents(source: Any) -> Contents:
    if is_named_set(source):
        raise BenchmarkError(f"{source} is a named dataset. To read a folder of that name, write ./{source}.")
    if is_registered(source):
        return graph_contents(cast(_Objects, DATASETS[source]).graphs)
    if isinstance(source, str | Path):
        return contents_of(_existing(source))
    named = _by_name(source)
    if len(named) != 1:
        raise BenchmarkError(f"Give one dataset at a time, and not {len(named)}.")
    [(name, data)] = named.items()
    return graph_contents(pyg_source(data, name))


def _contents_for(source: Any, modality: Modality) -> Contents:
    if modality == "protein":
        raise BenchmarkError(
            "Protein networks have no file format of their own. Name a dataset, such as ppi."
        )
    contents = _contents(source)
    if contents.modality != modality:
        subject = source if isinstance(source, str | Path) else "The PyG data"
        raise BenchmarkError(
            f"{subject} holds no {modality}s, which this backbone reads, but {contents.modality}s."
        )
    return contents


def load_for_pretraining(source: Any, request: DataRequest, labelled: bool) -> Dataset:
    """A file or PyG objects without a split of their own have all their samples in the training split."""
    if labelled or is_registered(source):
        return load_dataset(source, request)
    return _contents(source).load_without_labels(request.options)


def register_objects(given: Any) -> Any:
    """Registers any PyG objects, and puts their names in their place."""
    if given is None or isinstance(given, str | Path):
        return given
    if isinstance(given, list | tuple) and not any(hasattr(item, "edge_index") for item in given):
        return given
    named = _by_name(given)
    DATASETS.names()  # built-ins first, so that their names cannot be taken
    for name, data in named.items():
        DATASETS.register(name)(_Objects(pyg_source(data, name)))
    return list(named)


def _by_name(objects: Any) -> Mapping[str, Any]:
    return objects if isinstance(objects, Mapping) else {f"pyg_{getattr(objects, 'name', 'data')}": objects}


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if path.exists():
        return path
    if path.suffix or path.name != str(source):
        raise BenchmarkError(f"No file or folder at {path}.")
    raise unknown_name("dataset", str(source), DATASETS.names())
