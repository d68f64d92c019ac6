"""Unpacks tar and zip files, so that each result is whole or absent."""

import lzma
import posixpath
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from filelock import FileLock

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line

MAX_UNPACKED_BYTES = 32 << 30
BLOCK_BYTES = 4096  # Even an empty entry takes this much disk.

_FORMAT_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class _Entry(NamedTuple):
    """A file if it has `open`, a link if it has `target` (from the archive's top), and otherwise a folder."""

    name: str
    size: int = 0
    open: Callable[[], Any] | None = None
    target: str | None = None


def unpack(archive: Path, folder: Path, wanted: Sequence[str]) -> None:
    """Puts the `wanted` files and folders of the archive at the same paths in `folder`, if not yet there."""
    draft = folder / f".{archive.name}.unpacking"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f".{archive.name}.lock"):
            missing = [name for name in wanted if not (folder / name).exists()]
            if not missing:
                return
            shutil.rmtree(draft, ignore_errors=True)  # Left by a process that was killed.
            try:
                _extract(archive, draft)
                _move(missing, draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except (OSError, EOFError, RuntimeError, ValueError, *_FORMAT_ERRORS) as error:
        raise BenchmarkError(f"Cannot unpack {archive} ({first_line(error)}).") from error


def _extract(archive: Path, draft: Path) -> None:
    total, links = 0, {}
    with closing(_zip_entries(archive) if _is_zip(archive) else _tar_entries(archive)) as entries:
        for entry in entries:
            if _escapes(entry.name) or _escapes(entry.target or ""):
                raise ValueError(f"{entry.name!r} leads outside the folder")
            total += max(entry.size, BLOCK_BYTES)
            if total > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB")
            path = draft / posixpath.normpath(entry.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if entry.open:
                with entry.open() as source, path.open("wb") as file:
                    shutil.copyfileobj(source, file)
            elif entry.target:
                links[path] = draft / posixpath.normpath(entry.target)
            else:
                path.mkdir(exist_ok=True)
    # Symbolic links are never made, since a chain of harmless ones can still lead outside.
    for path, target in links.items():
        path.hardlink_to(target)


def _move(names: Sequence[str], draft: Path, folder: Path) -> None:
    for name in names:
        if not (draft / name).exists():
            raise ValueError(f"it holds no {name}")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).rename(folder / name)


def _escapes(name: str) -> bool:
    path = PureWindowsPath(posixpath.normpath(name))  # It takes both kinds of slash, and drive letters.
    return bool(path.anchor) or ".." in path.parts


def _is_zip(archive: Path) -> bool:
    with archive.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _beside(name: str, relative: str) -> str:
    return posixpath.join(posixpath.dirname(name), relative)


def _zip_entries(archive: Path) -> Generator[_Entry, None, None]:
    with zipfile.ZipFile(archive) as file:
        for member in file.infolist():
            name = member.filename.replace("\\", "/")
            if stat.S_ISLNK(member.external_attr >> 16):
                with file.open(member) as link:
                    yield _Entry(name, target=_beside(name, link.read(BLOCK_BYTES).decode()))
            elif name.endswith("/"):
                yield _Entry(name)
            else:
                yield _Entry(name, member.file_size, partial(file.open, member))


def _tar_entries(archive: Path) -> Generator[_Entry, None, None]:
    if not tarfile.is_tarfile(archive):
        raise ValueError("it is not a tar or zip file")
    with tarfile.open(archive) as file:
        for member in file:
            if member.isfile():
                yield _Entry(member.name, member.size, partial(file.extractfile, member))
            elif member.isdir():
                yield _Entry(member.name)
            elif member.issym():
                yield _Entry(member.name, target=_beside(member.name, member.linkname))
            elif member.islnk():
                yield _Entry(member.name, target=member.linkname)
            else:
                raise ValueError(f"{member.name!r} is not a file, folder or link")
        # tarfile stops quietly at a cut or broken header. A whole archive ends in a block or two of zeros.
        has_last_block = file.fileobj.tell() >= file.offset + tarfile.BLOCKSIZE
        rest = file.fileobj.read(1 << 20)  # Reading to the end also checks gzip's CRC.
        if not has_last_block or any(rest[: tarfile.BLOCKSIZE]):
            raise ValueError("it is cut short or damaged")
