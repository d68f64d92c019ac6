"""One graph in a file of matrices: `.npz`, or Matrix Market."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import listing
from graphprompt_bench.datasets.graphs.arrays import (
    array_labels,
    dense_features,
    marks_of_masks,
    mask_of,
)
from graphprompt_bench.datasets.graphs.edges import narrowed
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.parsed import Parsed
from graphprompt_bench.datasets.tables.cells import COMPRESSED

NPZ = r".+\.npz"
MATRIX_MARKET = rf".+\.mtx{COMPRESSED}"

# What each array may be called. A sparse matrix is four arrays, whose names start with its own.
_EDGE_LISTS = ("edges", "edge_index", "edge_list")
_ADJACENCY = ("adj", "adj_matrix", "adjacency", "")  # `scipy.sparse.save_npz` gives no name
_FEATURES = ("node_features", "attr", "attr_matrix", "features", "x", "node_feat", "feat")
_LABELS = ("node_labels", "labels", "label", "y", "target", "node_label")
_EDGE_ATTRIBUTES = ("edge_attr", "edge_features", "edge_feat")
_EDGE_WEIGHTS = ("edge_weight", "edge_weights")
_SPLITS = {"train_mask": ("train",), "val_mask": ("val", "valid"), "test_mask": ("test",)}


def holds_graph(files: Files) -> bool:
    """Whether an `.npz` file has edges."""
    with files.open(files.matching(NPZ)[0]) as file, np.load(file, allow_pickle=False) as stored:
        return _Arrays(stored).has(*_EDGE_LISTS, *_ADJACENCY)


def read_npz(files: Files, options: DataOptions, labelled: bool) -> Parsed:
    """Shchur et al.'s sparse matrices, or Platonov et al.'s list of edges with masks."""
    with files.open(files.only(NPZ)) as file, np.load(file, allow_pickle=False) as stored:
        arrays = _Arrays(stored)
        x = arrays.dense(*_FEATURES)
        y = arrays.dense(*_LABELS) if labelled else None
        count, fields = _edges(arrays)
        count = next((len(rows) for rows in (x, y) if rows is not None), count)
        x = np.zeros((count, 0)) if x is None else x.reshape(count, -1)
        if y is not None:
            if len(y) != count:
                raise ValueError(f"it has {len(y):,} labels for {count:,} nodes")
            fields |= _named_classes(array_labels(y.reshape(count, -1), options), arrays)
            if options.split != "random" and (masks := _masks(arrays, count)):
                fields["marks"] = marks_of_masks(masks, count, options.split_seed)
        ids = arrays.names("node_names", "node_ids")
        if ids is not None and ids.shape == (count,):
            fields["ids"] = ids
        if labelled and arrays.unread:
            fields["remarks"] = (f"arrays that are not used: {listing(arrays.unread.values())}.",)
        return Parsed.of(x, features="given", **fields)


def read_matrix_market(files: Files, options: DataOptions, labelled: bool) -> Parsed:
    """An adjacency matrix. Its nodes are named as in the file, from 1."""
    from scipy.io import mmread

    name = files.only(MATRIX_MARKET)
    with reading(files.source.path / name):
        # Given an open file that it cannot parse, SciPy may end the whole process.
        count, fields = _adjacency(
            mmread(io.StringIO(files.text(name).strip() + "\n", newline=None), spmatrix=False)
        )
        graph = Parsed.of(np.zeros((count, 0)), features="", **fields)
    return replace(graph, ids=np.arange(1, count + 1))


class _Arrays:
    """The arrays of an `.npz` file by any of their names, each read when it is asked for."""

    def __init__(self, stored: Mapping[str, np.ndarray]) -> None:
        self._stored = stored
        self.unread = {name.lower().replace(".", "_"): name for name in stored}

    def has(self, *names: str) -> bool:
        return any(name in self.unread or _joined(name, "indptr") in self.unread for name in names) or (
            "" in names and {"row", "col", "shape"} <= self.unread.keys()
        )

    def find(self, *names: str) -> Any:
        """An array, a SciPy matrix, or None."""
        from scipy.sparse import coo_array, csr_array

        name = next((name for name in names if self.has(name)), None)
        if name is None:
            return None
        if name in self.unread:
            return self._take(name)
        self.unread.pop(_joined(name, "format"), None)
        shape = tuple(self._take(_joined(name, "shape")))
        data = self._take(_joined(name, "data"))
        if _joined(name, "indptr") not in self.unread:
            return coo_array((data, (self._take("row"), self._take("col"))), shape)
        matrix = csr_array(
            (data, self._take(_joined(name, "indices")), self._take(_joined(name, "indptr"))), shape
        )
        matrix.check_format()  # SciPy's compiled code trusts the indices.
        return matrix

    def dense(self, *names: str) -> np.ndarray | None:
        found = self.find(*names)
        return found if found is None or isinstance(found, np.ndarray) else dense_features(found)

    def names(self, *names: str) -> np.ndarray | None:
        """Names are often stored as pickles, and those are done without."""
        try:
            found = self.dense(*names)
        except ValueError:
            return None
        return None if found is None else found.astype(str)

    def _take(self, name: str) -> np.ndarray:
        if name not in self.unread:
            raise ValueError(f"it has no array {name!r}")
        try:
            return self._stored[self.unread.pop(name)]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise ValueError(
                f"{name!r} is a pickle, which could run code; save it as a plain array"
            ) from error


def _joined(matrix: str, part: str) -> str:
    return f"{matrix}_{part}" if matrix else part


def _edges(arrays: _Arrays) -> tuple[int, dict[str, Any]]:
    """The number of nodes that the edges imply, and the arguments that `Parsed.of` takes for them."""
    if not arrays.has(*_EDGE_LISTS):
        return _adjacency(arrays.find(*_ADJACENCY))
    is_by_rows = not arrays.has("edge_index")
    pairs = arrays.find(*_EDGE_LISTS)
    if pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise ValueError("its edges must be whole numbers in two columns or two rows")
    if pairs.shape[1] != 2 or (len(pairs) == 2 and not is_by_rows):
        pairs = pairs.T
    fields = {
        "pairs": narrowed(pairs),
        "edge_attr": arrays.dense(*_EDGE_ATTRIBUTES),
        "edge_weight": arrays.dense(*_EDGE_WEIGHTS),
    }
    return int(pairs.max(initial=0)) + 1, fields


def _adjacency(matrix: Any) -> tuple[int, dict[str, Any]]:
    from scipy.sparse import coo_array

    matrix = coo_array(matrix)
    rows, columns = matrix.shape
    if rows != columns or matrix.dtype.kind == "c":
        raise ValueError(
            f"an adjacency matrix is square and real, and this is {rows:,} by {columns:,} {matrix.dtype}"
        )
    matrix.eliminate_zeros()
    return rows, {"pairs": narrowed(np.column_stack([matrix.row, matrix.col])), "edge_weight": matrix.data}


def _named_classes(fields: dict[str, Any], arrays: _Arrays) -> dict[str, Any]:
    names = arrays.names("class_names")
    if names is None or "kind" in fields or not all(name.isdigit() for name in fields["names"]):
        return fields
    return fields | {"names": tuple(names[list(map(int, fields["names"]))].tolist())}


def _masks(arrays: _Arrays, count: int) -> dict[str, np.ndarray]:
    masks = {}
    for mask, words in _SPLITS.items():
        for word in words:
            if (given := arrays.dense(f"{word}_masks", f"{word}_mask")) is not None:
                masks[mask] = given
            elif (numbers := arrays.dense(f"idx_{word}", f"{word}_idx", f"{word}_index")) is not None:
                masks[mask] = mask_of(numbers, count)
    return masks
