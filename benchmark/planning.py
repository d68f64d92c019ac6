"""From a request to the table cells it asks for. Bad input is refused here, before anything trains."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Dataset, Modality
from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError
from graphprompt_bench.benchmark.core.loading import create_backbone
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.overrides import distribute
from graphprompt_bench.benchmark.quick import QUICK_RUNS, quick_settings, stand_in
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.spec import Bench, Entry
from graphprompt_bench.benchmark.training.metrics import scorable
from graphprompt_bench.benchmark.training.settings import Settings, standard_settings
from graphprompt_bench.datasets.sources import load_dataset
from graphprompt_bench.datasets.splits import few_shot


def missing_site(method: str, backbone: str) -> str | None:
    missing = METHODS[method].missing_sites(BACKBONES[backbone])
    return (
        f"{method} needs the {' and '.join(missing)} site, which {backbone} does not have."
        if missing
        else None
    )


def why_unsupported(entry: Entry) -> str | None:
    dataset = entry.bench.dataset
    if dataset.task.kind not in entry.method.tasks:
        return f"{entry.method_name} cannot do {dataset.task.kind}, the task of {dataset.name}."
    return missing_site(entry.method_name, entry.bench.backbone_name)


class Planner:
    """Loads each dataset, and checks each set of weights, once."""

    def __init__(self, request: Request, device: torch.device) -> None:
        self.request, self.device = request, device
        owners: dict[str, Any] = {"training": Settings, "data": DataOptions} | {
            name: METHODS[name].Options for name in request.method
        }
        self.values = distribute(request.overrides, owners)
        self.data_options = DataOptions.parse(self.values["data"])
        self._dataset, self._weights = cache(self._load_dataset), cache(self._check_weights)

    def entries(self) -> list[Entry]:
        request = self.request
        self._check_before_loading()
        benches = [bench for name in request.backbone for bench in self._benches(name)]
        for source in request.dataset:
            dataset = self._dataset(source)
            if not any(bench.dataset.inputs is dataset.inputs for bench in benches):
                raise BenchmarkError(
                    f"{dataset.name} has {dataset.inputs.modality} inputs: name a backbone for them."
                )
        entries = [self._entry(bench, method) for bench in benches for method in request.method]
        _refuse_if_all([*map(why_unsupported, entries)])
        return entries

    def _check_before_loading(self) -> None:
        _refuse_if_all(
            [missing_site(method, name) for method in self.request.method for name in self.request.backbone]
        )
        Settings.parse(self.values["training"])
        for method in self.request.method:
            METHODS[method].Options.parse(self.values[method])

    def _benches(self, name: str) -> list[Bench]:
        family = BACKBONES[name]
        if not self.request.dataset:
            return [self._quick_bench(name, family.modalities[0])]
        datasets = [self._dataset(source) for source in self.request.dataset]
        readable = [dataset for dataset in datasets if dataset.inputs.modality in family.modalities]
        if not readable:
            raise BenchmarkError(
                f"{name} cannot read {datasets[0].name}, which has {datasets[0].inputs.modality} inputs."
            )
        return [self._bench(name, self.request.weights, data, {}) for data in readable]

    def _quick_bench(self, name: str, modality: Modality) -> Bench:
        if modality not in QUICK_RUNS:
            raise BenchmarkError(f"There is no quick run for {modality} inputs. Pass --dataset.")
        quick = QUICK_RUNS[modality]
        dataset = self._dataset(quick.dataset)
        reference = self.request.weights
        if reference is None:
            try:
                self._weights(name, None, modality)
            except UnavailableError as error:
                say(f"{error}\nUsing a stand-in trained on {dataset.name}. It is not the real {name}.")
                reference = stand_in(name, dataset, self.device)
        return self._bench(
            name, reference, dataset, quick_settings(self._weights(name, reference, modality), quick)
        )

    def _bench(
        self, name: str, reference: str | Path | None, dataset: Dataset, defaults: dict[str, Any]
    ) -> Bench:
        modality, request = dataset.inputs.modality, self.request
        weights = self._weights(name, reference, modality)
        if weights.modality != modality:
            raise BenchmarkError(
                f"The weights {weights.name} are for {weights.modality} inputs, "
                f"and {dataset.name} has {modality} inputs."
            )
        if modality == "image":
            defaults = {"image_size": weights.image_size} | defaults
        given = {key: value for key, value in self.values["training"].items() if value is not None}
        settings = standard_settings(modality, defaults | given)
        if request.shots:
            dataset = few_shot(dataset, request.shots, self.data_options.split_seed)
        _check_scorable(dataset)
        load = partial(create_backbone, name, reference, modality=modality, offline=request.offline)
        return Bench(name, weights, load, dataset, settings, request.protocol, request.shots)

    def _entry(self, bench: Bench, method: str) -> Entry:
        options = METHODS[method].parse_options(bench.weights.modality, self.values[method])
        auxiliary = [self._dataset(source) for source in options.auxiliary_datasets()]
        for other in auxiliary:
            if other.digest == bench.dataset.digest:
                raise BenchmarkError(
                    f"{method} may not meta-learn on {other.name}, the dataset it is tested on."
                )
        return Entry(bench, method, options, auxiliary)

    def _load_dataset(self, source: str | Path) -> Dataset:
        request = self.request
        return load_dataset(
            source, DataRequest(data_folder(request.data_root), request.offline, self.data_options)
        )

    def _check_weights(self, name: str, reference: str | Path | None, modality: Modality) -> Weights:
        return create_backbone(name, reference, modality=modality, offline=self.request.offline).weights


def _refuse_if_all(reasons: list[str | None]) -> None:
    if all(reasons):
        raise BenchmarkError(reasons[0])


def _check_scorable(dataset: Dataset) -> None:
    for name in ("train", "val", "test"):
        labels = dataset.labels[getattr(dataset.split, name)]
        if name == "val" and len(labels) and not scorable(dataset.task, labels).any():
            say(f"{dataset.name}: the validation part has one class, so its loss chooses the epoch.")
        elif not scorable(dataset.task, labels).any():
            raise BenchmarkError(
                f"{dataset.name}: the {name} part of the {dataset.split.rule} split has too few labels "
                "or classes to score. Add data, or try --set split=random."
            )
