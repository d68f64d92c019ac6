"""Divides molecules by scaffold, by the table's own column, or at random."""

import numpy as np

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, Split, Task, scorable
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.datasets.molecules.table import Table
from graphprompt_bench.datasets.splits import hold_out, random_split

TRAIN, VAL, TEST = range(3)
PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], VAL),
    **dict.fromkeys(["test", "testing"], TEST),
}
_FIXES = {
    "scaffold": "There are too few scaffolds: --set split=random, or add a split column.",
    "column": "Mark more rows in the split column, or --set split=scaffold or split=random.",
    "random": "More labelled molecules are needed.",
}


def split_rule(table: Table, options: DataOptions) -> str:
    if options.split != "auto":
        return options.split
    return "column" if "split" in map(str.casefold, table.columns) else "scaffold"


def split_table(
    table: Table, task: Task, labels: np.ndarray, scaffolds: np.ndarray | None, options: DataOptions
) -> Split:
    """A split with labels in each of its parts. `scaffolds` is given if, and only if, the rule needs it."""
    if scaffolds is not None:
        split = scaffold_split(scaffolds)
    elif options.split == "random":
        split = random_split(_strata(task, labels), options.split_seed)
    else:
        split = _column_split(table, _strata(task, labels), options.split_seed)
    for name, part in {"training": split.train, "validation": split.val, "test": split.test}.items():
        subject = f"{table.source}: the {split.rule} split leaves the {name} part"
        if np.isnan(labels[part]).all():
            raise BenchmarkError(f"{subject} {'unlabelled' if len(part) else 'empty'}. {_FIXES[split.rule]}")
        if task.kind == "multilabel" and split.rule != "random" and not scorable(task, labels[part]).any():
            say(f"{subject} with one class only. To keep the classes in proportion, --set split=random.")
    return split


def scaffold_split(scaffolds: np.ndarray) -> Split:
    """Hu et al.'s 80/10/10 split: the largest groups go first, each to the first part with room for it."""
    _, firsts, groups, sizes = np.unique(
        scaffolds, return_index=True, return_inverse=True, return_counts=True
    )
    parts = np.full(len(sizes), TEST)
    train = val = 0
    order = np.lexsort((firsts, sizes))[::-1]
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        if train + size <= 0.8 * len(scaffolds):
            parts[group], train = TRAIN, train + size
        elif train + val + size <= 0.9 * len(scaffolds):
            parts[group], val = VAL, val + size
    return Split("scaffold", *_members(parts[groups]))


def _column_split(table: Table, strata: np.ndarray, seed: int) -> Split:
    name = table.find("split")
    parts = {cell: PARTS.get(cell.strip().casefold()) for cell in dict.fromkeys(table.columns[name])}
    for cell, part in parts.items():
        if part is None:
            raise BenchmarkError(
                f"{table.locate(name, cell)} is not train, val or test. "
                "Correct it, or --set split=scaffold or split=random."
            )
    train, val, test = _members(np.array([parts[cell] for cell in table.columns[name]]))
    if len(train) and not len(val):
        train, val = hold_out(train, strata[train], max(2, round(len(train) / 10)), seed)
        say(f"{table.source} marks no validation rows, so {len(val)} of its training rows are held out.")
    return Split("column", train, val, test)


def _members(parts: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(parts == part) for part in (TRAIN, VAL, TEST)]


def _strata(task: Task, labels: np.ndarray) -> np.ndarray:
    """What a draw keeps in proportion: the classes, or else positive, negative and unlabelled rows."""
    if task.kind == "multiclass":
        return labels
    positive = (labels == 1).any(axis=1) & (task.kind == "multilabel")
    return np.where(np.isnan(labels).all(axis=1), 2, positive)
