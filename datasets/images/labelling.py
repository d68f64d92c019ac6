"""Gives each image in a folder or zip its label and split, from its folders and the tables beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.datasets.images.checking import checked_hashes
from graphprompt_bench.datasets.images.inputs import ImageFiles
from graphprompt_bench.datasets.images.label_tables import LEFT_OUT, ImageRows, read_image_rows
from graphprompt_bench.datasets.images.labelled import Labelled, has_label, present
from graphprompt_bench.datasets.images.layout import Layout, UntestableError, words_of
from graphprompt_bench.datasets.images.options import refuse_without_table
from graphprompt_bench.datasets.images.sources import open_source
from graphprompt_bench.datasets.tables.columns import Column
from graphprompt_bench.datasets.tables.known_task import columns_for
from graphprompt_bench.datasets.tables.labels import (
    choose_labels,
    label_candidates,
    label_option,
    requested_labels,
    undecided,
)
from graphprompt_bench.datasets.tables.split_marks import TEST, TRAIN, UNMARKED, VAL
from graphprompt_bench.datasets.tables.table import Table

# The value of `label_columns` that chooses the class folders over a table's columns.
FOLDERS = "folder"
# Columns named with these alone describe the file or a box in it, and are labels only on request.
_GEOMETRY_WORDS = {
    *("width", "height", "w", "h", "channels", "size", "image", "img", "file", "original"),
    *("roi", "box", "bbox", "x", "y", "min", "max", "xmin", "xmax", "ymin", "ymax"),
}


def label_files(path: Path, options: DataOptions, task: Task | None = None) -> Labelled:
    """With a saved run's `task`, the labels are the ones that it predicts."""
    source = open_source(path)
    names = source.image_names()
    layout = Layout(names)
    rows = read_image_rows(source, names, layout, options)
    classes = {name: label for name in names if (label := layout.place(name).label)}
    # One folder is a class only for a run that knows it, and is otherwise where the images are kept.
    has_classes = len(layout.classes) > 1 or bool(task and layout.classes.intersection(task.names))

    columns: Sequence[Column | None] = []
    if rows is None:
        if task is None and options.label_columns != FOLDERS:
            refuse_without_table(path.name, options)
    elif options.label_columns == FOLDERS and FOLDERS not in rows.table.columns:
        classes |= _classes_from_tables(rows, classes, is_chosen=True)
    elif has_classes and not options.label_columns and (task is None or task.kind == "multiclass"):
        classes |= _classes_from_tables(rows, classes, is_chosen=False)
    else:
        columns = _label_columns(rows.table, options, task)

    if rows and columns:
        row_of = _labelled_rows(rows, present(columns))
        labelled = sorted(row_of)
    else:
        layout.check_classes(path)
        labelled = sorted(classes)
    splits = _splits(labelled, layout, rows if options.split == "auto" and task is None else None)
    kept = [name for name in labelled if splits[name] != LEFT_OUT]

    files = ImageFiles(source, kept)
    images = Labelled(
        files,
        kept,
        checked_hashes(files),
        np.array([splits[name] for name in kept]),
        left_out=sorted(set(names) - set(kept)),
    )
    if rows and columns:
        return replace(images, columns=_in_order(rows.table, columns, [row_of[name] for name in kept]))
    return replace(images, classes=[classes[name] for name in kept])


def split_files(path: Path, options: DataOptions) -> tuple[ImageFiles, np.ndarray]:
    """Every image, and the split that its folders and the tables give it. No label is read."""
    source = open_source(path)
    names = source.image_names()
    layout = Layout(names)
    rows = read_image_rows(source, names, layout, options) if options.split == "auto" else None
    splits = _splits(names, layout, rows)
    return ImageFiles(source, names), np.array([splits[name] for name in names])


def _candidates(table: Table) -> list[Column]:
    def is_geometry(name: str) -> bool:
        words = set(words_of(name))
        return bool(words) and words <= _GEOMETRY_WORDS and name.casefold() not in ("y", "size")

    return label_candidates(table, [name for name in table.columns if not is_geometry(name)])


def _label_columns(table: Table, options: DataOptions, task: Task | None) -> Sequence[Column | None]:
    if task is not None:
        one_hot = [Column(table, name) for name in task.names if name in table.columns]
        return (
            one_hot if task.kind == "multiclass" and len(one_hot) > 1 else columns_for(task, table, options)
        )
    if requested := requested_labels(table, options):
        return requested
    candidates = _candidates(table)
    if not candidates and len(table.columns) == 1 and not table.header_row:  # A list's second column.
        return [Column(table, name) for name in table.columns]
    if not candidates:
        advice = (
            f" Choose among {listing(table.columns)} with --set label_columns=NAME." if table.columns else ""
        )
        raise UntestableError(
            f"{table.source} lists images, and has no column that looks like labels.{advice}"
        )
    return choose_labels(candidates)


def _classes_from_tables(rows: ImageRows, classes: dict[str, str], is_chosen: bool) -> dict[str, str]:
    """Classes for the images outside the class folders, from a column that holds the same classes.

    A table that labels the images in other ways leaves in doubt whether the folders are classes at all.
    """
    for name in rows.table.columns:
        column = Column(rows.table, name)
        if meaning := _as_folder_classes(column, rows.images, classes):
            unplaced = [row for row, image in enumerate(rows.images) if image not in classes]
            if not any(rows.images[row] for row in unplaced):
                return {}
            row_of = _labelled_rows(rows, [column], unplaced)
            cells = {image: column.cells[row].strip() for image, row in row_of.items()}
            return {image: meaning.get(cell, cell) for image, cell in cells.items()}

    in_folders = rows.table.take(np.flatnonzero([image in classes for image in rows.images]))
    rivals = _candidates(in_folders) if len(in_folders.row_numbers) else []
    if rivals and not is_chosen:
        raise undecided(rivals, f", or with {label_option(FOLDERS)} for the names of the images' folders")
    return {}


def _as_folder_classes(column: Column, images: list[str], classes: dict[str, str]) -> dict[str, str]:
    """The class that each value stands for, if the column goes one to one with the folders or names them."""
    cells = [cell.strip() for cell in column.cells]
    pairs = {
        (cell, classes[image]) for cell, image in zip(cells, images, strict=True) if cell and image in classes
    }
    meaning = dict(pairs)
    if len(pairs) > 1:
        return meaning if len(pairs) == len(meaning) == len(set(meaning.values())) else {}
    known = set(classes.values())
    named = [cell for cell in cells if cell in known]
    return {cell: cell for cell in named} if 2 * len(named) > sum(map(bool, cells)) else {}


def _labelled_rows(
    rows: ImageRows, columns: list[Column], among: Sequence[int] | None = None
) -> dict[str, int]:
    """The row that labels each image. A labelled row must name one image, and rows must agree."""
    is_labelled = has_label(columns)
    row_of: dict[str, int] = {}
    for row in range(len(rows.images)) if among is None else among:
        if not is_labelled[row]:
            continue
        if row in rows.faults:
            raise BenchmarkError(f"{rows.locate(row)}: {rows.faults[row]}.")
        first = row_of.setdefault(rows.images[row], row)
        if any(_value(column, row) != _value(column, first) for column in columns):
            places = f"{rows.locate(first)}, and another in {rows.locate(row)}"
            raise BenchmarkError(f"{rows.images[row]} has one label in {places}.")
    if not row_of:
        raise UntestableError(f"{rows.table.source} has no labels in {listing(c.name for c in columns)}.")
    return row_of


def _value(column: Column, row: int) -> float | str | None:
    cell = column.cells[row]
    return column.numbers.get(cell, column.texts.get(cell))


def _splits(names: list[str], layout: Layout, rows: ImageRows | None) -> dict[str, int]:
    """Where a folder and the tables disagree, the image is held out, so that no test image is trained on.

    That also lets val.txt be drawn from train/, or from the table of all labels, which is called train.csv.
    """
    splits = {name: layout.place(name).split for name in names}
    if rows is None:
        return splits
    held_out: dict[str, int] = {}
    for row, (image, split) in enumerate(zip(rows.images, rows.splits, strict=True)):
        if image not in splits or split == UNMARKED:
            continue
        if split in (VAL, TEST):
            first = held_out.setdefault(image, row)
            if rows.splits[first] != split:
                raise BenchmarkError(
                    f"{image} is in one split in {rows.locate(first)}, and in another in {rows.locate(row)}. "
                    "Keep one of them, or --set split=random."
                )
        if split in (VAL, TEST) or splits[image] in (UNMARKED, TRAIN):
            splits[image] = split

    if TRAIN in splits.values() and (unmarked := [name for name in names if splits[name] == UNMARKED]):
        log.warning(f"{len(unmarked):,} images are in no split, such as {unmarked[0]}.")
        splits |= dict.fromkeys(unmarked, LEFT_OUT)
    return splits


def _in_order(table: Table, columns: Sequence[Column | None], rows: list[int]) -> list[Column | None]:
    cells: dict[str, Sequence[str]] = {
        column.name: [column.cells[row] for row in rows] for column in present(columns)
    }
    ordered = replace(table, columns=cells, row_numbers=table.row_numbers[rows])
    return [column and Column(ordered, column.name) for column in columns]
