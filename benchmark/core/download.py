"""Downloads that are whole and checked, or absent."""

import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from filelock import FileLock

from graphprompt_bench.benchmark.core.console import progress_bar
from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError, first_line
from graphprompt_bench.benchmark.core.storage import atomic_path, file_digest

TIMEOUT_SECONDS = 15


def is_offline(requested: bool = False) -> bool:
    return requested or os.environ.get("GRAPHPROMPT_OFFLINE", "").lower() not in ("", "0", "false")


@dataclass(frozen=True)
class Remote:
    """A file on the web. `checksum`, where one is known, reads `algorithm:hex`."""

    url: str
    checksum: str | None = None

    @property
    def filename(self) -> str:
        return self.url.rsplit("/", 1)[-1]

    def matches(self, path: Path) -> bool:
        if self.checksum is None:
            return True
        algorithm, expected = self.checksum.split(":")
        return file_digest(path, algorithm) == expected

    def fetch(self, folder: Path, offline: bool = False) -> Path:
        """The file's checked copy in `folder`, downloaded first if it is not there."""
        target = folder / self.filename
        if target.exists():
            if not self.matches(target):
                raise BenchmarkError(f"{target} is not the file at {self.url}: its hash differs. Remove it.")
            return target
        advice = f"Download {self.url} and put it in {folder}"
        if is_offline(offline):
            raise UnavailableError(f"{self.filename} is missing and downloads are off. {advice}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / f".{self.filename}.lock"):
                if not target.exists():
                    self._download(target)
        except (OSError, HTTPException) as error:
            raise UnavailableError(
                f"Could not get {self.filename} ({first_line(error)}). {advice}"
            ) from error
        return target

    def _download(self, target: Path) -> None:
        request = Request(self.url, headers={"User-Agent": "graphprompt-bench"})
        with atomic_path(target) as draft, urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            with draft.open("wb") as file, progress_bar() as bar:
                task = bar.add_task(self.filename, total=response.length)
                while chunk := response.read(1 << 20):
                    bar.advance(task, file.write(chunk))
            if response.length:
                raise OSError("the transfer was cut short")
            if not self.matches(draft):
                raise OSError("its hash is not the published one")
