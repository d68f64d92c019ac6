"""A user's own images, to train on, to evaluate on or to predict."""

import os
from pathlib import Path

import numpy as np

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import Dataset, Split, Task, Unlabelled
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.datasets.images.arrays import read_labelled_arrays, read_pixels
from graphprompt_bench.datasets.images.checking import checked_hashes, fingerprints_of, pixel_hashes
from graphprompt_bench.datasets.images.inputs import ImageArray, ImageFiles, ImageInputs
from graphprompt_bench.datasets.images.labelled import Labelled, labels_in_task, present, task_and_labels
from graphprompt_bench.datasets.images.labelling import label_files, split_files
from graphprompt_bench.datasets.images.layout import EXPECTED, UntestableError
from graphprompt_bench.datasets.images.options import refuse_molecule_options, refuse_without_table
from graphprompt_bench.datasets.images.sources import Folder, is_zip, open_source
from graphprompt_bench.datasets.splits import all_in, hold_out, random_split
from graphprompt_bench.datasets.tables.split_marks import TRAIN, UNMARKED, members, strata_of

VAL_AS_TEST = "given val as test"


def load_folder(path: Path, options: DataOptions) -> Dataset:
    """A folder or zip with class folders or tables of labels, or an `.npz` file."""
    refuse_molecule_options(path.name, options)
    if _is_npz(path):
        refuse_without_table(path.name, options)
    images = read_labelled_arrays(path) if _is_npz(path) else label_files(path, options)
    task, labels = task_and_labels(images, options)
    if task.kind == "multiclass" and task.outputs < 2:
        raise UntestableError(f"{path} has only one class, '{task.names[0]}'. {EXPECTED}")

    split = _split(images, strata_of(task, labels), options)
    if not len(split.val) or not len(split.test):
        raise UntestableError(
            f"{path} has too few distinct images to set some aside for validation and test."
        )
    if task.kind == "multiclass":
        _check_classes_are_trained(path, task, labels, split)
    return _dataset(path, images, task, labels, split)


def read_labelled(path: Path, options: DataOptions, task: Task) -> Dataset:
    """Every labelled image as a test set for a model that was trained on `task`."""
    images = read_labelled_arrays(path) if _is_npz(path) else label_files(path, options, task)
    split = all_in("test", len(images.ids))
    return _dataset(path, images, task, labels_in_task(images, task), split)


def load_without_labels(path: Path, options: DataOptions) -> Dataset:
    """Images to pre-train on, which are none that a run could be tested on."""
    try:
        return load_folder(path, options)
    except BenchmarkError as error:
        dataset = _with_given_split(path, options)
        split = dataset.split
        is_given = options.split == "auto" and len(split.val) + len(split.test) > 0
        # Otherwise the labels decide the split, so its test images are unknown until they can be read.
        if not (is_given or isinstance(error, UntestableError)):
            raise
        if not len(split.train):
            raise BenchmarkError(f"No image in {path} is in the training split.") from error
        return dataset


def read_images(path: Path) -> Unlabelled:
    """One image, those in an `.npz`, or all in a folder or zip at any depth, sorted by relative name."""
    if _is_npz(path):
        pixels, ids, _ = read_pixels(path)
        return Unlabelled(ImageArray(pixels), "image", ids, np.arange(len(ids)))
    if path.is_file() and not is_zip(path):
        files = ImageFiles(Folder(path.parent), [path.name])
    else:
        source = open_source(path)
        files = ImageFiles(source, source.image_names())
    checked_hashes(files)
    return Unlabelled(files, "file", list(files.names), np.arange(len(files)))


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and path.is_file()


def _with_given_split(path: Path, options: DataOptions) -> Dataset:
    """Every image, without labels. One that nothing marks is in the training split."""
    inputs: ImageInputs
    if _is_npz(path):
        pixels, ids, marks = read_pixels(path)
        inputs = ImageArray(pixels)
        hashes = pixel_hashes(pixels)
    else:
        inputs, marks = split_files(path, options)
        ids = list(inputs.names)
        hashes = checked_hashes(inputs)
    split = Split("given", *_marked_members(marks))
    no_labels = np.zeros((len(inputs), 0))
    return _dataset(path, Labelled(inputs, ids, hashes, marks), Task("multilabel", ()), no_labels, split)


def _marked_members(marks: np.ndarray) -> list[np.ndarray]:
    return members(np.where(marks == UNMARKED, TRAIN, marks))


def _dataset(path: Path, images: Labelled, task: Task, labels: np.ndarray, split: Split) -> Dataset:
    # Unlike resolve(), abspath gives `.` a name and still leaves a link its own.
    name = Path(os.path.abspath(path)).name if path.is_dir() else path.stem  # noqa: PTH100
    notes: dict[str, object] = {}
    if columns := present(images.columns):
        notes["label_columns"] = [column.name for column in columns]
        kind = f"{task.outputs} classes" if task.kind == "multiclass" else task.kind
        log.info(
            f"{name}: predicting {listing(c.name for c in columns)} ({kind}) from {columns[0].table.source}."
        )
    if images.left_out:
        notes["images_left_out"] = len(images.left_out)
        log.warning(
            f"{name}: images without a label or a split are left out: {len(images.left_out):,}, "
            f"such as {images.left_out[0]}."
        )
    caveats = []
    if split.rule == VAL_AS_TEST:
        caveats.append(
            "There is no test split, so the validation split is the test set and 10% of train validates."
        )
        log.info(f"{name}: {caveats[0]}")
    return Dataset(
        name,
        task,
        images.inputs,
        labels,
        split,
        digest=value_digest([list(task.names), labels.tolist(), list(images.hashes)]),
        notes=notes,
        fingerprints=fingerprints_of(images.hashes),
        ids=images.ids,
        caveats=tuple(caveats),
    )


def _split(images: Labelled, strata: np.ndarray, options: DataOptions) -> Split:
    """What the data does not give is drawn, with copies of an image kept together."""
    copies = fingerprints_of(images.hashes)
    train, val, test = _marked_members(images.splits)
    if options.split == "random" or len(copies) in (len(train), len(val), len(test)):
        return random_split(strata, options.split_seed, copies)
    if not len(train):
        raise BenchmarkError("No labelled image is in the training split. Add some, or --set split=random.")
    if len(val) and len(test):
        return Split("given", train, val, test)
    tenth = max(1, round(len(train) / 10))
    kept, drawn = hold_out(train, strata[train], tenth, options.split_seed, copies[train])
    return Split("given test", kept, drawn, test) if len(test) else Split(VAL_AS_TEST, kept, drawn, val)


def _check_classes_are_trained(path: Path, task: Task, labels: np.ndarray, split: Split) -> None:
    for name, samples in (("test", split.test), ("val", split.val)):
        if untrained := np.setdiff1d(labels[samples], labels[split.train]).tolist():
            raise UntestableError(
                f"The class '{task.names[untrained[0]]}' in {path} is in {name} but not in train."
            )
