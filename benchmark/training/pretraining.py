"""Pre-training a backbone from scratch."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from graphprompt_bench.benchmark.core.backbone import Backbone, EncoderSize
from graphprompt_bench.benchmark.core.backbone_loading import PRETEXT, untrained_backbone
from graphprompt_bench.benchmark.core.console import log, progress_bar
from graphprompt_bench.benchmark.core.data import Dataset, Inputs, Split, Task
from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.overrides import distribute
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS, OBJECTIVES, canonical
from graphprompt_bench.benchmark.core.settings import NOT_FOR_PRETRAINING, Settings
from graphprompt_bench.benchmark.core.storage import cache_folder, value_digest
from graphprompt_bench.benchmark.core.weights import State, read_tensors, write_tensors
from graphprompt_bench.benchmark.records.spec import code_spec
from graphprompt_bench.benchmark.training.checkpoints import Checkpoint, copy_into
from graphprompt_bench.benchmark.training.leakage import graphs_seen, labels_learned
from graphprompt_bench.benchmark.training.loader import LabelledLoader
from graphprompt_bench.benchmark.training.loop import Progress, checked_loss, descend, train
from graphprompt_bench.benchmark.training.optimiser import Optimiser, Trained
from graphprompt_bench.benchmark.training.predictor import configured
from graphprompt_bench.datasets.graphs.egos import EgoGraphs
from graphprompt_bench.datasets.graphs.subgraphs import Subgraphs

DEFAULTS = {"batch_size": 256, "schedule": "cosine", "dropout": 0}
LEAST_EPOCHS, LEAST_STEPS = 10, 200  # unless the epochs are stated
EGO_HOPS, EGO_NODES = 2, 64
SAMPLED_TARGETS = 10_240  # of a graph too large to be a batch: the nodes that its subgraphs are cut around
BATCHES_FOR_STATISTICS = 20
LOSSES_LOGGED = 5


def cached_weights_folder() -> Path:
    return cache_folder() / "pretrained"


def check_reads(backbone: str, dataset: Dataset) -> None:
    modality = dataset.inputs.modality
    if modality not in BACKBONES[backbone].modalities:
        raise MismatchError(f"{backbone} cannot read {dataset.name}, which has {modality} inputs.")


@dataclass(frozen=True)
class Pretraining:
    """Everything that decides a set of weights."""

    backbone: str
    objective: str
    dataset: Dataset
    settings: Settings
    size: EncoderSize
    options: Any
    seed: int

    @classmethod
    def of(
        cls, backbone: str, objective: str, dataset: Dataset, values: dict[str, Any], seed: int = 0
    ) -> Self:
        """`values` are settings, the encoder's size and the objective's options."""
        objective, objective_type = canonical(objective), OBJECTIVES[objective]
        modality = dataset.inputs.modality
        check_reads(backbone, dataset)
        if modality not in objective_type.modalities:
            raise MismatchError(f"{objective} takes no {modality} inputs: {objective_type.why_not_others}.")
        settings_type = INPUT_KINDS[modality].settings_type
        owners: dict[str, Any] = {
            "training": settings_type,
            "size": EncoderSize,
            objective: objective_type.Options,
        }
        given = distribute(values, owners)
        if ignored := sorted(given["training"].keys() & NOT_FOR_PRETRAINING):
            raise BenchmarkError(f"{ignored[0]} is a setting for tuning prompts, and not for pre-training.")
        if given["size"] and dataset.inputs.feature_width is None:
            raise BenchmarkError("width and depth can be set only for graphs with plain node features.")
        if not objective_type.needs_labels:
            dataset = _without_labels(dataset, objective_type.needs_many_graphs)
        defaults = {key: value for key, value in DEFAULTS.items() if key in settings_type.model_fields}
        settings = settings_type.parse(defaults | given["training"])
        if "epochs" not in given["training"]:
            steps = 1 if dataset.inputs.is_one_batch else ceil(len(dataset.split.train) / settings.batch_size)
            settings = settings.model_copy(update={"epochs": max(LEAST_EPOCHS, ceil(LEAST_STEPS / steps))})
        size, options = EncoderSize.parse(given["size"]), objective_type.Options.parse(given[objective])
        return cls(canonical(backbone), objective, dataset, settings, size, options, seed)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return {
            "backbone": code_spec(self.backbone, BACKBONES[self.backbone]),
            "objective": code_spec(self.objective, OBJECTIVES[self.objective]),
            "options": self.options.model_dump(mode="json"),
            "architecture": self.size.model_dump() if self.dataset.inputs.feature_width else None,
            "settings": self.settings.model_dump(),
            "data_digest": value_digest([self.dataset.digest, self.dataset.split.digest]),
            "samples": len(self.dataset.split.train),
            "seed": self.seed,
        }

    @property
    def key(self) -> str:
        return value_digest(self.recipe)[:16]

    @property
    def cached_path(self) -> Path:
        return (
            cached_weights_folder()
            / f"{self.backbone.replace(':', '_')}-{self.objective}-{self.key}.safetensors"
        )

    def cached(self, device: torch.device, label: str, offline: bool = False) -> Path:
        """The weights' file in the cache, trained first if it is absent or damaged."""
        path = self.cached_path
        if not _is_whole(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not _is_whole(path):
                    self.train(path, device, label=label, offline=offline)
        return path

    def train(
        self,
        path: Path,
        device: torch.device,
        half: bool = False,
        label: str | None = None,
        offline: bool = False,
    ) -> None:
        """`label` names the weights in place of their file's name."""
        dataset, inputs = self.dataset, self.dataset.inputs
        backbone = untrained_backbone(
            self.backbone, inputs.modality, self.seed, inputs.feature_width, self.size
        )
        kind = configured(backbone, self.settings.model_dump())
        unfinished = path.with_name(f".unfinished-{self.key}.safetensors")
        title = f"Pre-training {self.backbone} by {self.objective} on {dataset.name}"
        with seeded(self.seed, device):
            objective = OBJECTIVES[self.objective](backbone, dataset.task, self.options, offline)
            objective.to(device).train()
            with kind.arithmetic():
                targets = objective.targets(inputs, dataset.split.train)
            if targets is None:
                targets = dataset.labels[dataset.split.train]
            labels = torch.tensor(targets, device=device)
            loader = LabelledLoader(inputs, dataset.split.train, kind, task=dataset.task, labels=labels)
            with progress_bar() as bar:
                task = bar.add_task(title, total=1)
                trainer = ObjectiveTrainer(
                    objective, loader, self.seed, title, lambda done: bar.update(task, completed=done)
                )
                train(trainer, Checkpoint(unfinished, device))
            if objective.damages_inputs:
                _measure_statistics(backbone, loader)
        write_tensors(path, self._tensors(objective, half), self._header(backbone, label, trainer.curve))
        unfinished.unlink(missing_ok=True)

    def _tensors(self, objective: Objective, half: bool) -> State:
        tensors = objective.backbone.state_dict()
        if half:  # running variances can pass float16's range, so only parameters are halved
            tensors |= {key: tensor.half() for key, tensor in objective.backbone.named_parameters()}
        pretext = objective.pretext() | (labels_learned(self.dataset) if objective.needs_labels else {})
        return tensors | {PRETEXT + key: tensor for key, tensor in pretext.items()}

    def _header(self, backbone: Backbone, label: str | None, curve: list[float]) -> dict[str, Any]:
        weights = {key: getattr(backbone.weights, key) for key in ("crop_fraction", "mean", "std")}
        weights |= {"data": self.dataset.name, "objective": self.objective, "image_size": backbone.image_size}
        weights |= {"recipe": self.key, **graphs_seen(self.dataset)}
        if label:
            weights["name"] = label
        architecture = {"backbone": self.backbone, "computes": backbone.computes}
        return architecture | {"weights": weights, "training": self.recipe | {"loss": curve}}


class ObjectiveTrainer:
    is_finished = False

    def __init__(
        self, objective: Objective, loader: LabelledLoader, seed: int, title: str, progress: Progress
    ) -> None:
        self.objective, self.loader = objective, loader
        self.seed = seed
        self.title, self.progress = title, progress
        settings = loader.kind.settings
        self.epochs: int = settings.epochs
        trained = (Trained(tensor, settings.lr, tensor.ndim > 1) for tensor in objective.parameters())
        self.optimiser = Optimiser(trained, settings, loader.batch_count)
        self.curve: list[float] = []

    def run_epoch(self, epoch: int) -> None:
        loss = descend(self._loss, self.loader.shuffled(self.seed, epoch), self.optimiser, self.progress)
        self.curve.append(checked_loss(loss, epoch))
        if (self.epochs - epoch) % ceil(self.epochs / LOSSES_LOGGED) == 0:
            log.info(f"{self.title}: epoch {epoch} of {self.epochs}, loss {self.curve[-1]:.4f}")

    def state(self) -> tuple[dict[str, State], Any]:
        return {"now": self._live_tensors(), "optimiser": self.optimiser.state()}, self.curve

    def resume(self, epochs_done: int, tensors: dict[str, State], rest: Any) -> None:
        copy_into(self._live_tensors(), tensors["now"])
        self.optimiser.resume(tensors.get("optimiser", {}), epochs_done)
        self.curve = rest

    def _loss(self, batch: Batch) -> Tensor:
        kind = self.loader.kind
        device = kind.backbone.device.type
        with kind.arithmetic(), torch.autocast(device, torch.bfloat16, enabled=kind.settings.accelerate):
            return self.objective(batch.inputs, batch.labels)

    def _live_tensors(self) -> State:
        return dict(self.objective.named_parameters()) | dict(self.objective.named_buffers())


def _is_whole(path: Path) -> bool:
    try:
        read_tensors(path)
    except FileNotFoundError, BenchmarkError:
        return False
    return True


def _without_labels(dataset: Dataset, needs_many_graphs: bool) -> Dataset:
    """The nodes of one large graph, or else the training split."""
    inputs: Inputs = dataset.inputs
    samples = dataset.split.train
    graph = inputs.network if isinstance(inputs, EgoGraphs) else inputs
    if isinstance(graph, SingleGraph):
        nodes = np.arange(len(graph.x))
        if graph.is_sampled:
            nodes = np.random.RandomState(0).permutation(nodes)[:SAMPLED_TARGETS]
        samples = np.arange(len(nodes))
        inputs = graph = replace(graph, targets=nodes[:, None])
        if needs_many_graphs:
            inputs = EgoGraphs(graph, EGO_HOPS, EGO_NODES)
        elif graph.is_sampled:
            inputs = Subgraphs(graph)
    split = Split("none", samples, samples[:0], samples[:0])
    no_labels = np.zeros((len(inputs), 0), np.float32)
    return replace(dataset, task=Task("multilabel", ()), inputs=inputs, labels=no_labels, split=split)


@torch.no_grad()
def _measure_statistics(backbone: Backbone, loader: LabelledLoader) -> None:
    """Sets batch-norm statistics to those of clean inputs, which are what the frozen backbone will meet."""
    norms = [module for module in backbone.eval().modules() if isinstance(module, torch.nn.BatchNorm1d)]
    if not norms:
        return
    for count, batch in enumerate(islice(loader.shuffled(0, 0), BATCHES_FOR_STATISTICS), 1):
        for norm in norms:
            norm.train().momentum = 1 / count
        backbone.features(batch.inputs)
