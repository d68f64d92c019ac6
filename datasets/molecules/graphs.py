"""SMILES as packed graphs, from the cache where they can be, or as PyG objects."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError
from graphprompt_bench.benchmark.core.graphs import PackedGraphs, pointers, select
from graphprompt_bench.datasets.cache import Arrays, cached_arrays
from graphprompt_bench.datasets.molecules.features import featurise
from graphprompt_bench.datasets.molecules.size import TOO_LARGE, is_too_large

if TYPE_CHECKING:
    from graphprompt_bench.benchmark.core.geometric import Data

# Raise this when the features change. RDKit's version is not in the key, so a cache works without RDKit.
FORMAT = 3


@dataclass(frozen=True)
class Molecules:
    """Graph g comes from string `rows[g]`. `scaffolds` is None unless it was asked for."""

    graphs: PackedGraphs
    rows: np.ndarray
    fingerprints: np.ndarray
    scaffolds: np.ndarray | None

    @classmethod
    def parse(cls, smiles: Sequence[str], scaffolds: bool) -> Self:
        content = hashlib.sha256("\0".join(smiles).encode()).hexdigest()
        key = f"{'scaffolds' if scaffolds else 'molecules'}-{FORMAT}-{content}"
        return cls.of(cached_arrays(key, lambda: _featurised(smiles, scaffolds)), smiles)

    @classmethod
    def of(cls, arrays: Arrays, smiles: Sequence[str]) -> Self:
        rows = np.flatnonzero(arrays["atom_counts"])
        node_ptr = pointers(arrays["atom_counts"][rows])
        edge_ptr = pointers(arrays["edge_counts"][rows])
        graphs = PackedGraphs(
            "molecule",
            arrays["x"],
            arrays["edges"],
            arrays["edge_attr"],
            node_ptr,
            edge_ptr,
            smiles=np.array(smiles, object)[rows],
        )
        return cls(graphs, rows, arrays["fingerprints"][rows], arrays.get("scaffolds"))

    def take(self, kept: np.ndarray) -> Molecules:
        """The molecules with these numbers."""
        return Molecules(
            self.graphs.take(kept), self.rows[kept], self.fingerprints[kept], select(self.scaffolds, kept)
        )


def smiles_to_graphs(smiles: str | Iterable[str]) -> list[Data]:
    """A PyG `Data` for each SMILES, with the `x`, `edge_index` and `edge_attr` of Hu et al. (2020).

    Raises:
        BenchmarkError: If a SMILES cannot be parsed, or has too many atoms.
    """
    from graphprompt_bench.benchmark.core.geometric import Data

    texts = [str(text).strip() for text in ([smiles] if isinstance(smiles, str) else smiles)]
    if not texts:
        return []
    for position, text in enumerate(texts):
        if is_too_large(text):
            raise BenchmarkError(f"The SMILES at index {position} {TOO_LARGE}.")
    molecules = Molecules.of(_featurised(texts, scaffolds=False), texts)
    if unparsable := np.delete(np.arange(len(texts)), molecules.rows).tolist():
        raise BenchmarkError(
            f"RDKit cannot parse the SMILES at index {unparsable[0]}: {texts[unparsable[0]]!r}."
        )
    batches = (molecules.graphs.batch(np.array([number])) for number in range(len(texts)))
    return [Data(x=batch.x, edge_index=batch.edge_index, edge_attr=batch.edge_attr) for batch in batches]


def _featurised(smiles: Sequence[str], scaffolds: bool) -> Arrays:
    if find_spec("rdkit") is None:
        raise UnavailableError("These molecules are not in the cache. Run: pip install rdkit")
    return featurise(smiles, scaffolds)
