"""The files of a graph dataset, in a folder or a zip."""

import lzma
import os
import pickle
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname
from typing import Self
from zipfile import BadZipFile

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.datasets.images.sources import Folder, Source, open_source

_DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, lzma.LZMAError, pickle.UnpicklingError)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RuntimeError, OverflowError)


@contextmanager
def reading(subject: object) -> Iterator[None]:
    """Turns what parsers raise at a damaged file into one line."""
    try:
        yield
    except (*_DAMAGE, *_MALFORMED) as error:
        raise BenchmarkError(f"Could not read {subject} ({first_line(error)}).") from error


@dataclass(frozen=True)
class Files:
    source: Source
    names: list[str]

    @classmethod
    def within(cls, path: Path) -> Self:
        source = open_source(path)
        return cls(source, sorted(source.file_names()))

    @classmethod
    def beside(cls, path: Path) -> Self:
        with reading(path.parent):
            return cls(Folder(path.parent), sorted(file.name for file in path.parent.iterdir()))

    @property
    def title(self) -> str:
        # Unlike resolve(), abspath gives `..` a name and still leaves a link its own.
        path = Path(os.path.abspath(self.source.path))  # noqa: PTH100
        return path.name if path.is_dir() else path.stem

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self.names if re.fullmatch(pattern, basename(name), re.IGNORECASE)]

    def find(self, pattern: str, next_to: str | None = None) -> str | None:
        """The uppermost file of such a name, or the one in the same folder as another."""
        found = [
            name for name in self.matching(pattern) if next_to is None or dirname(name) == dirname(next_to)
        ]
        found.sort(key=lambda name: name.count("/"))
        if len(found) > 1 and found[0].count("/") == found[1].count("/"):
            raise BenchmarkError(
                f"{self.source.path} holds both {found[0]} and {found[1]}. Give each dataset its own folder."
            )
        return found[0] if found else None

    def read(self, name: str) -> bytes:
        with reading(self.source.path / name):
            return self.source.read(name)
