"""Unpacks tar and zip files, so that each result is whole or absent."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line

MAX_UNPACKED_BYTES = 32 << 30
BLOCK_BYTES = 4096  # Even an empty entry takes this much disk.

_FORMAT_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpack(archive: Path, folder: Path, wanted: Sequence[str]) -> None:
    """Puts the `wanted` files and folders of the archive at the same paths in `folder`, if not yet there."""
    if not _missing(wanted, folder):  # Taking the lock would need a folder that can be written.
        return
    draft = folder / f".{archive.name}.unpacking"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f".{archive.name}.lock"):
            missing = _missing(wanted, folder)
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


def _missing(names: Sequence[str], folder: Path) -> list[str]:
    return [name for name in names if not (folder / name).exists()]


def _extract(archive: Path, draft: Path) -> None:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            tar.extractall(draft, _tar_members(tar), filter="data")
    elif zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as file:
            check_size(sum(max(member.file_size, BLOCK_BYTES) for member in file.infolist()))
            file.extractall(draft)  # It makes no links, and keeps every path inside the folder.
    else:
        raise ValueError("it is not a whole tar or zip file")


def _tar_members(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Files and folders only: no dataset needs links, and chains of them have got past the data filter."""
    total = 0
    for member in tar:
        total += max(member.size, BLOCK_BYTES)
        check_size(total)
        if member.isfile() or member.isdir():
            yield member
    # tarfile stops quietly at a cut or broken header. A whole archive ends in a block or two of zeros.
    has_last_block = tar.fileobj.tell() >= tar.offset + tarfile.BLOCKSIZE
    rest = tar.fileobj.read(1 << 20)  # Reading to the end also checks gzip's CRC.
    if not has_last_block or any(rest[: tarfile.BLOCKSIZE]):
        raise ValueError("it is cut short or damaged")


def check_size(total: int) -> None:
    if total > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB")


def _move(names: Sequence[str], draft: Path, folder: Path) -> None:
    if absent := _missing(names, draft):
        raise ValueError(f"it holds no {absent[0]}")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).rename(folder / name)
