"""Morgan counts and RDKit's descriptors of molecules.

Worker processes import this module, so it must not import torch.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.core.errors import UnavailableError

MORGAN_RADIUS, MORGAN_BINS = 2, 2048
# Their time grows with the fourth power of the number of atoms, and Ipc overflows.
_LEFT_OUT = ("Ipc", "AvgIpc")
# Several others take time that grows with its cube: 0.2 s at this size, and 10 s at 1,000 atoms.
MOST_ATOMS_DESCRIBED = 300
_LARGEST_VALUE = 1e12
_MOLECULES_REMEMBERED = 2**17  # about 1 kB each
_CHUNK_SIZE = 2000


def has_rdkit() -> bool:
    return find_spec("rdkit") is not None


def descriptor_names() -> tuple[str, ...]:
    """Those of the installed RDKit. Its releases add more, so a saved model keeps its own list."""
    return tuple(sorted(name for name in _functions() if name not in _LEFT_OUT))


def molecule_features(smiles: Sequence[str], names: tuple[str, ...]) -> np.ndarray:
    """(B, MORGAN_BINS + descriptors), in float32. A descriptor that a molecule lacks is 0."""
    if missing := sorted({*names} - _functions().keys()):
        raise UnavailableError(f"This RDKit lacks the descriptor {missing[0]}. Run: pip install -U rdkit")
    from rdkit import rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    morgan = GetMorganGenerator(radius=MORGAN_RADIUS, fpSize=MORGAN_BINS)
    features = np.empty((len(smiles), MORGAN_BINS + len(names)), np.float32)
    with rdBase.BlockLogs():
        for row, text in zip(features, smiles, strict=True):
            row[:MORGAN_BINS] = morgan.GetCountFingerprintAsNumPy(_parsed(text))
            row[MORGAN_BINS:] = _descriptors(text, names)
    return features


def describe_in_parallel(smiles: Sequence[str], names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Of many molecules: Morgan bits packed into bytes, (B, MORGAN_BINS / 8), and the descriptors."""
    from joblib import Parallel, delayed

    from graphprompt_bench.benchmark.core.console import progress_bar

    chunks = [smiles[start : start + _CHUNK_SIZE] for start in range(0, len(smiles), _CHUNK_SIZE)]
    workers = Parallel(n_jobs=-1 if len(chunks) > 1 else 1, return_as="generator")
    with progress_bar() as bar:
        finished = workers(delayed(_describe_chunk)(chunk, names) for chunk in chunks)
        described = list(bar.track(finished, len(chunks), description="Computing descriptors"))
    bits, descriptors = zip(*described, strict=True)
    return np.concatenate(bits), np.concatenate(descriptors)


def _describe_chunk(smiles: Sequence[str], names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    features = molecule_features(smiles, names)
    return np.packbits(features[:, :MORGAN_BINS] > 0, axis=1), features[:, MORGAN_BINS:].copy()


@cache
def _functions() -> dict[str, Any]:
    if not has_rdkit():
        raise UnavailableError("Molecular descriptors need RDKit. Run: pip install rdkit")
    from rdkit.Chem import Descriptors

    return dict(Descriptors.descList)


def _parsed(smiles: str) -> Any:
    from rdkit import Chem

    return Chem.MolFromSmiles(smiles)


@lru_cache(_MOLECULES_REMEMBERED)
def _descriptors(smiles: str, names: tuple[str, ...]) -> np.ndarray:
    """They take most of a forest's time, and every seed needs the same ones."""
    molecule = _parsed(smiles)
    values = np.zeros(len(names))
    if molecule.GetNumAtoms() > MOST_ATOMS_DESCRIBED:
        return values.astype(np.float32)
    for column, name in enumerate(names):
        # Some have no parameters for some elements.
        with suppress(ArithmeticError, LookupError, RuntimeError, ValueError):
            values[column] = _functions()[name](molecule)
    return np.nan_to_num(values).clip(-_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)
