"""From a request to run specs, each with the data and weights that it names."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from graphprompt_bench.benchmark.core.axes import DATA, SHOTS, WEIGHTS
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.device import choose_device
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError, UnavailableError
from graphprompt_bench.benchmark.core.estimator import Learner
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING
from graphprompt_bench.benchmark.core.plugins import load_plugins
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS, METHODS, PASSED, canonical
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.planning.assignments import Assignments
from graphprompt_bench.benchmark.planning.data import RunData, draw_shots, options_that_apply, run_data
from graphprompt_bench.benchmark.planning.data_kinds import for_its_data
from graphprompt_bench.benchmark.planning.grid import CellRequest, grid_cells, in_shard, suite_cells
from graphprompt_bench.benchmark.planning.quick import quick_run_for
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.planning.resources import LoadedWeights, ResourceCache, Source
from graphprompt_bench.benchmark.planning.search_space import tuning_spec
from graphprompt_bench.benchmark.planning.suite_selection import select, with_fitting_baselines
from graphprompt_bench.benchmark.planning.support import (
    check_can_damage,
    lacks_site,
    missing_site,
    suits,
    why_unsupported,
)
from graphprompt_bench.benchmark.protocols.recipes import Recipe, recipe_for
from graphprompt_bench.benchmark.records.record import Invocation
from graphprompt_bench.benchmark.records.spec import (
    BackboneSpec,
    MethodSpec,
    ProtocolSpec,
    RunSpec,
    WeightsSpec,
    code_spec,
)
from graphprompt_bench.benchmark.suites.schema import PRETRAIN
from graphprompt_bench.benchmark.training.leakage import check_unseen
from graphprompt_bench.benchmark.training.pretraining import check_reads
from graphprompt_bench.benchmark.training.resources import PlannedRun, RunResources
from graphprompt_bench.datasets.graphs.shaping import level_of
from graphprompt_bench.datasets.sources import is_registered


class Planner:
    """Every command that takes a `Request` starts here. Unless it `may_train`, it downloads nothing."""

    def __init__(self, request: Request, may_train: bool = True) -> None:
        self.plugins = load_plugins(request.plugins)
        # A cluster's head may lack the GPU that its workers have.
        self.device = choose_device("auto" if request.ray_address else request.device)
        self.resources = ResourceCache(request, self.device, may_train)
        self.request = request = for_its_data(request, self.resources)
        self.suite = request.layout and select(request.layout, request)
        asked = suite_cells(self.suite, request) if self.suite else grid_cells(request)
        self.assignments = Assignments(request, asked)
        self.cells = self._spread(asked)
        self._run_data = cache(self._draw)
        self._code_spec: Callable[[str, Any], dict[str, Any]] = cache(code_spec)
        self._shared: dict[Any, RunResources] = {}
        for cell in self.cells:  # a suite's faults too are refused before any data is read
            if not cell.is_optional:
                METHODS[cell.method].Options.parse(self.assignments.method_options(cell, {}))
        if any(cell.is_optional for cell in self.cells):
            self._keep_fitting_baselines()
        _refuse_if_all([missing_site(cell.method, cell.backbone) for cell in self.cells])

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """What the request gives several values."""
        lists: dict[str, list[Any]] = {SHOTS: self.request.shot_list, WEIGHTS: self.request.weight_list}
        listed = {axis for axis, values in lists.items() if len(values) > 1}
        return tuple(sorted(listed | self.assignments.axes))

    def plan(self) -> list[PlannedRun]:
        """Every run of the request, once."""
        if not self.suite:
            self._check_shots()
        outcomes = [(cell, self.try_cell(cell)) for cell in self.cells]
        errors = [(cell, outcome) for cell, outcome in outcomes if isinstance(outcome, BenchmarkError)]
        planned = [(cell, outcome) for cell, outcome in outcomes if isinstance(outcome, list)]
        runs = list({run.spec.id: run for _, own in planned for run in own}.values())
        if self.suite:  # it goes on past a cell whose data or weights are not at hand
            for reason, count in Counter(str(error) for _, error in errors).items():
                log.warning(f"Not running {count} of the cells: {reason}")
        else:
            for cell, error in errors:
                if not _is_other_partners(cell, error, [done for done, _ in planned]):
                    raise error
            _refuse_if_all([run.why_unsupported for run in runs])
        if not (self.suite and errors):
            self.assignments.check_all_applied()
        return runs

    def try_cell(self, cell: CellRequest) -> list[PlannedRun] | BenchmarkError:
        try:
            return self.plan_cell(cell)
        except (UnavailableError, MismatchError) as error:
            return error

    def plan_cell(self, cell: CellRequest) -> list[PlannedRun]:
        """A run for each of the cell's seeds."""
        learner = METHODS[cell.method]
        source = _source_of(cell)
        typed = self.assignments.data_options(cell)
        as_read = self.resources.dataset(source, DataOptions.parse(typed))
        modality = as_read.inputs.modality
        if learner.needs_backbone:
            check_reads(cell.backbone or "", as_read)
        recipe, data_options = self._recipe_and_data_options(cell)
        applied = options_that_apply(source, data_options, cell.shots, self.resources)
        self.assignments.note_applied(DATA, applied)
        # Drawn before the weights are sought, so that too few shots are refused before any pre-training.
        applying = DataOptions.parse(data_options.model_dump(include=applied))
        data = {
            seed: self._run_data(
                source, data_options, applying, cell.shots, seed if applying.redraw_shots else 0
            )
            for seed in cell.seeds
        }
        if issubclass(learner, Method):
            stated = self.assignments.settings(cell, INPUT_KINDS[modality].settings_type)
            check_can_damage(self.resources.shaped(source, data_options), stated)
        loaded = self._weights(cell, source, data_options) if learner.needs_backbone else None

        settings, stated_settings = self.settings(cell, recipe, modality, loaded.weights if loaded else None)
        stated_options = self.assignments.method_options(cell, stated_settings)
        options = learner.parse_options(modality, self._recipe_options(cell, recipe) | stated_options)
        auxiliary = self._auxiliary(cell, options, as_read)
        method = MethodSpec(
            **self._code_spec(cell.method, learner),
            options=options.model_dump(mode="json"),
            auxiliary_data=tuple(value_digest([other.digest, other.split.digest]) for other in auxiliary),
        )
        by_protocol = learner.parse_options(modality, self._recipe_options(cell, recipe)).model_dump(
            mode="json"
        )
        invocation = Invocation(
            dataset=None if cell.dataset is None else str(cell.dataset),
            weights=str(cell.weights) if cell.weights and loaded else None,
            plugins=tuple(self.request.plugins),
            settings=stated_settings,
            options={key: value for key, value in method.options.items() if value != by_protocol[key]},
            data_options={key: value for key, value in typed.items() if key in applied}
            | self._pretraining(cell, loaded),
            axes=self.axes,
        )

        wrapped = loaded.wrapped if loaded else None
        refusal = None if wrapped is None else lacks_site(cell.method, cell.backbone or "", wrapped)
        smiles_digest = _smiles_digest(self.resources.shaped(source, data_options), learner)
        runs = []
        for seed, own in data.items():
            spec = RunSpec(
                method=method,
                backbone=self._backbone_spec(cell, loaded),
                data=own.spec.replace(smiles_digest=smiles_digest),
                protocol=self._protocol_spec(cell, recipe, settings, own.summary.n_val),
                seed=seed,
            )
            run = PlannedRun(spec, invocation, learner, self._resources(spec, own, loaded), auxiliary)
            reason = refusal or why_unsupported(spec, learner, own.dataset.inputs)
            runs.append(replace(run, why_unsupported=reason))
        if self.request.tune and runs:
            tuning = tuning_spec(runs[0], self.request.tune, stated={*stated_options, *stated_settings})
            runs = [replace(run, spec=run.spec.replace(tuning=tuning)) for run in runs]
        return runs

    def _spread(self, cells: list[CellRequest]) -> list[CellRequest]:
        """Along the lists of values in `--set`, and then over the shards."""
        return in_shard([own for cell in cells for own in self.assignments.along_axes(cell)], self.request)

    def _check_shots(self) -> None:
        """Refuses a count that some dataset cannot give, before a smaller one has led to any pre-training."""
        for cell in self.cells:
            if SHOTS not in cell.varied:
                continue
            try:
                _, options = self._recipe_and_data_options(cell)
                dataset = self.resources.shaped(_source_of(cell), options)
            except UnavailableError, MismatchError:
                continue  # planning the cell says what is wrong
            draw_shots(dataset, options, cell.shots, seed=0)

    def _keep_fitting_baselines(self) -> None:
        if self.suite:
            self.suite = with_fitting_baselines(self.suite, self.request, self._fits)
            self.cells = self._spread(suite_cells(self.suite, self.request))
        else:
            self.cells = [cell for cell in self.cells if not cell.is_optional or self._fits(cell)]
        if not self.cells:
            raise BenchmarkError("No baseline fits the data that is at hand. See `list baselines`.")

    def _fits(self, cell: CellRequest) -> bool:
        learner = METHODS[cell.method]
        try:
            recipe, options = self._recipe_and_data_options(cell)
            dataset = self.resources.shaped(_source_of(cell), options)
        except UnavailableError, MismatchError:
            # Planning the cell says what is wrong, and a suite goes on without its added baselines.
            return not self.suite or self.suite.recommend
        has_recipe = recipe.source is not None or not issubclass(learner, Method)
        return has_recipe and suits(learner, cell.backbone, dataset)

    def _recipe_and_data_options(self, cell: CellRequest) -> tuple[Recipe, DataOptions]:
        """The recipe depends on the data as it is read, and may in turn set data options."""
        typed = self.assignments.data_options(cell)
        options = DataOptions.parse(typed)
        as_read = self.resources.dataset(_source_of(cell), options)
        recipe = self.recipe(cell, as_read.inputs.modality, level_of(as_read, options))
        return recipe, DataOptions.parse(recipe.data | typed)

    def recipe(self, cell: CellRequest, modality: str, level: str = "graph") -> Recipe:
        shot_rule = self.assignments.data_options(cell).get("shot_rule", "unstated")
        return recipe_for(
            self.request.protocol,
            inputs=modality,
            level=level,
            backbone=cell.backbone or "",
            method=cell.method,
            dataset=canonical(cell.dataset) if is_registered(cell.dataset) else "",
            shots=str(shot_rule) if cell.shots else "none",
        )

    def settings(
        self, cell: CellRequest, recipe: Recipe, modality: str, weights: Weights | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Every setting, and those among them that overrule the protocol. An estimator has none."""
        if weights is None or not issubclass(METHODS[cell.method], Method):
            return {}, {}
        kind = INPUT_KINDS[modality]
        is_quick = cell.dataset is None
        of_weights = kind.settings_for(weights, is_quick)
        stated = self.assignments.settings(cell, kind.settings_type)
        if is_quick and kind.quick_run:
            stated = kind.quick_run.settings | of_weights | stated
        settings = kind.settings_type.parse(of_weights | recipe.settings | stated).model_dump(mode="json")
        return settings, {key: settings[key] for key in sorted(stated)}

    def _recipe_options(self, cell: CellRequest, recipe: Recipe) -> dict[str, Any]:
        return recipe.options if issubclass(METHODS[cell.method], Method) else {}

    def _draw(
        self, source: Source, options: DataOptions, applying: DataOptions, shots: int | None, seed: int
    ) -> RunData:
        return run_data(self.resources.shaped(source, options), source, applying, shots, seed)

    def _weights(self, cell: CellRequest, source: Source, options: DataOptions) -> LoadedWeights:
        assert cell.backbone is not None
        reference = cell.weights
        objective = METHODS[cell.method].needs_objective
        has_plain_features = self.resources.shaped(source, options).inputs.feature_width
        if reference is None and objective and has_plain_features and not cell.backbone.startswith(PASSED):
            reference = PRETRAIN + objective
        if reference is None and cell.dataset is None:
            reference = self.resources.quick_weights(cell.backbone, source, options)
        pretraining = self.assignments.pretraining(cell)
        loaded = self.resources.weights(cell.backbone, reference, source, options, pretraining)
        if loaded.is_pretrained_here:
            self.assignments.note_pretrained()
        return loaded

    def _auxiliary(self, cell: CellRequest, options: Any, tested_on: Dataset) -> tuple[Dataset, ...]:
        data_options = DataOptions.parse(self.assignments.data_options(cell))
        others = tuple(self.resources.dataset(name, data_options) for name in options.auxiliary_datasets())
        if any(other.digest == tested_on.digest for other in others):
            raise BenchmarkError(
                f"{cell.method} may not meta-learn on {tested_on.name}, which it is tested on."
            )
        return others

    def _pretraining(self, cell: CellRequest, loaded: LoadedWeights | None) -> dict[str, Any]:
        values = self.assignments.pretraining(cell) if loaded and loaded.is_pretrained_here else {}
        return {FOR_PRETRAINING + key: value for key, value in values.items()}

    def _backbone_spec(self, cell: CellRequest, loaded: LoadedWeights | None) -> BackboneSpec | None:
        if loaded is None or cell.backbone is None:
            return None
        family, weights = BACKBONES[cell.backbone], loaded.weights
        described = {key: getattr(weights, key) for key in ("name", "digest", "data", "objective", "recipe")}
        weights_spec = WeightsSpec(**described, is_released=weights.name in family.released)
        return BackboneSpec(**self._code_spec(cell.backbone, family), weights=weights_spec)

    def _protocol_spec(
        self, cell: CellRequest, recipe: Recipe, settings: dict[str, Any], validation_size: int
    ) -> ProtocolSpec:
        if not issubclass(METHODS[cell.method], Method):  # an estimator follows no source's recipe
            recipe = Recipe(recipe.version, source=cell.method)
        falls_back = recipe.epoch_rule == "validation" and validation_size < settings.get(
            "least_validation", 1
        )
        return ProtocolSpec(
            name=self.request.protocol,
            version=recipe.version,
            recipe=recipe.source,
            epoch_rule="last" if falls_back else recipe.epoch_rule,
            scores_every_epoch=recipe.scores_every_epoch,
            settings=settings,
        )

    def _resources(self, spec: RunSpec, data: RunData, loaded: LoadedWeights | None) -> RunResources:
        """Runs share them, and with them the frozen features, if all that decides those is equal."""
        key = id(data), spec.backbone and spec.backbone.key(), value_digest(spec.protocol.settings)
        if key not in self._shared:
            overlaps = (
                check_unseen(loaded.weights, loaded.pretext, data.dataset, data.whole_split) if loaded else []
            )
            summary = data.summary.replace(caveats=(*data.summary.caveats, *overlaps))
            self._shared[key] = RunResources(data.dataset, summary, loaded.load_backbone if loaded else None)
        return self._shared[key]


def _source_of(cell: CellRequest) -> Source:
    return cell.dataset or quick_run_for(cell.backbone or "").dataset


def _is_other_partners(cell: CellRequest, error: BenchmarkError, planned: list[CellRequest]) -> bool:
    """A backbone or weights skip data they cannot read, as long as nothing named is left with no partner."""
    partnered = [done for done in planned if METHODS[done.method].needs_backbone]
    has_data = any(
        (done.dataset, done.shots, done.axis_values) == (cell.dataset, cell.shots, cell.axis_values)
        for done in partnered
    )
    has_backbone = any(done.backbone == cell.backbone for done in partnered)
    has_weights = any(done.weights == cell.weights for done in partnered)
    return isinstance(error, MismatchError) and has_data and has_backbone and has_weights


def _smiles_digest(dataset: Dataset, learner: type[Learner]) -> str | None:
    smiles = getattr(dataset.inputs, "smiles", None)
    return value_digest(list(smiles)) if learner.reads_smiles and smiles is not None else None


def _refuse_if_all(reasons: list[str | None]) -> None:
    if reasons and all(reasons):
        raise BenchmarkError(reasons[0])
