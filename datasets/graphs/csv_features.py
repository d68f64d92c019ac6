"""Columns of nodes or edges as features: numbers as they are, and words one-hot."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.datasets.graphs.headings import plain
from graphprompt_bench.datasets.tables.columns import Column, is_id_name
from graphprompt_bench.datasets.tables.labels import is_copy
from graphprompt_bench.datasets.tables.numerals import DECIMAL_ADVICE, could_be_thousands
from graphprompt_bench.datasets.tables.table import Table

MAX_CATEGORIES = 256
MAX_LISTED_FEATURE_BYTES = 1 << 31
_ADVICE = "Correct it or remove the column. If it holds labels, --set label_columns=NAME."
# When an edge was made, and how Gephi draws it.
_NOT_OF_THE_EDGE = re.compile(r".*(time|date|timestamp|timeset)|ts|colou?r")


@dataclass
class Features:
    """Columns of numbers under their names, and the table's columns that gave none."""

    rows: int
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # of the labels

    @property
    def array(self) -> np.ndarray:
        array = np.empty((self.rows, len(self.columns)), np.float32)
        for position, values in enumerate(self.columns.values()):
            array[:, position] = values
        return array

    @property
    def description(self) -> str:
        """The hash covers every name, in order, so that a file to predict on can be checked against it."""
        digest = value_digest([name.strip().casefold() for name in self.columns])
        return f"columns {listing(self.columns)} (hash {digest[:8]})"

    def add_categories(self, name: str, categories: list[str], numbers: np.ndarray) -> None:
        """A row without a category gets only zeros."""
        self.columns |= {
            f"{name}={category}": numbers == number for number, category in enumerate(categories)
        }


def node_features(nodes: Table, names: list[str], labels: dict[str, np.ndarray]) -> Features:
    """`labels` has each node's value or class number, or NaN, for each column of labels."""
    _check_points(nodes, names)
    features = Features(len(nodes.row_numbers))
    for name in names:
        categories, values = _read(nodes, name)
        if values is None:
            features.unused.append(name)
        elif _gives_away(name, values, labels):
            features.copies.append(name)
        elif categories:
            features.add_categories(name, categories, values)
        elif (missing := np.isnan(values)).any():
            place = nodes.locate(name, nodes.columns[name][int(missing.argmax())])
            raise BenchmarkError(f"{place} is a missing feature. Fill in a number, or remove the column.")
        else:
            features.columns[name] = values
    return features


def edge_features(edges: Table, names: list[str], labels: dict[str, np.ndarray]) -> Features:
    """A column that is constant, or has gaps or words among its numbers, is left out."""
    features = Features(len(edges.row_numbers))
    for name in names:
        categories, values = _read_if_usable(edges, name)
        if values is None or _gives_away(name, values, labels):
            features.unused.append(name)
        elif categories:
            features.add_categories(name, categories, values)
        elif np.ptp(values) > 0:
            features.columns[name] = values
        else:
            features.unused.append(name)
    return features


def edge_weights(edges: Table, name: str) -> np.ndarray:
    """A blank weight is 1."""
    weights = _plain_numbers(edges, name)
    if weights is None:
        weights = np.nan_to_num(Column(edges, name).as_numbers("Correct or empty the cell."), nan=1)
    return weights


def listed_features(source: str, content: bytes, ids: list[str]) -> np.ndarray:
    """From SNAP's features.json, which lists the numbers of the features that each node has."""
    try:
        listed = json.loads(content)
        lists = [np.array(listed.get(node, []), np.int64).reshape(-1) for node in ids]
        numbers = np.concatenate(lists)
        if numbers.min() < 0 or any(
            type(number) is not int for values in listed.values() for number in values
        ):
            raise ValueError
    except ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        raise BenchmarkError(
            f"{source} must map each node's id to a list of whole feature numbers."
        ) from None
    width = int(numbers.max()) + 1
    if width * len(ids) > MAX_LISTED_FEATURE_BYTES:
        raise BenchmarkError(
            f"{source}: {len(ids):,} nodes by {width:,} features is past the limit of 2 GiB."
        )
    x = np.zeros((len(ids), width), np.uint8)
    x[np.repeat(np.arange(len(ids)), list(map(len, lists))), numbers] = 1
    return x


def _read(table: Table, name: str) -> tuple[list[str], np.ndarray | None]:
    """Any categories, and each row's number or category number. Ids, free text and blanks give neither."""
    values = None if is_id_name(name) else _plain_numbers(table, name)
    if values is None:
        column = Column(table, name)
        if column.is_id or not column.texts:
            return [], None
        # Cells such as `12%` are amounts, which go on to be refused below. A few such as `18-25` are not.
        if not column.is_numeric and (column.kind != "numbers" or column.repeats_values):
            is_category = column.kind != "other" and column.distinct <= MAX_CATEGORIES
            return column.as_classes() if is_category else ([], None)
        values = column.as_numbers(_ADVICE)
    counts_rows = len(values) > 4 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return [], None if counts_rows else values


def _read_if_usable(edges: Table, name: str) -> tuple[list[str], np.ndarray | None]:
    if not _NOT_OF_THE_EDGE.fullmatch(plain(name)):
        with suppress(BenchmarkError):
            return _read(edges, name)
    return [], None


def _plain_numbers(table: Table, name: str) -> np.ndarray | None:
    """Plain numbers are the rule, and NumPy reads them many times faster than a `Column`."""
    cells = table.columns[name]
    if table.decimal_mark == "comma" or _all_read_both_ways(cells):
        return None
    with suppress(ValueError), np.errstate(over="ignore"):
        values = np.array(cells, np.float32)
        if np.isfinite(values).all():
            return values
    return None


def _all_read_both_ways(cells: Sequence[str]) -> bool:
    return "." in "".join(cells) and all(could_be_thousands(cell) for cell in cells if "." in cell)


def _gives_away(name: str, values: np.ndarray, labels: dict[str, np.ndarray]) -> bool:
    """Whether a column is a label again, or a piece of its one-hot code such as `label_cat`."""
    for label, known in labels.items():
        is_named_after = (
            re.match(rf"{re.escape(label)}[\W_]", name, re.IGNORECASE) and np.isin(values, (0, 1)).all()
        )
        if is_copy(values, known) or (
            is_named_after and not np.isin(known[values == 1], known[values == 0]).any()
        ):
            return True
    return False


def _check_points(nodes: Table, names: list[str]) -> None:
    """Where some features have decimal commas, the point in another's 1.250 may separate thousands."""
    with_commas = (name for name in names if "," in "".join(nodes.columns[name]))
    if nodes.decimal_mark == "auto" and any(Column(nodes, name).is_numeric for name in with_commas):
        for name in names:
            if cell := next(
                (cell for cell in nodes.columns[name] if "." in cell and could_be_thousands(cell)), None
            ):
                raise BenchmarkError(
                    f"{nodes.locate(name, cell)} is ambiguous, since other features hold commas. "
                    f"{DECIMAL_ADVICE}"
                )
