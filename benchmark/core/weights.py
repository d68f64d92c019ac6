"""Pre-trained weights: where they come from, what they expect, and their file formats."""

import json
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.download import Remote, is_offline
from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError, first_line
from graphprompt_bench.benchmark.core.storage import write_bytes

State = dict[str, Tensor]
TENSOR_FILE_FORMAT = 1
_HEADER_KEY = "graphprompt_bench"


@dataclass(frozen=True)
class HubFile(Remote):
    """A model's weights on the Hugging Face hub, kept in the hub's own cache."""

    repository: str = ""

    @classmethod
    def of(cls, repository: str, checksum: str | None = None) -> "HubFile":
        return cls(
            f"https://huggingface.co/{repository}/resolve/main/model.safetensors", checksum, repository
        )

    def fetch(self, folder: Path, offline: bool = False) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (folder / self.filename).exists():
            return super().fetch(folder, offline)
        path = try_to_load_from_cache(self.repository, self.filename)
        if not isinstance(path, str):
            logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
            try:
                path = hf_hub_download(self.repository, self.filename, local_files_only=is_offline(offline))
            except Exception as error:  # the hub's errors have no common base
                raise UnavailableError(
                    f"Could not get {self.repository}. Download {self.url} and put it in {folder}"
                ) from error
        return super().fetch(Path(path).parent, offline=True)


@dataclass(frozen=True)
class Weights:
    """A set of weights, with what it was trained on and how it wants its images."""

    source: Remote | Path | None = None
    data: str = "unknown"
    objective: str = "unknown"
    modality: Modality = "image"
    image_size: int = 224
    crop_fraction: float = 0.9
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)
    name: str = ""  # set on loading, as are the rest
    feature_width: int | None = None
    digest: str = ""
    is_own_file: bool = False  # given by path, and not by tag
    recipe: str | None = None  # a hash of how `pretrain` made them
    labelled_split: str | None = None  # the hash of the split whose training labels they learned


def tensor_bytes(state: State, header: dict[str, Any]) -> bytes:
    """A safetensors file that carries a versioned JSON header."""
    tensors = {key: value.detach().cpu().contiguous() for key, value in state.items()}
    return save(tensors, {_HEADER_KEY: json.dumps({"format": TENSOR_FILE_FORMAT, **header})})


def write_tensors(path: Path, state: State, header: dict[str, Any]) -> None:
    write_bytes(path, tensor_bytes(state, header))


def read_tensors(path: Path) -> tuple[State, dict[str, Any]]:
    """A safetensors or torch file's tensors, and our header if it has one. No code in the file ever runs."""
    if path.suffix.lower() != ".safetensors":
        return _read_torch_file(path), {}
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "{}"))
            state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not iterable)
    except (SafetensorError, ValueError) as error:
        raise BenchmarkError(f"{path} is damaged: {first_line(error)}") from error
    if header.get("format", 0) > TENSOR_FILE_FORMAT:
        raise BenchmarkError(f"{path} was written by a newer graphprompt-bench. Upgrade to read it.")
    return state, header


def _read_torch_file(path: Path) -> State:
    try:
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise BenchmarkError(
            f"{path} is not a checkpoint of plain tensors: it is damaged, or loading it would run code."
        ) from error
    for wrapper in ("state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
            content = content[wrapper]
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise BenchmarkError(f"{path} does not hold a state dict.")
    return {str(key).removeprefix("module."): value for key, value in content.items()}
