"""Readers of the public sets' own layouts. Each is given the folder that its downloads go into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Part:
    """An official part. `images` are paths, or uint8 (N, H, W, 3) pixels from files with a checked hash."""

    images: Sequence[Path] | np.ndarray
    labels: Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Listing:
    """`tracks`, where given, names the video that each training image is a frame of."""

    classes: Sequence[str]
    train: Part
    test: Part
    val: Part | None = None
    tracks: Sequence[str] | None = None


def dtd(folder: Path) -> Listing:
    from torchvision.datasets import DTD

    parts = [DTD(folder.parent, split, partition=1, download=False) for split in ("train", "test", "val")]
    train, test, val = (Part(part._image_files, part._labels) for part in parts)
    return Listing(parts[0].classes, train, test, val)


def flowers(folder: Path) -> Listing:
    from torchvision.datasets import Flowers102

    parts = (Flowers102(folder.parent, split, download=False) for split in ("train", "test", "val"))
    train, test, val = (Part(part._image_files, part._labels) for part in parts)
    return Listing(Flowers102.classes, train, test, val)


def food101(folder: Path) -> Listing:
    from torchvision.datasets import Food101

    parts = [Food101(folder, split, download=False) for split in ("train", "test")]
    train, test = (Part(part._image_files, part._labels) for part in parts)
    return Listing(parts[0].classes, train, test)


def cifar(folder: Path, classes: int) -> Listing:
    from torchvision.datasets import CIFAR10, CIFAR100

    # These files are pickles. torchvision checks the md5 of each before it opens any.
    parts = [{10: CIFAR10, 100: CIFAR100}[classes](folder, train, download=False) for train in (True, False)]
    train, test = (Part(part.data, part.targets) for part in parts)
    return Listing(parts[0].classes, train, test)


def svhn(folder: Path) -> Listing:
    from torchvision.datasets import SVHN

    parts = (SVHN(folder, split, download=False) for split in ("train", "test"))
    train, test = (Part(part.data.transpose(0, 2, 3, 1), part.labels) for part in parts)
    return Listing(list("0123456789"), train, test)


def gtsrb(folder: Path) -> Listing:
    from torchvision.datasets import GTSRB

    parts = (GTSRB(folder.parent, split, download=False)._samples for split in ("train", "test"))
    train, test = (Part([Path(path) for path, _ in part], [label for _, label in part]) for part in parts)
    # Training files are named <class>/<track>_<frame>.ppm.
    tracks = [str(path).rpartition("_")[0] for path in train.images]
    return Listing([f"{label:05}" for label in sorted(set(train.labels))], train, test, tracks=tracks)


def dogs(folder: Path) -> Listing:
    from scipy.io import loadmat

    lists = [loadmat(folder / f"{split}_list.mat", squeeze_me=True) for split in ("train", "test")]
    train, test = (
        Part([folder / "Images" / f"{name}.jpg" for name in part["annotation_list"]], part["labels"] - 1)
        for part in lists
    )
    breeds = {label: path.parent.name for path, label in zip(train.images, train.labels, strict=True)}
    return Listing([breeds[label].partition("-")[2] for label in range(len(breeds))], train, test)


def birds(folder: Path, name: str) -> Listing:
    """CUB's layout, which NABirds shares. NABirds also lists inner nodes of its taxonomy, with no images."""
    base = folder / name
    files, kinds, trains, names = (
        _read_pairs(base / f"{table}.txt")
        for table in ("images", "image_class_labels", "train_test_split", "classes")
    )
    numbers = {kind: number for number, kind in enumerate(sorted(set(kinds.values()), key=int))}
    parts = ([image for image in files if trains[image] == flag] for flag in "10")
    train, test = (
        Part([base / "images" / files[image] for image in part], [numbers[kinds[image]] for image in part])
        for part in parts
    )
    return Listing([names[kind] for kind in numbers], train, test)


def _read_pairs(path: Path) -> dict[str, str]:
    lines = filter(None, map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()))
    return dict(line.split(maxsplit=1) for line in lines)
