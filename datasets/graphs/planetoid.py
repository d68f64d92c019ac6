"""Cora, CiteSeer and PubMed (Sen et al., 2008), with the public split of Yang et al. (2016)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.core.data import DataRequest, Dataset
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.errors import UnavailableError
from graphprompt_bench.benchmark.core.registry import register_dataset
from graphprompt_bench.datasets.graphs.assembly import as_dataset
from graphprompt_bench.datasets.graphs.files import reading
from graphprompt_bench.datasets.graphs.parsed import Parsed, cached, numbered_classes
from graphprompt_bench.datasets.graphs.pickles import unpickle
from graphprompt_bench.datasets.tables.parts import NO_PART, TEST, TRAIN, VAL

BASE_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
NAMED = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
# The eighth file, `x`, repeats the first rows of `allx`.
PARTS = ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
VALIDATION_NODES = 500


def load_planetoid(name: str, request: DataRequest) -> Dataset:
    try:
        paths = {part: _find_or_fetch(name, f"ind.{name}.{part}", request) for part in PARTS}
    except UnavailableError as error:
        raise UnavailableError(f"{error}. All of ind.{name}.{{{','.join(PARTS)}}} are needed.") from error
    with reading(f"{name} in {paths['graph'].parent}"):
        parsed = cached(map(Path.read_bytes, paths.values()), "planetoid", lambda: _parse(paths))
    return as_dataset(name, parsed, request.options, "public")


def _find_or_fetch(name: str, filename: str, request: DataRequest) -> Path:
    home = request.root / "planetoid"
    for top in home, request.root, request.root / "Planetoid":
        for folder in top, top / NAMED[name] / "raw", top / name / "raw":
            if (folder / filename).is_file():
                return folder / filename
    return Remote(f"{BASE_URL}/{filename}").fetch(home, request.offline)


def _read(path: Path) -> Any:
    with reading(path):
        content = path.read_bytes()
        return np.array(content.split(), np.int64) if path.suffix == ".index" else unpickle(content)


def _parse(paths: dict[str, Path]) -> Parsed:
    files = {part: _read(path) for part, path in paths.items()}
    test, train_count, others = files["test.index"], len(files["y"]), len(files["allx"])
    count = max(others, test.max() + 1)
    # CiteSeer has 15 nodes that are in no file. As in PyG, they get zeros as features, and class 0.
    x, classes = np.zeros((count, files["allx"].shape[1]), np.float32), np.zeros(count, np.int64)
    x[:others], classes[:others] = files["allx"], files["ally"].argmax(1)
    x[test], classes[test] = files["tx"], files["ty"].argmax(1)
    parts = np.full(count, NO_PART)
    parts[:train_count], parts[train_count : train_count + VALIDATION_NODES], parts[test] = TRAIN, VAL, TEST
    pairs = np.array([(node, other) for node, linked in files["graph"].items() for other in linked], np.int64)
    return Parsed.of(x, pairs, "bag of words", parts=parts, **numbered_classes(classes))


for _name in NAMED:
    register_dataset(_name)(partial(load_planetoid, _name))
