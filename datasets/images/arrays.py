"""Images in an `.npz` file, as MedMNIST and Keras save them. Nothing in it is unpickled."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line, listing
from graphprompt_bench.datasets import archives
from graphprompt_bench.datasets.images.checking import pixel_hashes
from graphprompt_bench.datasets.images.inputs import ImageArray
from graphprompt_bench.datasets.images.labelled import Labelled, has_label
from graphprompt_bench.datasets.images.layout import UntestableError, splits_named_in, words_of
from graphprompt_bench.datasets.tables.columns import Column
from graphprompt_bench.datasets.tables.split_marks import UNMARKED
from graphprompt_bench.datasets.tables.table import Table

_IMAGE_WORDS = {"images", "image", "imgs", "img", "pixels", "x", "data"}
_LABEL_WORDS = {"labels", "label", "targets", "target", "y"}
_CHANNELS = (1, 3, 4)
_EXPECTED = "Name them `images` and `labels`, or `train_images`, `train_labels`, `test_images` and so on."

# The name and the content of an array, for each split.
Arrays = dict[int, tuple[str, np.ndarray]]


def read_pixels(path: Path) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Every image in the file, its name, and its split."""
    return _together(path, _read(path, _IMAGE_WORDS, "images"))


def read_labelled_arrays(path: Path) -> Labelled:
    images = _read(path, _IMAGE_WORDS, "images")
    pixels, ids, splits = _together(path, images)
    table = _label_table(path, images, _read(path, _LABEL_WORDS, "labels"))
    is_kept = has_label([Column(table, name) for name in table.columns])
    if not is_kept.any():
        raise UntestableError(f"{path} has no image with a label.")
    kept = np.flatnonzero(is_kept)
    table = table.take(kept)
    pixels = pixels if is_kept.all() else pixels[kept]
    return Labelled(
        ImageArray(pixels),
        [ids[sample] for sample in kept],
        pixel_hashes(pixels),
        splits[kept],
        columns=[Column(table, name) for name in table.columns],
        left_out=[ids[sample] for sample in np.flatnonzero(~is_kept)],
    )


def _read(path: Path, words: set[str], what: str) -> Arrays:
    """The arrays with one of `words` in their names."""
    found: Arrays = {}
    try:
        with ZipFile(path) as archive:
            archives.check_size(sum(member.file_size for member in archive.infolist()))
        with np.load(path, allow_pickle=False) as file:
            names = file.files
            for name in names:
                own_words = set(words_of(name))
                describes_classes = bool(own_words & {"names", "name"})
                if (
                    not own_words & words
                    or describes_classes
                    or (what == "images" and own_words & _LABEL_WORDS)
                ):
                    continue
                split = min(splits_named_in(name), default=UNMARKED)
                if split in found:
                    raise ValueError(f"both {found[split][0]!r} and {name!r} could be the {what}")
                found[split] = name, np.atleast_1d(file[name])
    except (OSError, EOFError, ValueError, MemoryError, RuntimeError, BadZipFile, zlib.error) as error:
        reason = first_line(error)
        if "allow_pickle" in reason:
            reason = "it holds Python objects, whose loading could run code. Save plain arrays"
        raise BenchmarkError(f"Cannot read {path} ({reason}).") from error
    found = {split: found[split] for split in sorted(found) if len(found[split][1])}
    if not found:
        raise UntestableError(f"{path} has no {what} among its arrays ({listing(names)}). {_EXPECTED}")
    return found


def _together(path: Path, images: Arrays) -> tuple[np.ndarray, list[str], np.ndarray]:
    arrays = [_channels_last(f"{name!r} in {path}", array) for name, array in images.values()]
    if len({array.shape[1:] for array in arrays}) > 1:
        raise BenchmarkError(f"The splits in {path} have images of different shapes.")
    ids = [f"{name}[{row}]" for name, array in images.values() for row in range(len(array))]
    splits = np.repeat(list(images), [len(array) for array in arrays])
    return _eight_bits(path, np.concatenate(arrays)), ids, splits


def _channels_last(subject: str, array: np.ndarray) -> np.ndarray:
    shape = array.shape
    if array.ndim == 4 and shape[3] not in _CHANNELS and shape[1] in _CHANNELS:
        array = array.transpose(0, 2, 3, 1)
    is_images = array.ndim == 3 or (array.ndim == 4 and array.shape[3] in _CHANNELS)
    if not is_images or not array.size or array.dtype.kind not in "buif":
        raise BenchmarkError(
            f"{subject} is {array.dtype} of shape {shape}. Images are numbers of shape (N, H, W), "
            "(N, H, W, C) or (N, C, H, W), with 1, 3 or 4 channels."
        )
    return array[..., 0] if array.shape[3:] == (1,) else array


def _eight_bits(path: Path, pixels: np.ndarray) -> np.ndarray:
    """One scale serves all splits."""
    if pixels.dtype == np.uint8:
        return pixels
    lowest = float(pixels.min())
    highest = float(pixels.max())
    white = 65535 if pixels.dtype == np.uint16 else 255
    if not 0 <= lowest <= highest <= white:
        raise BenchmarkError(
            f"The pixels in {path} run from {lowest:g} to {highest:g}. "
            "Save them from 0 to 1 or from 0 to 255, without normalising."
        )
    white = next(limit for limit in (1, 255, white) if highest <= limit)
    return np.rint(pixels * np.float32(255 / white)).astype(np.uint8)


def _label_table(path: Path, images: Arrays, labels: Arrays) -> Table:
    """The labels as a table's cells, so that they are read by the same rules. A split may have none."""
    width = next(iter(labels.values()))[1][0].size
    headings = ["label"] if width == 1 else [f"label {number}" for number in range(width)]
    rows: list[Sequence[str]] = []
    for split, (image_name, pixels) in images.items():
        label_name, values = labels.get(split, ("", np.full((len(pixels), width), "")))
        if len(values) != len(pixels) or values.size != len(pixels) * width or values.ndim > 2:
            raise BenchmarkError(
                f"{label_name!r} in {path} has shape {values.shape}, and not a row of labels "
                f"for each of the {len(pixels):,} images in {image_name!r}."
            )
        rows += values.reshape(len(values), width).astype(str).tolist()
    columns = dict(zip(headings, zip(*rows, strict=True), strict=True))
    return Table(
        path.name, "", dict(columns), np.arange(1, len(rows) + 1), header_row=1, decimal_mark="point"
    )
