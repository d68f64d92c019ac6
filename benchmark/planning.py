"""From jobs to entries that are ready to run. Bad input is refused here, before anything trains."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Dataset, Modality, scorable
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError, UnavailableError
from graphprompt_bench.benchmark.core.loading import create_backbone
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS, canonical
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.jobs import Job
from graphprompt_bench.benchmark.overrides import distribute
from graphprompt_bench.benchmark.protocols import Recipe, recipe_for
from graphprompt_bench.benchmark.quick import quick_run_for, quick_settings, stand_in
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.spec import Bench, Entry, missing_site
from graphprompt_bench.benchmark.training.settings import Settings, relevant_settings
from graphprompt_bench.datasets.sources import is_registered, load_dataset
from graphprompt_bench.datasets.splits import few_shot


class Planner:
    """Loads each dataset, and checks each set of weights, once."""

    def __init__(self, request: Request, jobs: Sequence[Job], device: torch.device) -> None:
        self.request, self.jobs, self.device = request, jobs, device
        self.owners: dict[str, Any] = {"training": Settings, "data": DataOptions}
        self.owners |= {job.method: METHODS[job.method].Options for job in jobs}
        self.values = distribute(request.overrides, self.owners)
        self.data_options = DataOptions.parse(self.values["data"])
        self.dataset, self._weights = _remembered(self._load_dataset), _remembered(self._check_weights)
        self._bench, self._quick_weights = cache(self._build_bench), cache(self._released_or_stand_in)
        for job in jobs:
            training, options = self._given(job)
            Settings.parse(training)
            METHODS[job.method].Options.parse(options)
        _refuse_if_all([missing_site(job.method, job.backbone) for job in jobs])

    def grid_entries(self) -> list[Entry]:
        """A backbone skips the datasets it cannot read, as long as nothing named is left with no partner."""
        planned: list[tuple[Job, Entry]] = []
        mismatched: list[tuple[Job, MismatchError]] = []
        for job in self.jobs:
            try:
                planned.append((job, self.entry(job)))
            except MismatchError as error:
                mismatched.append((job, error))
        for job, mismatch in mismatched:
            if job.backbone not in (ok.backbone for ok, _ in planned) or job.dataset not in (
                ok.dataset for ok, _ in planned
            ):
                raise mismatch
        _refuse_if_all([entry.why_unsupported for _, entry in planned])
        return [entry for _, entry in planned]

    def try_entry(self, job: Job) -> Entry | BenchmarkError:
        """A suite goes on past a cell whose data or weights are not at hand."""
        try:
            return self.entry(job)
        except (UnavailableError, MismatchError) as error:
            return error

    def entry(self, job: Job) -> Entry:
        family, reference, defaults = BACKBONES[job.backbone], job.weights, {}
        source = job.dataset or quick_run_for(job.backbone).dataset
        dataset = self.dataset(source)
        modality = dataset.inputs.modality
        if modality not in family.modalities:
            raise MismatchError(f"{job.backbone} cannot read {dataset.name}, which has {modality} inputs.")
        if job.dataset is None:
            reference = reference or self._quick_weights(job.backbone)
            defaults = quick_settings(job.backbone, self._weights(job.backbone, reference, modality))
        weights = self._weights(job.backbone, reference, modality)
        if weights.modality != modality:
            raise MismatchError(
                f"{weights.name} are {weights.modality} weights, and {dataset.name} has {modality} inputs."
            )
        recipe, settings, options, stated = self.resolve(job, modality, weights.image_size, defaults)
        bench = self._bench(job.backbone, reference, source, settings)
        auxiliary = [self.dataset(name) for name in options.auxiliary_datasets()]
        if any(other.digest == dataset.digest for other in auxiliary):
            raise BenchmarkError(f"{job.method} may not meta-learn on {dataset.name}, which it is tested on.")
        return Entry(
            bench,
            job.method,
            options,
            auxiliary,
            recipe,
            stated,
            self.request.typed_arguments(job.dataset, job.weights),
        )

    def resolve(
        self, job: Job, modality: Modality, image_size: int, defaults: dict[str, Any]
    ) -> tuple[Recipe, Settings, Any, list[str]]:
        """The protocol's recipe, the settings and options that result, and the settings that overrule it."""
        named = canonical(str(job.dataset)) if is_registered(job.dataset) else ""
        recipe = recipe_for(
            self.request.protocol, inputs=modality, backbone=job.backbone, method=job.method, dataset=named
        )
        training, options = self._given(job)
        stated = relevant_settings(
            modality, defaults | {key: value for key, value in training.items() if value is not None}
        )
        settings = Settings.parse(
            relevant_settings(modality, {"image_size": image_size}) | recipe.settings | stated
        )
        return (
            recipe,
            settings,
            METHODS[job.method].parse_options(modality, recipe.options | options),
            sorted(stated),
        )

    def _given(self, job: Job) -> tuple[dict[str, Any], dict[str, Any]]:
        own = distribute(job.values, {job.method: self.owners[job.method]})
        return self.values["training"], self.values[job.method] | own[job.method]

    def _build_bench(
        self, name: str, reference: str | Path | None, source: str | Path, settings: Settings
    ) -> Bench:
        request, dataset = self.request, self.dataset(source)
        modality = dataset.inputs.modality
        if request.shots:
            dataset = few_shot(dataset, request.shots, self.data_options.split_seed)
        _check_scorable(dataset)
        load = partial(create_backbone, name, reference, modality=modality, offline=request.offline)
        origin = canonical(str(source)) if is_registered(source) else f"./{Path(source).resolve().name}"
        weights = self._weights(name, reference, modality)
        return Bench(name, weights, load, dataset, origin, settings, request.protocol, request.shots)

    def _released_or_stand_in(self, name: str) -> Path | None:
        dataset = self.dataset(quick_run_for(name).dataset)
        try:
            self._weights(name, None, dataset.inputs.modality)
        except UnavailableError as error:
            say(f"{error}\nUsing a stand-in trained on {dataset.name}. It is not the real {name}.")
            return stand_in(name, dataset, self.device)
        return None

    def _load_dataset(self, source: str | Path) -> Dataset:
        request = self.request
        return load_dataset(
            source, DataRequest(data_folder(request.data_root), request.offline, self.data_options)
        )

    def _check_weights(self, name: str, reference: str | Path | None, modality: Modality) -> Weights:
        return create_backbone(name, reference, modality=modality, offline=self.request.offline).weights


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


def _refuse_if_all(reasons: list[str | None]) -> None:
    if reasons and all(reasons):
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
