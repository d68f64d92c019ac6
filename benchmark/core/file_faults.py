"""Tells a whole file from what a failing server sends in its place, where no checksum can."""

import gzip
import os
import pickletools
import re
import tarfile
import zipfile
import zlib
from pathlib import Path

_WEB_PAGE = re.compile(rb"\W*<.*?\b(html|head|body|title|script|error)\b", re.IGNORECASE | re.DOTALL)
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_TAR_MAGIC_OFFSET = 257


def format_fault(path: Path, name: str) -> str | None:
    """What is wrong with the file, by the format that its first bytes or its published `name` show."""
    with path.open("rb") as file:
        start = file.read(1024)
    if not start.strip():
        return "it is empty"
    if _WEB_PAGE.match(start):
        return "it is a web page"

    if start.startswith(b"PK\x03\x04") or name.endswith((".zip", ".npz")):
        is_whole = zipfile.is_zipfile(path)
    elif start.startswith(b"\x1f\x8b") or name.endswith((".gz", ".tgz")):
        is_whole = _is_whole_gzip(path)
    elif start.startswith(b"ustar", _TAR_MAGIC_OFFSET):
        is_whole = _is_whole_tar(path)
    elif _PICKLE.match(start) and not name.endswith(".safetensors"):  # whose first bytes are any number
        is_whole = _is_whole_pickle(path)
    else:
        return None
    return None if is_whole else "it is cut short or damaged"


def _is_whole_gzip(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)  # This decompresses it all, and checks the CRC.
    except gzip.BadGzipFile, EOFError, zlib.error:
        return False
    return True


def _is_whole_tar(path: Path) -> bool:
    """A tar file is made of whole blocks, and the last is zeros."""
    if path.stat().st_size % tarfile.BLOCKSIZE:
        return False
    with path.open("rb") as file:
        file.seek(-tarfile.BLOCKSIZE, os.SEEK_END)
        return not any(file.read())


def _is_whole_pickle(path: Path) -> bool:
    """Parses the instructions, and carries out none."""
    try:
        with path.open("rb") as file:
            for _ in pickletools.genops(file):
                pass
    except ValueError:
        return False
    return True
