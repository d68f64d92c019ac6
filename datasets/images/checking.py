"""Finds damaged images before training starts, and identifies the sound ones by content."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from graphprompt_bench.benchmark.core.console import progress_bar
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.storage import cache_folder, value_digest, write_text
from graphprompt_bench.datasets.images.inputs import ImageFiles, thread_count

FILES_A_JOB = 64
DAMAGED_NAMES_SHOWN = 5


def checked_hashes(files: ImageFiles) -> list[str]:
    """Each file's SHA-256. The files are also decoded, unless these very contents have passed before."""

    def hash_of(sample: int) -> str:
        return _hash(files.source.read(files.names[sample]))

    def decode(sample: int) -> None:
        files.image(sample, min_side=1)

    hashes = _for_each(files, range(len(files)), "Reading", hash_of)
    distinct = {content: sample for sample, content in reversed(list(enumerate(hashes)))}
    passed = _note_path(value_digest(sorted(distinct)))
    if not _recall(passed):
        _for_each(files, sorted(distinct.values()), "Checking", decode)
        _remember(passed, "passed")
    return hashes


def remembered_hashes(files: ImageFiles) -> list[str]:
    """`checked_hashes` for files in a folder, which are read again only if a size or time stamp changes."""

    def stamp(name: str) -> tuple[str, int, int, int] | None:
        with suppress(OSError):  # The full check names what is missing.
            status = (files.source.path / name).stat()
            return name, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    note = _note_path(value_digest([str(files.source.path), [stamp(name) for name in files.names]]))
    hashes = (_recall(note) or "").split()
    if len(hashes) != len(files):
        hashes = checked_hashes(files)
        _remember(note, "\n".join(hashes))
    return hashes


def pixel_hashes(pixels: np.ndarray) -> list[str]:
    return [_hash(image.tobytes()) for image in pixels]


def fingerprints_of(hashes: Sequence[str]) -> np.ndarray:
    """The first 64 bits of each hash."""
    return np.array([int(content[:16], 16) for content in hashes], np.uint64)


def _for_each[Result](
    files: ImageFiles, samples: Sequence[int], verb: str, work: Callable[[int], Result]
) -> list[Result]:
    """Does `work` in parallel, and reports all its failures together."""
    failures: dict[int, str] = {}

    def job(start: int) -> list[Result]:
        done = []
        for sample in samples[start : start + FILES_A_JOB]:
            try:
                done.append(work(sample))
            except BenchmarkError as error:
                failures[sample] = str(error)
            except Exception as error:
                failures[sample] = files.source.unreadable(files.names[sample], error)
        return done

    with ThreadPoolExecutor(thread_count()) as pool, progress_bar() as bar:
        starts = range(0, len(samples), FILES_A_JOB)
        jobs = bar.track(pool.map(job, starts), len(starts), description=f"{verb} images")
        try:
            results = [result for done in jobs for result in done]
        finally:  # Ctrl-C should not wait for the whole queue.
            pool.shutdown(cancel_futures=True)
    if failures:
        first, *others = sorted(failures)
        shown = ", ".join(files.names[sample] for sample in others[:DAMAGED_NAMES_SHOWN])
        more = f" {len(others):,} more cannot be read, including {shown}." if others else ""
        raise BenchmarkError(failures[first] + more)
    return results


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _note_path(key: str) -> Path:
    return cache_folder() / "checked-images" / key


def _recall(note: Path) -> str | None:
    with suppress(OSError):
        return note.read_text()
    return None


def _remember(note: Path, text: str) -> None:
    with suppress(OSError):  # A read-only cache only costs time.
        write_text(note, text)
