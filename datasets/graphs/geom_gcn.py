"""The WebKB, Wikipedia and actor graphs of Geom-GCN (Pei et al., 2020), each with ten splits."""

import io
from dataclasses import replace
from functools import partial
from posixpath import basename, dirname

import numpy as np

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.registry import register_dataset
from graphprompt_bench.datasets.fetching import find_or_fetch
from graphprompt_bench.datasets.graphs.arrays import marks_of_masks, numbered_classes
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.named import named_dataset
from graphprompt_bench.datasets.graphs.parsed import Parsed, cached, check_size

_REPOSITORY = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn"
BASE_URLS = {
    **dict.fromkeys(
        ["wisconsin", "cornell", "texas"], f"{_REPOSITORY}/1124af17444d7fd09686504ec46caa3f39f4f632"
    ),
    **dict.fromkeys(
        ["chameleon", "squirrel", "actor"], f"{_REPOSITORY}/f1fc0d14b3b019c562737240d06ec83b07d16a8f"
    ),
}
SPLITS = 10
NODES_FILE, EDGES_FILE = "out1_node_feature_label.txt", "out1_graph_edges.txt"
# Of each set's file of nodes, and of its file of edges.
GIT_BLOBS = {
    "cornell": ("8944a0aa155bee13beab80942ed49ccdfb378599", "70ea992309dad666b0613f4b5c6ec3cf71bacd2a"),
    "texas": ("b24f9e51ebfc1e3a975fd8be5310684af08fea7d", "f47b4a0405222a66eaf8876444d1d2c45203fd7a"),
    "wisconsin": ("2026f5b940af57f558680f5c6f126053cb2cbd27", "42346ca61adf306e27434ba195219109fb043733"),
    "chameleon": ("38132ed8eeb881869f8b858c9f068834b34b7ad6", "343777e308ed367b47f061ae7b8b63a66320cd4b"),
    "squirrel": ("fd59ff82789101155ca1a05d402b4769ff51aaf7", "f2d1dfe117a94544ca416251680ee43ce9b966a4"),
    "actor": ("35e53e3159154985ea335e133cd44475868f2f5c", "e92133d8897d729073080850c2136729936d6c18"),
}
TEXAS_CLASS_SIZES = [33, 1, 18, 101, 30]
OLD_CORNELL = (
    "This copy of cornell is the edition from before July 2022, which has Texas's features and labels. "
    "Remove it to get the corrected one."
)


def load_geom_gcn(name: str, request: DataRequest) -> Dataset:
    number = request.options.split_seed % SPLITS
    nodes_blob, edges_blob = GIT_BLOBS[name]
    stem, parse = ("film", _parse_actor) if name == "actor" else (name, _parse)
    with reading(f"{name} under {request.root}"):
        nodes = _read(name, f"new_data/{stem}/{NODES_FILE}", request, nodes_blob)
        edges = _read(name, f"new_data/{stem}/{EDGES_FILE}", request, edges_blob)
        masks = _read(name, f"splits/{stem}_split_0.6_0.2_{number}.npz", request)
        parsed = cached([nodes, edges], "geom-gcn", lambda: parse(nodes, edges))
        with np.load(io.BytesIO(masks), allow_pickle=False) as arrays:
            parsed = replace(parsed, marks=marks_of_masks(arrays, len(parsed.x)))
    if name == "cornell" and np.bincount(parsed.labels).tolist() == TEXAS_CLASS_SIZES:  # type: ignore[arg-type]
        parsed = replace(parsed, caveats=(OLD_CORNELL,))
    return named_dataset(name, parsed, request.options, f"geom-gcn {number}")


def _read(name: str, file: str, request: DataRequest, blob: str | None = None) -> bytes:
    """A file by its path in Geom-GCN's repository."""
    home = request.root / "geom-gcn"
    pyg_folders = request.root / name / "raw", request.root / name / "geom_gcn" / "raw"
    places = [home / file, *(folder / basename(file) for folder in pyg_folders)]
    archive = request.root / "geom-gcn.zip"
    if archive.is_file() and not any(path.is_file() for path in places):
        files = Files.within(archive)
        for member in files.names:
            if f"/{member}".endswith(f"/{file}"):
                return files.read(member)
    remote = Remote(f"{BASE_URLS[name]}/{file}", f"git-blob:{blob}" if blob else None)
    return find_or_fetch(places, remote, home / dirname(file), request.offline).read_bytes()


def _parse(nodes: bytes, edges: bytes) -> Parsed:
    """A node's line reads `id<tab>feature,feature,...<tab>class`."""
    rows = np.loadtxt(io.BytesIO(nodes.replace(b"\t", b",")), np.float32, delimiter=",", skiprows=1, ndmin=2)
    return _graph(rows[:, 1:-1], rows[:, -1], edges)


def _parse_actor(nodes: bytes, edges: bytes) -> Parsed:
    """Its lines are in no order, and list the numbers of a node's words in place of features."""
    rows = [line.split() for line in nodes.splitlines()[1:] if line.strip()]
    if not rows or any(len(row) != 3 for row in rows):
        raise ValueError(f"each line of {NODES_FILE} must have a node, its words and its class")
    rows.sort(key=lambda row: int(row[0]))
    if [int(row[0]) for row in rows] != list(range(len(rows))):
        raise ValueError(f"{NODES_FILE} must list each node once, counting from 0")
    words = [np.array(row[1].split(b","), np.int64) for row in rows]
    width = 1 + int(max(own.max() for own in words))
    check_size(len(rows), width)
    x = np.zeros((len(rows), width), np.uint8)
    for node, own in enumerate(words):
        x[node, own] = 1
    return _graph(x, np.array([int(row[2]) for row in rows]), edges)


def _graph(x: np.ndarray, classes: np.ndarray, edges: bytes) -> Parsed:
    lines = [line for line in edges.splitlines()[1:] if line.strip()]
    if not lines or any(len(line.split()) != 2 for line in lines):
        raise ValueError(f"{EDGES_FILE} must have a heading, and then two nodes on each line")
    pairs = np.loadtxt(lines, np.int64, ndmin=2)
    return Parsed.of(x, pairs, "bag of words", **numbered_classes(classes))


for _name in BASE_URLS:
    register_dataset(_name)(partial(load_geom_gcn, _name))
