"""From jobs to entries that are ready to run. Bad input is refused here, before any prompt trains."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Dataset, Modality, scorable
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError, UnavailableError
from graphprompt_bench.benchmark.core.loading import create_backbone
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS, OBJECTIVES, canonical
from graphprompt_bench.benchmark.core.storage import data_folder, value_digest
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.jobs import Job
from graphprompt_bench.benchmark.overrides import distribute
from graphprompt_bench.benchmark.pretraining import Pretraining
from graphprompt_bench.benchmark.protocols import Recipe, recipe_for
from graphprompt_bench.benchmark.quick import quick_run_for, quick_settings, stand_in
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.spec import Bench, Entry, missing_site
from graphprompt_bench.benchmark.training.settings import Settings, relevant_settings
from graphprompt_bench.benchmark.weight_sources import check_fit, default_for_plain_features, to_pretrain
from graphprompt_bench.datasets.graphs.shaping import level_of, shape
from graphprompt_bench.datasets.shots import few_shot
from graphprompt_bench.datasets.sources import is_registered, load_dataset

# The data options that are applied to a dataset after it is read.
_LATER = ("shot_rule", "redraw_shots", "level", "ego_hops", "feature_width")


class Planner:
    """Loads each dataset, and checks or pre-trains each set of weights, once."""

    def __init__(
        self, request: Request, jobs: Sequence[Job], device: torch.device, trains: bool = True
    ) -> None:
        self.request, self.jobs, self.device, self.trains = request, jobs, device, trains
        self.owners: dict[str, Any] = {"training": Settings, "data": DataOptions}
        self.owners |= {job.method: METHODS[job.method].Options for job in jobs}
        self.values = distribute(request.run_values, self.owners)
        self.data_options = DataOptions.parse(self.values["data"])
        self._read, self._weights = _remembered(self._read_dataset), _remembered(self._check_weights)
        self._shaped, self._pretrained = cache(self._shape), cache(self._pretrain)
        self._bench, self._quick_weights = cache(self._build_bench), cache(self._released_or_stand_in)
        for job in jobs:
            training, options = self._given(job)
            Settings.parse(training)
            METHODS[job.method].Options.parse(options)
            if wanted := to_pretrain(job.weights):
                OBJECTIVES[wanted.objective]
        _refuse_if_all([missing_site(job.method, job.backbone) for job in jobs])

    def grid_entries(self) -> list[Entry]:
        """A backbone skips the datasets it cannot read, as long as nothing named is left with no partner."""
        planned: list[tuple[Job, Entry]] = []
        mismatched: list[tuple[Job, MismatchError]] = []
        for job in self.jobs:
            try:
                planned += [(job, entry) for entry in self.entries(job)]
            except MismatchError as error:
                mismatched.append((job, error))
        for job, mismatch in mismatched:
            if job.backbone not in (ok.backbone for ok, _ in planned) or job.dataset not in (
                ok.dataset for ok, _ in planned
            ):
                raise mismatch
        _refuse_if_all([entry.why_unsupported for _, entry in planned])
        return [entry for _, entry in planned]

    def try_entries(self, job: Job) -> list[Entry] | BenchmarkError:
        """A suite goes on past a cell whose data or weights are not at hand."""
        try:
            return self.entries(job)
        except (UnavailableError, MismatchError) as error:
            return error

    def entries(self, job: Job) -> list[Entry]:
        """One for all the job's seeds, or one for each if each has a split of its own."""
        source, defaults = job.dataset or quick_run_for(job.backbone).dataset, {}
        stated = self.values["data"] | job.data
        read = self.dataset(source, DataOptions.parse(stated))
        modality = read.inputs.modality
        if modality not in BACKBONES[job.backbone].modalities:
            raise MismatchError(f"{job.backbone} cannot read {read.name}, which has {modality} inputs.")
        recipe = self.recipe(job, modality, level_of(read, DataOptions.parse(stated)))
        data = DataOptions.parse(recipe.data | stated)
        reference = self._reference(job, source, data)
        weights = self._weights(
            job.backbone, reference, modality, self._shaped(source, data).inputs.feature_width
        )
        check_fit(weights, self._shaped(source, data))
        if job.dataset is None:
            defaults = quick_settings(job.backbone, weights)
        settings, options, stated_settings = self.resolve(job, recipe, modality, weights.image_size, defaults)
        auxiliary = [self.dataset(name) for name in options.auxiliary_datasets()]
        if any(other.digest == read.digest for other in auxiliary):
            raise BenchmarkError(f"{job.method} may not meta-learn on {read.name}, which it is tested on.")

        def entry(seeds: Sequence[int], draw: int | None) -> Entry:
            bench = self._bench(job.backbone, reference, weights, source, data, settings, draw)
            if self.request.tune and not len(bench.dataset.split.val):
                raise BenchmarkError(
                    f"--tune needs a validation part, which shot_rule={data.shot_rule} lacks."
                )
            typed = self.request.typed_arguments(job.dataset, job.weights, job.data)
            identity = job.method, METHODS[job.method], options, auxiliary, recipe, stated_settings, typed
            return Entry(bench, *identity, list(seeds), self.request.tune, frozenset(self._given(job)[1]))

        if data.redraw_shots and self.request.shots:
            return [entry([seed], seed) for seed in job.seeds]
        return [entry(job.seeds, None)]

    def recipe(self, job: Job, modality: Modality, level: str = "graph") -> Recipe:
        return recipe_for(
            self.request.protocol,
            inputs=modality,
            level=level,
            backbone=job.backbone,
            method=job.method,
            dataset=_registered_name(job.dataset) or "",
            shots=str((self.values["data"] | job.data).get("shot_rule", "unstated"))
            if self.request.shots
            else "none",
        )

    def resolve(
        self, job: Job, recipe: Recipe, modality: Modality, image_size: int, defaults: dict[str, Any]
    ) -> tuple[Settings, Any, list[str]]:
        """The settings and options that result from a recipe, and the settings that overrule it."""
        training, options = self._given(job)
        stated = relevant_settings(
            modality, defaults | {key: value for key, value in training.items() if value is not None}
        )
        settings = Settings.parse(
            relevant_settings(modality, {"image_size": image_size}) | recipe.settings | stated
        )
        return settings, METHODS[job.method].parse_options(modality, recipe.options | options), sorted(stated)

    def dataset(self, source: str | Path, options: DataOptions | None = None) -> Dataset:
        for_reading = (options or self.data_options).model_dump_json(exclude={*_LATER})
        return self._read(source, for_reading)

    def _read_dataset(self, source: str | Path, options: str) -> Dataset:
        root, offline = data_folder(self.request.data_root), self.request.offline
        return load_dataset(source, DataRequest(root, offline, DataOptions.model_validate_json(options)))

    def _shape(self, source: str | Path, data: DataOptions) -> Dataset:
        return shape(self.dataset(source, data), data)

    def _given(self, job: Job) -> tuple[dict[str, Any], dict[str, Any]]:
        own = distribute(job.values, {job.method: self.owners[job.method]})
        return self.values["training"], self.values[job.method] | own[job.method]

    def _reference(self, job: Job, source: str | Path, data: DataOptions) -> str | Path | None:
        reference, dataset = job.weights, self._shaped(source, data)
        if reference is None and job.dataset is None:
            return self._quick_weights(job.backbone)
        if reference is None and dataset.inputs.modality == "graph":
            reference = default_for_plain_features(job.backbone, _registered_name(source), dataset)
        if not (wanted := to_pretrain(reference)):
            return reference
        on = wanted.dataset or source
        is_own = self.dataset(on, data).digest == self.dataset(source, data).digest
        if is_own and OBJECTIVES[wanted.objective].needs_labels and data.shot_rule == "per_class_of_all":
            raise BenchmarkError(f"Under per_class_of_all, {wanted.objective} would learn test labels.")
        return self._pretrained(job.backbone, wanted.objective, on, data if is_own else _for_other_data(data))

    def _pretrain(self, backbone: str, objective: str, source: str | Path, data: DataOptions) -> Path:
        values = dict(self.request.pretraining_values)
        seed = DataOptions.parse({"split_seed": values.pop("seed", 0)}).split_seed
        plan = Pretraining.of(backbone, objective, self._shaped(source, data), values, seed)
        label = f"{objective} on {plan.dataset.name}"
        if not (self.trains or plan.cached_path.exists()):
            raise UnavailableError(
                f"{backbone} will first be pre-trained by {label}, which is not in the time."
            )
        return plan.cached(self.device, label)

    def _build_bench(
        self,
        name: str,
        reference: str | Path | None,
        weights: Weights,
        source: str | Path,
        data: DataOptions,
        settings: Settings,
        draw: int | None,
    ) -> Bench:
        request, whole = self.request, self._shaped(source, data)
        dataset = (
            few_shot(whole, request.shots, data.split_seed + (draw or 0), data.shot_rule)
            if request.shots
            else whole
        )
        _check_scorable(dataset, needs_val=not (request.shots and data.shot_rule == "per_class_of_all"))
        load = partial(
            create_backbone, name, reference, **self._kind_of(weights.modality, weights.feature_width)
        )
        origin = _registered_name(source) or f"./{Path(source).resolve().name}"
        bench = Bench(name, weights, load, dataset, origin, settings, request.protocol, request.shots)
        draws = value_digest([whole.split.digest, dataset.split.rule, data.split_seed])
        return replace(
            bench, shot_rule=data.shot_rule if request.shots else None, draws=None if draw is None else draws
        )

    def _released_or_stand_in(self, name: str) -> str | Path | None:
        dataset = self.dataset(quick_run_for(name).dataset)
        try:
            self._weights(name, None, dataset.inputs.modality, None)
        except UnavailableError as error:
            say(f"{error}\nUsing a stand-in trained on {dataset.name}. It is not the real {name}.")
            return stand_in(name, dataset, self.device)
        return None

    def _check_weights(
        self, name: str, reference: str | Path | None, modality: Modality, width: int | None
    ) -> Weights:
        return create_backbone(name, reference, **self._kind_of(modality, width)).weights

    def _kind_of(self, modality: Modality, width: int | None) -> dict[str, Any]:
        request = self.request
        folder = data_folder(request.data_root) / "checkpoints"
        return {"modality": modality, "feature_width": width, "offline": request.offline, "search": folder}


def _registered_name(source: str | Path | None) -> str | None:
    return canonical(source) if is_registered(source) else None


def _for_other_data(data: DataOptions) -> DataOptions:
    """Another dataset shares only the feature width, so its weights serve every task."""
    return DataOptions.parse({"feature_width": data.feature_width})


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


def _check_scorable(dataset: Dataset, needs_val: bool) -> None:
    for name in ("train", "val", "test") if needs_val else ("train", "test"):
        labels = dataset.labels[getattr(dataset.split, name)]
        if name == "val" and len(labels) and not scorable(dataset.task, labels).any():
            say(f"{dataset.name}: the validation part has one class, so its loss chooses the epoch.")
        elif not scorable(dataset.task, labels).any():
            raise BenchmarkError(
                f"{dataset.name}: the {name} part of the {dataset.split.rule} split has too few labels "
                "or classes to score. Add data, or try --set split=random."
            )
