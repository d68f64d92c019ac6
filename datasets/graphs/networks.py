"""Named node tasks that each come as one file: Amazon, Coauthor CS, Wiki-CS and ogbn-arxiv."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.registry import register_dataset
from graphprompt_bench.datasets.fetching import find_or_fetch
from graphprompt_bench.datasets.graphs.arrays import marks_of_masks, numbered_classes
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.matrices import read_npz
from graphprompt_bench.datasets.graphs.named import named_dataset
from graphprompt_bench.datasets.graphs.ogb import NODE_COUNTS, read_ogb
from graphprompt_bench.datasets.graphs.parsed import Parsed, cached

_GITHUB = "https://raw.githubusercontent.com"
_SHCHUR = f"{_GITHUB}/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz"
REMOTES = {
    "amazon_photo": Remote(
        f"{_SHCHUR}/amazon_electronics_photo.npz", "git-blob:97323743cb56aca9dd611f5b4b46862c1c9c6bd9"
    ),
    "amazon_computers": Remote(
        f"{_SHCHUR}/amazon_electronics_computers.npz", "git-blob:8120e4148a330b3fafe37c4476823302d9d834b9"
    ),
    "coauthor_cs": Remote(
        f"{_SHCHUR}/ms_academic_cs.npz", "git-blob:9bdd7da943d86b74297e8d32e99eb64245b52835"
    ),
    "wiki_cs": Remote(
        f"{_GITHUB}/pmernyei/wiki-cs-dataset/f5207315d649377f936edb66d7d93f5342f01d81/dataset/data.json",
        "git-blob:f1b743119df1a7a3bca449039c54034ae623a756",
    ),
    "ogbn_arxiv": Remote("https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"),
}
PYG_FOLDERS = {
    "amazon_photo": "Photo",
    "amazon_computers": "Computers",
    "coauthor_cs": "CS",
    "wiki_cs": "WikiCS",
}
WIKI_CS_SPLITS = 20


def load_shchur(name: str, request: DataRequest) -> Dataset:
    """As Shchur et al. (2018) and PyG read them: a word is present or not, and edges have no weights."""
    path = _locate(name, request)
    files = replace(Files.beside(path), names=[path.name])

    def parse() -> Parsed:
        stored = read_npz(files, DataOptions(), labelled=True)
        words = (stored.x > 0).astype(np.uint8)
        return Parsed(words, stored.edges, "bag of words", labels=stored.labels, names=stored.names)

    return named_dataset(name, cached([files.digest(path.name)], "shchur", parse), request.options)


@register_dataset("wiki_cs")
def load_wiki_cs(request: DataRequest) -> Dataset:
    number = request.options.split_seed % WIKI_CS_SPLITS
    path = _locate("wiki_cs", request)
    with reading(path):
        content = path.read_bytes()
        parsed = cached([content], ["wiki-cs", number], lambda: _parse_wiki_cs(content, number))
    return named_dataset("wiki_cs", parsed, request.options, f"wiki-cs {number}")


@register_dataset("ogbn_arxiv")
def load_arxiv(request: DataRequest) -> Dataset:
    unpacked = request.root / "ogbn_arxiv"  # where OGB's own package puts it
    path = unpacked if (unpacked / "raw").is_dir() else _locate("ogbn_arxiv", request)
    files = Files.within(path)
    if not files.matching(NODE_COUNTS):
        raise BenchmarkError(f"{path} is not ogbn-arxiv: it holds no num-node-list.csv.gz.")
    parsed = read_ogb(files, DataOptions(), labelled=True)
    return named_dataset("ogbn_arxiv", replace(parsed, remarks=()), request.options, "time")


def _locate(name: str, request: DataRequest) -> Path:
    remote = REMOTES[name]
    home = request.root / name
    folders = [home, home / "raw", request.root / PYG_FOLDERS.get(name, name) / "raw"]
    return find_or_fetch((folder / remote.filename for folder in folders), remote, home, request.offline)


def _parse_wiki_cs(content: bytes, split: int) -> Parsed:
    """The nodes that a split sets aside for early stopping are not used."""
    data = json.loads(content)
    x = np.array(data["features"], np.float32)
    pairs = np.array([(node, other) for node, linked in enumerate(data["links"]) for other in linked])
    if pairs.dtype.kind != "i" or len(data["labels"]) != len(x):
        raise ValueError("each node needs a label, and its links must be whole numbers")
    masks = {
        "train_mask": np.array(data["train_masks"][split]),
        "val_mask": np.array(data["val_masks"][split]),
        "test_mask": np.array(data["test_mask"]),
    }
    classes = numbered_classes(np.array(data["labels"]))
    return Parsed.of(x, pairs, "mean word embeddings", marks=marks_of_masks(masks, len(x)), **classes)


for _name in ("amazon_photo", "amazon_computers", "coauthor_cs"):
    register_dataset(_name)(partial(load_shchur, _name))
