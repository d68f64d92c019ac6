"""What the folder names above each image say about its part and class."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from graphprompt_bench.benchmark.core.errors import BenchmarkError

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
EXPECTED = "Use train/<class>/ with optional val/ and test/, or just <class>/."


class Placed(NamedTuple):
    name: str
    part: str
    label: str


def place(names: list[str], path: Path) -> list[Placed]:
    """The images that lie in a class folder, at any depth. Without part folders, all count as `train`."""
    folder_of = [name.rpartition("/")[0] for name in names]
    # macOS spells accents in decomposed form, so one class can arrive under two spellings.
    folders = {key: unicodedata.normalize("NFC", key).split("/") for key in set(folder_of) if key}
    while len({steps[0] for steps in folders.values()}) == 1 and _nested(folders):
        folders = {key: steps[1:] for key, steps in folders.items() if steps[1:]}

    # A train/ with no folders in it is a class, beside car/ and bus/.
    if any(PARTS.get(top.lower()) == "train" for top in _nested(folders)):
        places = {
            key: (PARTS[steps[0].lower()], steps[1])
            for key, steps in folders.items()
            if steps[0].lower() in PARTS and steps[1:]
        }
    else:
        _refuse_parts_as_classes(folders, path)
        places = {key: ("train", steps[0]) for key, steps in folders.items()}
    return [Placed(name, *places[key]) for name, key in zip(names, folder_of, strict=True) if key in places]


def _nested(folders: dict[str, list[str]]) -> set[str]:
    return {steps[0] for steps in folders.values() if steps[1:]}


def _refuse_parts_as_classes(folders: dict[str, list[str]], path: Path) -> None:
    tops = {steps[0] for steps in folders.values()}
    if all(top.lower() in PARTS for top in tops) and not _nested(folders):
        raise BenchmarkError(f"The images in {path} are not in class folders. {EXPECTED}")
    suspects = [top for top in sorted(tops) if PARTS.keys() & re.findall("[a-z]+", top.lower())]
    if len(suspects) > 1 and (len(suspects) == len(tops) or _nested(folders) & set(suspects)):
        listed = " and ".join(f"{top}/" for top in suspects)
        raise BenchmarkError(f"{listed} in {path} look like parts of a split, not classes. {EXPECTED}")
