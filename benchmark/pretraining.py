"""Pre-training a backbone from scratch."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.console import progress_bar, say
from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Dataset, Split, Task, Unlabelled
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.loading import untrained_backbone
from graphprompt_bench.benchmark.core.registry import BACKBONES, DATASETS, OBJECTIVES, canonical
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.core.weights import write_tensors
from graphprompt_bench.benchmark.overrides import Assignments, distribute, parse_assignments
from graphprompt_bench.benchmark.training.machine import choose_device, seeded
from graphprompt_bench.benchmark.training.optimiser import Optimiser, checked_loss
from graphprompt_bench.benchmark.training.parts import LabelledPart
from graphprompt_bench.benchmark.training.settings import Settings
from graphprompt_bench.datasets.sources import load_dataset, read_unlabelled

DEFAULTS = {"epochs": 10, "batch_size": 256, "schedule": "cosine"}


def pretrain(
    backbone: str,
    dataset: str | Path,
    out: str | Path,
    *,
    objective: str = "edge_pred",
    epochs: int | None = None,
    seed: int = 0,
    set: Assignments = None,
    half: bool = False,
    data_root: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
) -> Path:
    """Trains a backbone and writes a safetensors file that `weights=` accepts.

    A registered or labelled dataset gives only its training part. A file read without labels gives every row.
    """
    path = Path(out)
    if path.suffix != ".safetensors":
        raise BenchmarkError(f"--out must name a .safetensors file, not {path}.")
    if path.exists():
        raise BenchmarkError(f"{path} exists. Remove it, or choose another --out.")
    values = parse_assignments(set) | ({} if epochs is None else {"epochs": epochs})
    shares = distribute(values, {"training": Settings, "data": DataOptions})
    settings, options = Settings.parse(DEFAULTS | shares["training"]), DataOptions.parse(shares["data"])
    kind, modality, chosen_device = (
        OBJECTIVES[objective],
        BACKBONES[backbone].modalities[0],
        choose_device(device),
    )
    if modality not in kind.modalities:
        raise BenchmarkError(f"{objective} cannot train {backbone}: it takes no {modality} inputs.")
    if kind.needs_labels or str(dataset) in DATASETS:
        data = load_dataset(dataset, DataRequest(data_folder(data_root), offline, options))
    else:
        data = _all_for_training(Path(dataset).name, read_unlabelled(dataset, modality, options))
    if data.inputs.modality not in BACKBONES[backbone].modalities:
        raise BenchmarkError(f"{backbone} cannot read {data.name}, which has {data.inputs.modality} inputs.")
    path.parent.mkdir(parents=True, exist_ok=True)
    train_weights(
        canonical(backbone), canonical(objective), data, settings, seed, chosen_device, path, half=half
    )
    return path


def train_weights(
    name: str,
    objective: str,
    dataset: Dataset,
    settings: Settings,
    seed: int,
    device: torch.device,
    path: Path,
    half: bool = False,
    label: str | None = None,
) -> None:
    """Pre-trains on the training part alone. `label` names the weights in place of their file's name."""
    backbone = untrained_backbone(name, dataset.inputs.modality, seed)
    backbone.image_size = settings.image_size or backbone.image_size
    samples = dataset.split.train
    labels = torch.tensor(dataset.labels[samples], device=device)
    part = LabelledPart(dataset.inputs, samples, backbone, settings, task=dataset.task, labels=labels)
    with seeded(seed, device):
        criterion = OBJECTIVES[objective](backbone, dataset.task).to(device).train()
        curve = _minimise(criterion, part, seed, f"Pre-training {name}")
    weights = {"data": dataset.name, "objective": objective, "image_size": backbone.image_size}
    header: dict[str, Any] = {
        "backbone": name,
        "weights": weights | ({"name": label} if label else {}),
        "training": {"seed": seed, "samples": len(part), "settings": settings.stored(), "loss": curve},
    }
    write_tensors(path, _state(backbone, half), header)


def _minimise(criterion: torch.nn.Module, part: LabelledPart, seed: int, title: str) -> list[float]:
    settings, curve = part.settings, []
    rates = ((tensor, settings.lr, tensor.ndim > 1) for tensor in criterion.parameters())
    optimiser = Optimiser(rates, settings, part.batch_count)
    with progress_bar() as bar:
        task = bar.add_task(title, total=1)
        for epoch in range(1, settings.epochs + 1):
            total = torch.zeros((), device=part.labels.device)
            for inputs, labels in part.shuffled(seed, epoch):
                with part.arithmetic():
                    loss = criterion(inputs, labels)
                optimiser.step(loss)
                total.add_(loss.detach(), alpha=len(labels) / len(part))
                bar.update(task, completed=optimiser.share_done)
            curve.append(checked_loss(total, epoch))
            say(f"{title}: epoch {epoch} of {settings.epochs}, loss {curve[-1]:.4f}")
    return curve


def _state(backbone: Backbone, half: bool) -> dict[str, torch.Tensor]:
    # Running variances can pass float16's range, so only parameters are halved.
    halved = {key: tensor.half() for key, tensor in backbone.named_parameters()} if half else {}
    return backbone.state_dict() | halved


def _all_for_training(name: str, source: Unlabelled) -> Dataset:
    samples = np.arange(len(source.inputs))
    split = Split("none", samples, samples[:0], samples[:0])
    return Dataset(name, Task("multilabel", ()), source.inputs, np.zeros((len(samples), 0)), split, digest="")
