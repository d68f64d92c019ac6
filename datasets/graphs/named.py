"""What the named graph sets have in common: published sizes, and splits that never change."""

from dataclasses import replace

from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.datasets.graphs.assembly import as_dataset
from graphprompt_bench.datasets.graphs.parsed import Parsed

# Samples, undirected edges, features and classes.
SIZES = {
    "cora": (2708, 5278, 1433, 7),
    "citeseer": (3327, 4552, 3703, 6),
    "pubmed": (19717, 44324, 500, 3),
    "cornell": (183, 277, 1703, 5),
    "texas": (183, 279, 1703, 5),
    "wisconsin": (251, 450, 1703, 5),
    "chameleon": (2277, 31371, 2325, 5),
    "squirrel": (5201, 198353, 2089, 5),
    "actor": (7600, 26659, 932, 5),
    "amazon_photo": (7650, 119081, 745, 8),
    "amazon_computers": (13752, 245861, 767, 10),
    "coauthor_cs": (18333, 81894, 6805, 15),
    "wiki_cs": (11701, 215603, 300, 10),  # its authors' 216,123 edges include 520 self-loops
    "ogbn_arxiv": (169343, 1157799, 128, 40),
    "enzymes": (600, 37282, 3, 6),
    "proteins": (1113, 81044, 3, 2),
    "dd": (1178, 843046, 89, 2),
    "nci1": (4110, 132753, 37, 2),
    "nci109": (4127, 132604, 38, 2),
    "mutag": (188, 3721, 7, 2),
    "mutagenicity": (4337, 133447, 14, 2),
}


def named_dataset(name: str, parsed: Parsed, options: DataOptions, rule: str = "given") -> Dataset:
    options.refuse_table_options(name)
    dataset = as_dataset(name, parsed, options, rule, keep_copies_together=False)
    sizes = len(dataset.labels), len(parsed.edges) // 2, parsed.x.shape[1], len(parsed.names)
    if dataset.caveats or sizes == SIZES.get(name, sizes):
        return dataset
    caveat = f"This copy of {name} has {_in_words(*sizes)}. The published set has {_in_words(*SIZES[name])}."
    return replace(dataset, caveats=(caveat,))


def _in_words(samples: int, edges: int, features: int, classes: int) -> str:
    return f"{samples:,} samples, {edges:,} edges, {features:,} features and {classes} classes"
