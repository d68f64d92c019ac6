"""The `pretrain` command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphprompt_bench.benchmark.core.console import showing_messages
from graphprompt_bench.benchmark.core.data import DataRequest
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.device import choose_device
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.overrides import Assignments, parse_assignments
from graphprompt_bench.benchmark.core.plugins import load_plugins
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.training.pretraining import Pretraining
from graphprompt_bench.datasets.graphs.shaping import shape
from graphprompt_bench.datasets.sources import load_for_pretraining


def pretrain(
    backbone: str,
    dataset: Any,
    out: str | Path,
    *,
    objective: str = "edge_pred",
    epochs: int | None = None,
    seed: int = 0,
    set: Assignments = None,
    half: bool = False,
    overwrite: bool = False,
    plugin: str | Path | Iterable[str | Path] | None = None,
    data_root: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
    verbose: bool = False,
) -> Path:
    """Trains a backbone and writes a safetensors file that `weights=` accepts.

    `dataset` is a name, a path or PyG objects, as in `run`. Data that comes with a split gives only its
    training split. Any other gives every sample.
    """
    if not isinstance(backbone, str):
        raise BenchmarkError(
            f"pretrain takes a backbone's name, such as gcn, not a {type(backbone).__name__}."
        )
    path = Path(out).expanduser()
    if path.suffix != ".safetensors":
        raise BenchmarkError(f"--out must name a .safetensors file, not {path}.")
    if path.exists() and not overwrite:  # even ours, since saved runs need the very file
        raise BenchmarkError(f"{path} exists. Choose another --out, or pass --overwrite to replace it.")
    values = parse_assignments(set) | ({} if epochs is None else {"epochs": epochs})
    data_keys = [key for key in values if key.removeprefix("data.") in DataOptions.model_fields]
    options = DataOptions.parse({key.removeprefix("data."): values.pop(key) for key in data_keys})
    with showing_messages(verbose):
        load_plugins(plugin or [])
        request = DataRequest(data_folder(data_root), offline, options)
        needs_labels = OBJECTIVES[objective].needs_labels
        data = load_for_pretraining(dataset, request, needs_labels)
        plan = Pretraining.of(backbone, objective, shape(data, options), values, seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        plan.train(path, choose_device(device), half, offline=offline)
    return path
