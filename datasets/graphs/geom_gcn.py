"""The WebKB and Wikipedia graphs of Geom-GCN (Pei et al., 2020), each with ten splits."""

import io
from dataclasses import replace
from functools import partial
from posixpath import basename, dirname

import numpy as np

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.registry import register_dataset
from graphprompt_bench.datasets.graphs.assembly import as_dataset
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.parsed import Parsed, cached, numbered_classes, parts_of_masks

_REPOSITORY = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn"
BASE_URLS = {
    **dict.fromkeys(["wisconsin", "cornell", "texas"], f"{_REPOSITORY}/master"),
    **dict.fromkeys(["chameleon", "squirrel"], f"{_REPOSITORY}/f1fc0d14b3b019c562737240d06ec83b07d16a8f"),
}
SPLITS = 10


def load_geom_gcn(name: str, request: DataRequest) -> Dataset:
    number = request.options.split_seed % SPLITS
    with reading(f"{name} under {request.root}"):
        nodes = _read(name, f"new_data/{name}/out1_node_feature_label.txt", request)
        edges = _read(name, f"new_data/{name}/out1_graph_edges.txt", request)
        masks = _read(name, f"splits/{name}_split_0.6_0.2_{number}.npz", request)
        parsed = cached([nodes, edges], "geom-gcn", lambda: _parse(nodes, edges))
        with np.load(io.BytesIO(masks), allow_pickle=False) as arrays:
            parts = parts_of_masks(dict(arrays), len(parsed.x))
    return as_dataset(name, replace(parsed, parts=parts), request.options, f"geom-gcn {number}")


def _read(name: str, file: str, request: DataRequest) -> bytes:
    """A file by its path in Geom-GCN's repository."""
    home, archive = request.root / "geom-gcn", request.root / "geom-gcn.zip"
    pyg_folders = request.root / name / "raw", request.root / name / "geom_gcn" / "raw"
    for path in home / file, *(folder / basename(file) for folder in pyg_folders):
        if path.is_file():
            return path.read_bytes()
    if archive.is_file():
        files = Files.within(archive)
        for member in files.names:
            if f"/{member}".endswith(f"/{file}"):
                return files.read(member)
    return Remote(f"{BASE_URLS[name]}/{file}").fetch(home / dirname(file), request.offline).read_bytes()


def _parse(nodes: bytes, edges: bytes) -> Parsed:
    """A node's line reads `id<tab>feature,feature,...<tab>class`."""
    rows = np.loadtxt(io.BytesIO(nodes.replace(b"\t", b",")), np.float32, delimiter=",", skiprows=1, ndmin=2)
    pairs = np.loadtxt(io.BytesIO(edges), np.int64, skiprows=1, ndmin=2)
    return Parsed.of(rows[:, 1:-1], pairs, "bag of words", **numbered_classes(rows[:, -1]))


for _name in BASE_URLS:
    register_dataset(_name)(partial(load_geom_gcn, _name))
