"""The datasets and weights that a request names, each read, checked or pre-trained once."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import NonNegativeInt

from graphprompt_bench.backbones.wrapped.passed import wrap_for_dataset
from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.backbone_loading import create_backbone
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import DataRequest, Dataset, Modality
from graphprompt_bench.benchmark.core.data_options import TABLE_OPTIONS, DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError, UnavailableError
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.registry import BACKBONES, OBJECTIVES, PASSED, canonical
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.core.weights import State, Weights
from graphprompt_bench.benchmark.planning.quick import stand_in
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.suites.schema import PRETRAIN
from graphprompt_bench.benchmark.training.pretraining import Pretraining
from graphprompt_bench.datasets.graphs.egos import EgoGraphs
from graphprompt_bench.datasets.graphs.shaping import shape
from graphprompt_bench.datasets.sources import is_built_in_set, is_registered, load_dataset

Source = str | Path

# The data options that are applied to a dataset after it is read.
_AFTER_READING = {"shot_rule", "redraw_shots", "ego_hops", "feature_width", "transform"}


class LoadedWeights(NamedTuple):
    weights: Weights
    pretext: State
    load_backbone: Callable[[], Backbone]
    is_pretrained_here: bool = False  # by `pretrain:OBJECTIVE`, to which the `pretrain.` keys apply
    wrapped: Backbone | None = None  # a passed model, whose sites its class cannot tell


class _Seed(TypedOptions):
    seed: NonNegativeInt = 0


class ResourceCache:
    """Unless it `may_train`, weights that would have to be pre-trained count as unavailable."""

    def __init__(self, request: Request, device: torch.device, may_train: bool) -> None:
        self._root = data_folder(request.data_root)
        self._offline = request.offline or not may_train
        self._models = request.models
        self._follows_papers = request.protocol == "paper"
        self._device = device
        self._may_train = may_train
        self._read = _remembered(self._read_dataset)
        self._loaded = _remembered(self._load_weights)
        self._wrapped = cache(self._wrap)
        self._pretrained: dict[Any, Path] = {}
        self.shaped: Callable[[Source, DataOptions], Dataset] = cache(self._shape)
        self.quick_weights = cache(self._released_or_stand_in)

    def dataset(self, source: Source, options: DataOptions) -> Dataset:
        """As it was read, before the options that shape it."""
        # A command's table options are for the user's own files, which may run beside named sets.
        left_out = {*_AFTER_READING, *(TABLE_OPTIONS if is_built_in_set(source) else ())}
        return self._read(source, DataOptions.parse(options.model_dump(exclude=left_out)))

    def weights(
        self,
        backbone: str,
        reference: Source | None,
        source: Source,
        options: DataOptions,
        pretraining: dict[str, Any],
    ) -> LoadedWeights:
        """Weights that fit the dataset. Any that are trained here follow the `pretraining` values."""
        if backbone.startswith(PASSED):
            return self._wrapped(backbone, reference, source, options)
        dataset = self.shaped(source, options)
        if reference is None and dataset.inputs.feature_width:
            released = _released_for(backbone, source, dataset, options) if self._follows_papers else None
            reference = released or PRETRAIN + _default_objective(backbone, dataset)
        if is_pretrained_here := str(reference).lower().startswith(PRETRAIN):
            objective, _, named = str(reference)[len(PRETRAIN) :].partition("@")
            other = named or source
            is_own = self.dataset(other, options).digest == self.dataset(source, options).digest
            # Another dataset shares only how features are made, so that its weights serve every task.
            of_features = DataOptions(feature_width=options.feature_width, transform=options.transform)
            shared = options if is_own else of_features
            key = backbone, canonical(objective), other, shared, repr(pretraining)
            if key not in self._pretrained:
                self._pretrained[key] = self._pretrain(
                    backbone, canonical(objective), other, shared, pretraining
                )
            reference = self._pretrained[key]
        loaded = self._loaded(backbone, reference, dataset.inputs.modality, dataset.inputs.feature_width)
        _check_fit(loaded.weights, dataset)
        return loaded._replace(is_pretrained_here=is_pretrained_here)

    def _read_dataset(self, source: Source, options: DataOptions) -> Dataset:
        return load_dataset(source, DataRequest(self._root, self._offline, options))

    def _shape(self, source: Source, options: DataOptions) -> Dataset:
        return shape(self.dataset(source, options), options)

    def _load_weights(
        self, name: str, reference: Source | None, modality: Modality, width: int | None
    ) -> LoadedWeights:
        load = partial(
            create_backbone,
            name,
            reference,
            modality=modality,
            feature_width=width,
            offline=self._offline,
            search=self._root / "checkpoints",
        )
        backbone = load()
        return LoadedWeights(backbone.weights, backbone.pretext, load)

    def _wrap(
        self, name: str, reference: Source | None, source: Source, options: DataOptions
    ) -> LoadedWeights:
        if name not in self._models:
            raise BenchmarkError(f"{name} is a model from Python. Pass the model itself to `run`.")
        if reference is not None:
            raise BenchmarkError(
                f"{name} has its own weights. Leave out weights, and load any into the model."
            )
        dataset = self.shaped(source, options)
        backbone = wrap_for_dataset(self._models[name], dataset).cpu()
        _check_fit(backbone.weights, dataset)
        return LoadedWeights(
            backbone.weights, backbone.pretext, partial(deepcopy, backbone), wrapped=backbone
        )

    def _pretrain(
        self, backbone: str, objective: str, source: Source, options: DataOptions, pretraining: dict[str, Any]
    ) -> Path:
        values = dict(pretraining)
        seed = _Seed.parse({"seed": values.pop("seed", 0)}).seed
        plan = Pretraining.of(backbone, objective, self.shaped(source, options), values, seed)
        label = f"{objective} on {plan.dataset.name}"
        if not (self._may_train or plan.cached_path.exists()):
            raise UnavailableError(
                f"{backbone} must first be pre-trained ({label}). The estimate excludes that time."
            )
        return plan.cached(self._device, label, self._offline)

    def _released_or_stand_in(self, name: str, source: str, options: DataOptions) -> Path | None:
        try:
            self.weights(name, None, source, options, pretraining={})
        except UnavailableError as error:
            dataset = self.dataset(source, options)
            log.warning(f"{error}\nUsing a stand-in trained on {dataset.name}. It is not the real {name}.")
            return stand_in(name, dataset, self._device)
        return None


def _default_objective(backbone: str, dataset: Dataset) -> str:
    """No encoder fits every feature dimension, so plain graphs get their own. See docs/defaults.md."""
    if backbone in OBJECTIVES:  # it was made for the objective of its own name
        return backbone
    graph = dataset.inputs.network if isinstance(dataset.inputs, EgoGraphs) else dataset.inputs
    if not isinstance(graph, SingleGraph):
        return "attr_mask"
    # GCA weighs edges by degree, which a sampled subgraph does not keep, and it takes four times as long.
    return "edge_pred_gppt" if graph.is_sampled or dataset.task.level == "link" else "gca"


def _released_for(backbone: str, source: Source, dataset: Dataset, options: DataOptions) -> str | None:
    """The tag of EdgePrompt's encoder for this very dataset, if there is one."""
    has_other_features = options.feature_width or options.transform
    is_as_released = is_registered(source) and dataset.task.level != "link" and not has_other_features
    tag = canonical(f"{source}_graphcl")
    return tag if is_as_released and tag in BACKBONES[backbone].released else None


def _check_fit(weights: Weights, dataset: Dataset) -> None:
    inputs = dataset.inputs
    if weights.modality != inputs.modality:
        raise MismatchError(
            f"{weights.name} are {weights.modality} weights, and {dataset.name} has {inputs.modality} inputs."
        )
    if weights.feature_width != inputs.feature_width:
        raise MismatchError(
            f"{weights.name} read {weights.feature_width} features a node, and {dataset.name} has "
            f"{inputs.feature_width}. To align them, --set feature_width={weights.feature_width}."
        )


def _remembered(load: Callable[..., Any]) -> Callable[..., Any]:
    """Caches failures too, so that a download that timed out is not tried again for every cell."""

    @cache
    def outcome(*key: Any) -> Any:
        try:
            return load(*key)
        except UnavailableError as error:
            return error

    def recall(*key: Any) -> Any:
        if isinstance(result := outcome(*key), UnavailableError):
            raise result
        return result

    return recall
