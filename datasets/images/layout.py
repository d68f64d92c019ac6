"""What the folder names above each image say about its split and class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.datasets.tables.split_marks import SPLIT_WORDS, TRAIN, UNMARKED, VAL

EXPECTED = "Use <class>/ folders, under train/, val/ and test/ if you like, or add a table of labels."

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT_IN_WORD = re.compile(
    r"(training|train|validation|valid|val|testing|test)(set|data|images|labels|list)"
)
_CONTAINERS = {"images", "image", "imgs", "img", "data"}

# The steps of each folder's path, by that path.
Folders = dict[str, list[str]]


class UntestableError(BenchmarkError):
    """Images without labels, or with too few, so that no run could draw a test split from them."""


class Place(NamedTuple):
    """The defaults are for what the folders do not say."""

    split: int = UNMARKED
    label: str = ""


class Layout:
    """Splits and classes, read from the uppermost folders that differ between images."""

    def __init__(self, names: Iterable[str]) -> None:
        paths = {name.rpartition("/")[0] for name in names} - {""}
        # macOS spells accents in decomposed form, so one class can arrive under two spellings.
        folders = {path: unicodedata.normalize("NFC", path).split("/") for path in paths}
        while len(_tops(folders)) == 1 and _nested(folders):
            folders = _one_step_down(folders)
        self._folders = folders
        self._splits = _split_folders(folders)
        if self._splits:
            self._places = _places_within_splits(folders, self._splits)
        else:
            self._places = {path: Place(label=steps[0]) for path, steps in folders.items()}

    def place(self, name: str) -> Place:
        return self._places.get(name.rpartition("/")[0], Place())

    def is_in_class_folder(self, name: str) -> bool:
        return not self.classes.isdisjoint(unicodedata.normalize("NFC", name).split("/")[:-1])

    @cached_property
    def classes(self) -> set[str]:
        return {place.label for place in self._places.values()} - {""}

    def check_classes(self, path: Path) -> None:
        """Refuses folders that cannot be meant as classes."""
        tops = _tops(self._folders)
        if not self.classes or (
            not _nested(self._folders) and all(top.lower() in SPLIT_WORDS for top in tops)
        ):
            error = UntestableError if len(self.classes) < 2 else BenchmarkError
            raise error(f"The images in {path} are not in class folders. {EXPECTED}")
        suspects = [top for top in sorted(tops) if splits_named_in(top)]
        if self._splits or len(suspects) < 2:
            return
        if len(suspects) == len(tops) or _nested(self._folders) & set(suspects):
            listed = " and ".join(f"{top}/" for top in suspects)
            raise BenchmarkError(f"{listed} in {path} look like splits, not classes. {EXPECTED}")


def words_of(name: str) -> list[str]:
    """`seg_train`, `trainLabels` and `testset` are two words each. Digits are dropped."""
    words: list[str] = []
    for word in _WORD.findall(name):
        joined = _SPLIT_IN_WORD.fullmatch(word.lower())
        words += joined.groups() if joined else [word.lower()]
    return words


def splits_named_in(name: str) -> set[int]:
    words = words_of(name)
    return (
        {TRAIN, VAL} if "trainval" in words else {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    )


def _tops(folders: Folders) -> set[str]:
    return {steps[0] for steps in folders.values()}


def _nested(folders: Folders) -> set[str]:
    return {steps[0] for steps in folders.values() if steps[1:]}


def _one_step_down(folders: Folders) -> Folders:
    return {path: steps[1:] for path, steps in folders.items() if steps[1:]}


def _split_folders(folders: Folders) -> dict[str, int]:
    """The top folders that are splits: those whose names differ only in the split, as `seg_train`'s do.

    That leaves `bullet_train` and `test_tube` as classes, and also a flat `train` beside `car` and `bus`.
    """
    families: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for top in _tops(folders):
        named = splits_named_in(top)
        if len(named) == 1:
            other_words = tuple(word for word in words_of(top) if word not in SPLIT_WORDS)
            families[other_words][top] = named.pop()

    def is_a_set_of_splits(family: dict[str, int]) -> bool:
        training = {top for top, split in family.items() if split == TRAIN}
        is_plain = any(top.lower() in SPLIT_WORDS for top in training & _nested(folders))
        return bool(training) and (len(training) < len(family) or is_plain)

    found = {words: family for words, family in families.items() if is_a_set_of_splits(family)}
    if () in found:
        return found[()]
    return next(iter(found.values())) if len(found) == 1 else {}


def _places_within_splits(folders: Folders, splits: dict[str, int]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    classes: set[str] = set()
    for top, split in sorted(splits.items(), key=lambda item: item[1] != TRAIN):
        inside = {path: steps for path, steps in folders.items() if steps[0] == top}
        places |= dict.fromkeys(inside, Place(split))
        inside = _one_step_down(inside)
        # A lone `images/`, or the split's name again, is no class.
        while len(tops := _tops(inside)) == 1 and not tops & classes and _is_container(tops.pop(), split):
            inside = _one_step_down(inside)
        places |= {path: Place(split, steps[0]) for path, steps in inside.items()}
        classes |= _tops(inside)
    return places


def _is_container(name: str, split: int) -> bool:
    return name.lower() in _CONTAINERS or splits_named_in(name) == {split}
