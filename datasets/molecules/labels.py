"""Chooses the columns to predict, and reads them as one task."""

import numpy as np

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, Task
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.datasets.molecules.columns import Column
from graphprompt_bench.datasets.molecules.table import Table, holds_smiles, listing

UNLABELLED = -1
_ADVICE = "Choose with --set label_columns=NAME,NAME."
# Up to this many whole numbers may well be classes, which is worth a hint.
_FEW_VALUES = 10


def choose_labels(table: Table, smiles_column: str, options: DataOptions) -> list[Column]:
    """The columns that the options name, or else the only ones that can be meant."""
    if requested := options.label_columns:
        if isinstance(requested, str):
            # A heading may itself hold a comma.
            requested = [requested] if requested in table.columns else requested.split(",")
        return [Column(table, name) for name in dict.fromkeys(map(table.find, requested))]

    others = [name for name in table.columns if name != smiles_column]
    columns = (Column(table, name) for name in others if name.casefold() != "split")
    usable = [column for column in columns if column.kind != "other"]
    usable = [column for column in usable if column.is_named_as_label or not holds_smiles(column.cells)]
    if not usable:
        problem = f"nothing that looks like labels in {listing(others)}. {_ADVICE}"
        raise BenchmarkError(f"{table.source} has {problem if others else 'no column of labels.'}")
    binary = [column for column in usable if column.kind == "binary"]
    named = [column for column in usable if column.is_named_as_label]
    if len(usable) == 1 or len(binary) == len(usable):
        return usable
    if len(named) == 1:
        return named
    if binary and all(column.kind != "numbers" for column in usable):
        return binary
    names = listing(column.name for column in usable)
    raise BenchmarkError(f"{table.source} has several columns that could be the labels: {names}. {_ADVICE}")


def read_labels(columns: list[Column], options: DataOptions) -> tuple[Task, np.ndarray]:
    """Labels as `Task` describes them, except that a missing class is `UNLABELLED`."""
    source = columns[0].table.source
    if not any(column.texts for column in columns):
        raise BenchmarkError(f"{source} has no labels in {listing(c.name for c in columns)}. {_ADVICE}")
    measured = [column for column in columns if column.is_measured]
    if options.task == "regression" or (options.task == "auto" and measured):
        labels = np.column_stack([column.as_numbers() for column in columns])
        for column in measured:
            if options.task == "auto" and column.is_whole and len(column.values) <= _FEW_VALUES:
                say(f"{source}: if the numbers in {column.name!r} are classes, --set task=classification.")
        return Task("regression", tuple(column.name for column in columns)), labels

    targets = {}
    for column in columns:
        if column.is_zero_or_one or not column.texts:
            targets[column.name] = column.as_numbers().clip(min=0)
            continue
        classes, labels = column.as_classes()
        if len(classes) == 2:
            targets[f"{column.name}={classes[1]}"] = labels
        elif len(classes) > 2 and len(columns) == 1 and len(classes) < np.isfinite(labels).sum():
            return Task("multiclass", tuple(classes)), np.nan_to_num(labels, nan=UNLABELLED).astype(np.int64)
        else:
            problem = "so it cannot be predicted beside other columns"
            if len(classes) == 1 or len(columns) == 1:
                problem = "which leaves nothing to learn"
            count = "one class" if len(classes) == 1 else f"{len(classes)} classes"
            raise BenchmarkError(f"{source}: column {column.name!r} has {count}, {problem}. {_ADVICE}")
    return Task("multilabel", tuple(targets)), np.column_stack(list(targets.values()))
