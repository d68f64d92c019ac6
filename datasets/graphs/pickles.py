"""Reads pickled arrays, CSR matrices and adjacency lists without running anything that the file names."""

import io
import pickle
from typing import Any

import numpy as np


class _Inert:
    """Stands in for a NumPy or SciPy object, and only keeps what the file says about it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_ALLOWED = {
    "numpy.ndarray": _Inert,
    "numpy.dtype": _Inert,
    "numpy.core.multiarray._reconstruct": _Inert,
    "numpy._core.multiarray._reconstruct": _Inert,
    "scipy.sparse.csr.csr_matrix": _Inert,
    "scipy.sparse._csr.csr_matrix": _Inert,
    "__builtin__.list": _Inert,
    "builtins.list": _Inert,
    "collections.defaultdict": lambda factory: {},
    "_codecs.encode": lambda text, encoding: text,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (wanted := f"{module}.{name}") not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {wanted!r}, and only arrays are loaded")
        return _ALLOWED[wanted]


def unpickle(content: bytes) -> Any:
    """A dense array for an array or a CSR matrix, and plain Python values as they are."""
    value = _Unpickler(io.BytesIO(content), encoding="latin1").load()
    if not isinstance(value, _Inert):
        return value
    return _dense(value.state) if isinstance(value.state, dict) else _array(value)


def _array(stored: _Inert) -> np.ndarray:
    _version, shape, kind, is_fortran, data = stored.state
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    # Python 2 kept bytes in strings. frombuffer refuses arrays of objects.
    flat = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)
    return flat.reshape(shape, order="F" if is_fortran else "C")


def _dense(matrix: dict[str, Any]) -> np.ndarray:
    values, columns, starts = (_array(matrix[name]) for name in ("data", "indices", "indptr"))
    dense = np.zeros(matrix["_shape"], np.float32)
    np.add.at(dense, (np.repeat(np.arange(len(dense)), np.diff(starts)), columns), values)
    return dense
