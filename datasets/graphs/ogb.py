"""The folders of the Open Graph Benchmark (Hu et al., 2020), with their splits."""

from dataclasses import replace
from posixpath import basename, dirname, join
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.benchmark.core.graphs import pointers
from graphprompt_bench.datasets.graphs.arrays import MASKS, array_labels, marks_of_masks, mask_of
from graphprompt_bench.datasets.graphs.edges import narrowed
from graphprompt_bench.datasets.graphs.files import Files, reading
from graphprompt_bench.datasets.graphs.parsed import Parsed, cached
from graphprompt_bench.datasets.molecules.loading import build_dataset
from graphprompt_bench.datasets.molecules.table import read_molecule_table
from graphprompt_bench.datasets.tables.split_marks import TEST, TRAIN, UNMARKED, VAL

_CSV = r"\.csv(\.gz)?"
NODE_COUNTS = f"num-node-(list|dict){_CSV}"
_STRUCTURE = ("num-node-list", "num-edge-list", "edge", "node-feat", "edge-feat")
_LABELS = ("node-label", "graph-label")
_ROWS_AT_ONCE = 1 << 18


def read_ogb(files: Files, options: DataOptions, labelled: bool) -> Parsed:
    counts = files.only(NODE_COUNTS)
    if "dict" in basename(counts):
        raise BenchmarkError(f"{files.source.path} has several types of node, and only one type is read.")
    wanted = (*_STRUCTURE, *_LABELS) if labelled else _STRUCTURE
    found = {kind: name for kind in wanted if (name := files.find(kind + _CSV, next_to=counts))}
    if "edge" not in found:
        raise BenchmarkError(f"{files.source.path} holds {counts} but no edge.csv.gz beside it.")
    split = _split_files(files, options)
    variant = ["ogb", found, split, options.label_columns, options.task]
    with reading(f"the OGB set in {files.source.path}"):
        contents = map(files.digest, (found | split).values())
        graphs = cached(contents, variant, lambda: _parse(files, found, split, options))
    remarks = list(graphs.remarks)
    beside = [name for name in files.names if dirname(name) == dirname(counts) and name not in found.values()]
    if labelled and beside:
        remarks.append(f"files that are not used: {listing(beside)}.")
    caveats = []
    if options.split != "random" and files.find(r"test\.pt"):
        caveats.append("OGB's own split of the links is a pickle and was not read, so scores are not OGB's.")
    return replace(graphs, remarks=tuple(remarks), caveats=tuple(caveats))


def molecules_file(files: Files) -> str | None:
    """The table of SMILES and labels that comes with an `ogbg-mol` set."""
    return files.find(f"mol{_CSV}") if files.matching(NODE_COUNTS) else None


def load_ogb_molecules(files: Files, options: DataOptions) -> Dataset:
    """The table of an `ogbg-mol` set, with every column of labels and with OGB's split."""
    table = read_molecule_table(files.on_disk(str(molecules_file(files))), options)
    labels = options.label_columns or tuple(
        name for name in table.columns if name not in ("smiles", "mol_id")
    )
    if options.split == "auto" and (split := _split_files(files, options)):
        with reading(f"the split of {files.source.path}"):
            marks = _read_split(files, split, len(table.row_numbers))
        words = {TRAIN: "train", VAL: "val", TEST: "test", UNMARKED: ""}
        table = replace(table, columns=table.columns | {"split": [words[mark] for mark in marks.tolist()]})
    return build_dataset(files.title, table, options.model_copy(update={"label_columns": labels}))


def _split_files(files: Files, options: DataOptions) -> dict[str, str]:
    """The file that gives each mask. Where there are several splits, `split_seed` picks one."""
    top = dirname(dirname(files.only(NODE_COUNTS)))
    lists = [name for name in files.matching(f"train{_CSV}") if name.startswith(join(top, "split/"))]
    if not lists or options.split == "random":
        return {}
    train = lists[options.split_seed % len(lists)]
    found = (files.find(word + _CSV, next_to=train) for word in ("train", "valid", "test"))
    return {mask: name for mask, name in zip(MASKS, found, strict=True) if name}


def _read_split(files: Files, split: dict[str, str], samples: int) -> np.ndarray:
    masks = {mask: mask_of(_numbers(files, name, np.int64), samples) for mask, name in split.items()}
    return marks_of_masks(masks, samples)


def _parse(files: Files, found: dict[str, str], split: dict[str, str], options: DataOptions) -> Parsed:
    node_counts = _numbers(files, found["num-node-list"], np.int64)[:, 0]
    pairs = _edges(files, found)
    fields: dict[str, Any] = {}
    samples = nodes = int(node_counts.sum())
    if len(node_counts) > 1:
        if "node-label" in found:
            raise ValueError("each of several graphs needs a graph-label, which labels the whole graph")
        samples = len(node_counts)
        fields["node_ptr"] = pointers(node_counts)
        edge_counts = _numbers(files, found["num-edge-list"], np.int64)[:, 0]
        if len(edge_counts) != samples or node_counts.min() < 1:
            raise ValueError("num-node-list and num-edge-list do not fit the edges")
        if len(pairs) and (pairs.min() < 0 or (pairs.max(1) >= node_counts.repeat(edge_counts)).any()):
            raise ValueError("an edge leaves its graph; nodes count from 0 within each graph")
        pairs = narrowed(pairs + fields["node_ptr"][:-1].repeat(edge_counts)[:, None])

    def rows(kind: str, count: int, dtype: Any = np.float32) -> np.ndarray:
        values = _numbers(files, found[kind], dtype)
        if len(values) != count:
            raise ValueError(f"{found[kind]} has {len(values):,} rows, where {count:,} are needed")
        return values

    for kind in found.keys() & _LABELS:
        fields |= array_labels(_whole_if_classes(rows(kind, samples, np.float64), options), options)
    if split:
        fields["marks"] = _read_split(files, split, samples)
        fields["remarks"] = (f"the split is {basename(dirname(split['train_mask']))!r}.",)
    if "edge-feat" in found:
        fields["edge_attr"] = rows("edge-feat", len(pairs))
    x = rows("node-feat", nodes) if "node-feat" in found else np.zeros((nodes, 0))
    return Parsed.of(x, pairs, "given", **fields)


def _edges(files: Files, found: dict[str, str]) -> np.ndarray:
    pairs = _numbers(files, found["edge"], np.int64)
    if len(pairs) and pairs.shape[1] != 2:
        raise ValueError(f"{found['edge']} must have two columns, and has {pairs.shape[1]}")
    if "num-edge-list" in found:
        count = _numbers(files, found["num-edge-list"], np.int64)[:, 0].sum()
        if count != len(pairs):
            raise ValueError(f"{found['edge']} has {len(pairs):,} rows, and num-edge-list counts {count:,}")
    return pairs.reshape(-1, 2)


def _whole_if_classes(y: np.ndarray, options: DataOptions) -> np.ndarray:
    """Text does not tell integers from floats, so one column of whole numbers is taken for classes."""
    if y.shape[1] == 2 and np.isnan(y[:, 1]).all():  # each line ends with a comma
        y = y[:, :1]
    if y.shape[1] > 1 or options.task == "regression" or np.isinf(y).any() or np.nan_to_num(y % 1).any():
        return y
    # Any negative number marks a missing class, but -1 beside 1 would be a class.
    return np.nan_to_num(y, nan=-2).astype(np.int64)


def _numbers(files: Files, name: str, dtype: Any) -> np.ndarray:
    """A file without a header, read in pieces so that its text is never all in memory."""
    import pandas as pd

    with files.open(name) as file:
        if not file.peek(1):  # type: ignore[attr-defined]
            return np.zeros((0, 1), dtype)
        pieces = pd.read_csv(file, header=None, dtype=dtype, chunksize=_ROWS_AT_ONCE)
        return np.concatenate([narrowed(np.ascontiguousarray(piece)) for piece in pieces])
