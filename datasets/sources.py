"""From what a user typed after `--dataset` to a dataset."""

from pathlib import Path
from typing import TypeGuard

from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Dataset, Modality, Unlabelled
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.registry import DATASETS
from graphprompt_bench.datasets.graphs.paths import graph_files, load_graphs, read_graphs
from graphprompt_bench.datasets.graphs.tu import load_tu
from graphprompt_bench.datasets.images.folders import load_folder, read_images
from graphprompt_bench.datasets.molecules.loading import load_table, read_molecules

_TU_PREFIX = "tu:"


def is_registered(source: str | Path | None) -> TypeGuard[str]:
    """A registered name wins over a folder of that name, which `./name` reaches."""
    return isinstance(source, str) and (source in DATASETS or source.lower().startswith(_TU_PREFIX))


def load_dataset(source: str | Path, request: DataRequest) -> Dataset:
    if is_registered(source):
        return (
            DATASETS[source](request) if source in DATASETS else load_tu(source[len(_TU_PREFIX) :], request)
        )
    path = _existing(source)
    if files := graph_files(path):
        return load_graphs(files, request.options)
    is_images = path.is_dir() or path.suffix.lower() == ".zip"
    return load_folder(path, request.options) if is_images else load_table(path, request.options)


def read_unlabelled(source: str | Path, modality: Modality, options: DataOptions) -> Unlabelled:
    if modality == "protein":
        raise BenchmarkError(
            "Protein networks have no file format of their own. Name a dataset, such as ppi."
        )
    path = _existing(source)
    if modality == "graph":
        return read_graphs(path, options)
    if modality == "molecule" and path.is_dir():
        raise BenchmarkError(f"{path} is a folder, and this backbone reads a table of molecules.")
    return read_images(path) if modality == "image" else read_molecules(path, options)


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if path.exists():
        return path
    if path.suffix or path.name != str(source):
        raise BenchmarkError(f"No file or folder at {path}.")
    raise unknown_name("dataset", str(source), DATASETS.names())
