"""A plug-in with the datasets that defaults are chosen on. No sample of a real test split is in them.

`dev_cora` splits Cora's training and validation samples three ways, so its "test" score is a second
validation score: one that choosing the epoch has not inflated.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from graphprompt_bench.benchmark import Dataset, register_dataset
from graphprompt_bench.benchmark.core.data import DataRequest, Split
from graphprompt_bench.datasets.sources import load_dataset

NODES = ("cora", "citeseer", "chameleon")
GRAPHS = ("nci1", "mutagenicity", "tu:PROTEINS")
MOLECULES = ("bace", "bbbp", "tox21", "sider")
MOST_TRAINING, MOST_VALIDATION, MOST_HELD_OUT = 400, 200, 800


def development_set(name: str, request: DataRequest) -> Dataset:
    dataset = load_dataset(name, request)
    random = np.random.RandomState(0)
    pool = random.permutation(np.concatenate([dataset.split.train, dataset.split.val]))
    if dataset.scaffolds is not None:  # a scaffold's molecules stay together, but for one at each cut
        place_of_scaffold = random.permutation(dataset.scaffolds.max() + 1)
        pool = pool[np.argsort(place_of_scaffold[dataset.scaffolds[pool]], kind="stable")]
    sizes = min(MOST_TRAINING, len(pool) // 3), min(MOST_VALIDATION, len(pool) // 5), MOST_HELD_OUT
    train, val, held_out, _ = np.split(pool, np.cumsum(sizes))
    return replace(dataset, name=development_name(name), split=Split("development", train, val, held_out))


def development_name(name: str) -> str:
    return f"dev_{name.removeprefix('tu:').lower()}"


for source in (*NODES, *GRAPHS, *MOLECULES):
    register_dataset(development_name(source))(partial(development_set, source))
