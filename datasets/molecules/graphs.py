"""A column of SMILES as packed graphs, from the cache where it can be."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

import numpy as np

from graphprompt_bench.benchmark.core.errors import UnavailableError
from graphprompt_bench.benchmark.core.graphs import PackedGraphs
from graphprompt_bench.datasets.cache import Arrays, cached_arrays
from graphprompt_bench.datasets.molecules.features import featurise

# Raise this when the features change. RDKit's version is not in the key, so a cache works without RDKit.
FORMAT = 2


@dataclass(frozen=True)
class Molecules:
    """Graph g comes from string `rows[g]`. `scaffolds` is None unless it was asked for."""

    graphs: PackedGraphs
    rows: np.ndarray
    scaffolds: np.ndarray | None

    @classmethod
    def parse(cls, smiles: Sequence[str], scaffolds: bool) -> Self:
        def build() -> Arrays:
            if find_spec("rdkit") is None:
                raise UnavailableError("These molecules are not in the cache. Run: pip install rdkit")
            return featurise(smiles, scaffolds)

        content = hashlib.sha256("\0".join(smiles).encode()).hexdigest()
        arrays = cached_arrays(f"{'scaffolds' if scaffolds else 'molecules'}-{FORMAT}-{content}", build)
        rows = np.flatnonzero(arrays["atom_counts"])
        node_ptr, edge_ptr = _offsets(arrays["atom_counts"][rows]), _offsets(arrays["edge_counts"][rows])
        graphs = PackedGraphs(
            "molecule", arrays["x"], arrays["edges"], arrays["edge_attr"], node_ptr, edge_ptr
        )
        return cls(graphs, rows, arrays.get("scaffolds"))

    def where(self, keep: np.ndarray) -> Self:
        """The molecules that the mask `keep` selects."""
        old = self.graphs
        atom_counts, edge_counts = np.diff(old.node_ptr), np.diff(old.edge_ptr)
        atoms, edges = keep.repeat(atom_counts), keep.repeat(edge_counts)
        pointers = _offsets(atom_counts[keep]), _offsets(edge_counts[keep])
        graphs = PackedGraphs("molecule", old.x[atoms], old.edges[edges], old.edge_attr[edges], *pointers)
        return type(self)(graphs, self.rows[keep], None if self.scaffolds is None else self.scaffolds[keep])


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
