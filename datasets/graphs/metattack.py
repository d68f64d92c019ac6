"""Citation graphs that Metattack (Zügner and Günnemann, 2019) has poisoned, as Pro-GNN released them."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name
from graphprompt_bench.benchmark.core.registry import DATASETS
from graphprompt_bench.datasets.fetching import find_or_fetch
from graphprompt_bench.datasets.graphs.arrays import marks_of_masks, mask_of
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.matrices import read_npz
from graphprompt_bench.datasets.graphs.named import named_dataset
from graphprompt_bench.datasets.graphs.parsed import Parsed
from graphprompt_bench.datasets.images.sources import Folder

_GITHUB = "https://raw.githubusercontent.com"
CLEAN_URL = f"{_GITHUB}/danielzuegner/gnn-meta-attack/982d900d05f19f0bd061b8d4988310bd7baa5f91/data"
PRO_GNN_URL = f"{_GITHUB}/ChandlerBang/Pro-GNN/90e11956bf8145dc2ff441fc9923bc95b535f289"
# Each name's graph, and the edges that the attacker has flipped, as a percentage of the clean graph's.
NAMED = {
    f"{graph}_{percent}": (graph, percent)
    for graph in ("cora", "citeseer", "cora_ml")
    for percent in (0, 5, 10, 15, 20, 25)
}
GIT_BLOBS = {
    "cora.npz": "854890be055c1c90d3ba4fec5c6273a5f9da6e9d",
    "cora_prognn_splits.json": "321f283290be8a3ecbf75ccdf1d10e1e69cf8b47",
    "cora_meta_adj_0.05.npz": "d74150808e11798a7191e4f1e0f66da276bbabe7",
    "cora_meta_adj_0.1.npz": "d96b0eaf94df826bb073c3addcba0e30aa725ddf",
    "cora_meta_adj_0.15.npz": "128bdc0b57396c3c9b7a98eb0e894e34deec1fee",
    "cora_meta_adj_0.2.npz": "22d6c40c6eb291bcc47fa293f2ecf8676eee0eb7",
    "cora_meta_adj_0.25.npz": "2fdb1a10be3d029303ed49fa55332e544b6d5447",
    "citeseer.npz": "c15e551e8afc96ec2f856d0d0bdc68b95ee0c27d",
    "citeseer_prognn_splits.json": "0b737e944ee45fb0a0fb73995b065c7de14e21cc",
    "citeseer_meta_adj_0.05.npz": "4728f0c9e30d9f1751433efde9319b49d35a0aaa",
    "citeseer_meta_adj_0.1.npz": "b39087b7915bc21e8624a547b2ce7ad1a1af0f0e",
    "citeseer_meta_adj_0.15.npz": "d9017d31ff1c922ed28243f110e2d4b65cf9543b",
    "citeseer_meta_adj_0.2.npz": "6eb6656239e03128558623a7e99196d131c5a418",
    "citeseer_meta_adj_0.25.npz": "a5f928341c412a4aca64ceab8faa53aa3e254704",
    "cora_ml.npz": "0fb26926546a6b51cb784b44dc8f89b1a0b04891",
    "cora_ml_prognn_splits.json": "194bef3a965b2066b3adc640aa0ce3475592f78e",
    "cora_ml_meta_adj_0.05.npz": "a67b92ba492242b8693373994229dbfac31611cf",
    "cora_ml_meta_adj_0.1.npz": "e21397e9e1f09c01de12eb35e8fabcfa5f3fd948",
    "cora_ml_meta_adj_0.15.npz": "2715a1fe0941d1a51d85cbd30883d78fee659d59",
    "cora_ml_meta_adj_0.2.npz": "fd79c2488e3f355cd2861f63e1a199084ee9fbee",
    "cora_ml_meta_adj_0.25.npz": "dbed06a697282c5ec6ebc89fc09e94adfcf816fa",
}


def load_poisoned(graph: str, percent: int, request: DataRequest) -> Dataset:
    name = f"{graph}_metattack_{percent}"
    if request.options.level == "link":
        raise BenchmarkError(f"{name} is poisoned against its nodes' classes, and has no link task.")
    with reading(f"{name} under {request.root}"):
        clean = _read_graph(_locate(CLEAN_URL, f"{graph}.npz", request))
        if clean.labels is None:
            raise ValueError(f"{graph}.npz has no labels")
        nodes, edges = _largest_component(clean)
        if percent:
            path = _locate(f"{PRO_GNN_URL}/meta", f"{graph}_meta_adj_{percent / 100}.npz", request)
            poisoned = _read_graph(path)
            if len(poisoned.x) != len(nodes):
                raise ValueError(f"{path.name} has {len(poisoned.x):,} nodes, and the graph {len(nodes):,}")
            edges = poisoned.edges
        split_file = _locate(f"{PRO_GNN_URL}/splits", f"{graph}_prognn_splits.json", request)
        parsed = Parsed.of(
            clean.x[nodes],
            edges,
            "bag of words",
            labels=clean.labels[nodes],
            names=clean.names,
            marks=_read_split(split_file, len(nodes)),
        )
    return named_dataset(name, parsed, request.options, "pro-gnn")


def _locate(base_url: str, filename: str, request: DataRequest) -> Path:
    home = request.root / "metattack"
    remote = Remote(f"{base_url}/{filename}", f"git-blob:{GIT_BLOBS[filename]}")
    return find_or_fetch([home / filename], remote, home, request.offline)


def _read_graph(path: Path) -> Parsed:
    return read_npz(Files(Folder(path.parent), [path.name]), DataOptions(), labelled=True)


def _largest_component(graph: Parsed) -> tuple[np.ndarray, np.ndarray]:
    """Its nodes in their order, and its edges by the nodes' new numbers, which all the other files use."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    adjacency = coo_array((np.ones(len(graph.edges)), graph.edges.T), shape=(len(graph.x), len(graph.x)))
    _, components = connected_components(adjacency, directed=False)
    kept = components == np.bincount(components).argmax()
    new_numbers = kept.cumsum() - 1
    return np.flatnonzero(kept), new_numbers[graph.edges[kept[graph.edges[:, 0]]]]


def _read_split(path: Path, node_count: int) -> np.ndarray:
    with reading(path):
        listed = json.loads(path.read_bytes())
        masks = {
            f"{split}_mask": mask_of(np.array(listed[f"idx_{split}"]), node_count)
            for split in ("train", "val", "test")
        }
        return marks_of_masks(masks, node_count)


def _loader(name: str) -> Callable[[DataRequest], Dataset]:
    if name not in NAMED:
        raise unknown_name("poisoned graph", name, NAMED)
    return partial(load_poisoned, *NAMED[name])


DATASETS.register_family("metattack", _loader)
