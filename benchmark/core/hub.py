"""Weights on the Hugging Face hub."""

import logging
from dataclasses import dataclass
from pathlib import Path

from graphprompt_bench.benchmark.core.download import Remote, is_offline
from graphprompt_bench.benchmark.core.errors import UnavailableError, first_line


@dataclass(frozen=True)
class HubFile(Remote):
    """A model's weights, fetched by the hub's own client and kept in its cache, which timm shares."""

    repository: str = ""

    @classmethod
    def of(cls, repository: str, checksum: str | None = None, filename: str = "model.safetensors") -> HubFile:
        url = f"https://huggingface.co/{repository}/resolve/main/{filename}"
        return cls(url, checksum, repository)

    def fetch(self, folder: Path, offline: bool = False) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (folder / self.filename).exists():
            return super().fetch(folder, offline)
        cached = try_to_load_from_cache(self.repository, self.filename)
        if isinstance(cached, str) and not self.fault(Path(cached)):
            return Path(cached)
        if is_offline(offline):
            return super().fetch(folder, offline)

        failure = f"Could not get {self.repository}"
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            path = hf_hub_download(self.repository, self.filename, force_download=isinstance(cached, str))
        except Exception as error:  # The hub's errors have no common base.
            reason = first_line(error.__cause__ or error)
            raise UnavailableError(f"{failure} ({reason}). {self.advice(folder)}") from error
        if fault := self.fault(Path(path)):
            raise UnavailableError(f"{failure} ({fault}). {self.advice(folder)}")
        return Path(path)
