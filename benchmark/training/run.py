"""One run, from a fresh method to its result."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.estimator import Estimator, Samples
from graphprompt_bench.benchmark.core.input_kind import InputKind
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.plugin_identity import is_built_in
from graphprompt_bench.benchmark.core.registry import METRICS
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.evaluation.jackknife import groups_of, jackknife
from graphprompt_bench.benchmark.evaluation.scoring import Scorer
from graphprompt_bench.benchmark.records.model_file import ModelHeader, model_bytes
from graphprompt_bench.benchmark.records.record import RunResult, Score, rounded
from graphprompt_bench.benchmark.records.spec import metric_spec
from graphprompt_bench.benchmark.training.audit import BackboneAudit, check_definition, watching_hooks
from graphprompt_bench.benchmark.training.checkpoints import Checkpoint
from graphprompt_bench.benchmark.training.leakage import samples_seen
from graphprompt_bench.benchmark.training.loader import Encodings, LabelledLoader, SplitLoader
from graphprompt_bench.benchmark.training.loop import train
from graphprompt_bench.benchmark.training.observer import Observer
from graphprompt_bench.benchmark.training.predictor import LabelScale, Predictor, configured
from graphprompt_bench.benchmark.training.promises import withdraw_broken_promises
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.stacked import can_stack
from graphprompt_bench.benchmark.training.state import TrainState
from graphprompt_bench.benchmark.training.trainer import PromptTrainer

SPLITS = ("train", "val", "test")


class Finished(NamedTuple):
    result: RunResult
    model: bytes | None = None  # the saved model's file


def execute(
    runs: Sequence[PlannedRun], device: torch.device, observer: Observer, unfinished: Path | None = None
) -> list[Finished]:
    """One run, or a cell's seeds if they `can_stack`. The state to resume from is kept at `unfinished`."""
    with seeded(runs[0].spec.seed, device):
        if issubclass(runs[0].learner, Estimator):
            return [_fit_estimator(run, device) for run in runs]
        return _tune_prompts(runs, device, observer, Checkpoint(unfinished, device))


def _tune_prompts(
    runs: Sequence[PlannedRun], device: torch.device, observer: Observer, checkpoint: Checkpoint
) -> list[Finished]:
    started = time.perf_counter()
    prompts = [PromptRun(run, device) for run in runs]
    first = prompts[0]
    stacked = can_stack(runs[0])
    # Built-in methods' promises are checked by the tests.
    if not is_built_in(runs[0].learner):
        for prompt in prompts:
            prompt.broken_promises = withdraw_broken_promises(prompt.state, stacked)
            stacked &= "stackable" not in prompt.broken_promises
    if len(runs) > 1 and not stacked:
        raise BenchmarkError("These seeds cannot train in one pass.")
    trainer = PromptTrainer([prompt.state for prompt in prompts], stacked, observer)
    # Dropout's stream must differ from the one that drew the initial values.
    torch.manual_seed(int(np.random.default_rng([run.spec.seed for run in runs]).integers(2**62)))
    with watching_hooks(first.predictor.method):
        train(trainer, checkpoint)
    trainer.gradients.check()
    measured = [prompt.conclude() for prompt in prompts]
    seconds = time.perf_counter() - started + checkpoint.earlier_seconds + first.seconds_spared
    return [
        _finished(
            run, own | prompt.probe(), seconds / len(runs), prompt.predictor.snapshot(), prompt.header()
        )
        for run, prompt, own in zip(runs, prompts, measured, strict=True)
    ]


class PromptRun:
    """A fresh method that has seen its training data, on a backbone of its own."""

    def __init__(self, run: PlannedRun, device: torch.device) -> None:
        assert issubclass(run.learner, Method)
        self.run = run
        self.broken_promises: list[str] = []
        spec, dataset = run.effective_spec, run.resources.dataset
        kind = configured(run.fresh_backbone().to(device), spec.protocol.settings)
        self._backbone_audit = BackboneAudit(kind.backbone)
        scale = LabelScale.fit(dataset.task, dataset.labels[dataset.split.train])
        torch.manual_seed(spec.seed)
        self.predictor = Predictor.build(run.learner, spec.method.options, dataset.task, kind, scale)

        # The run works on its own view of the shared features, and adds to those only if it ends well.
        shared = run.resources.encodings if self._backbone_audit.has_same_structure else {}
        self._encodings: dict[str, Encodings] = {name: dict(shared.get(name, {})) for name in SPLITS}
        train, val = (_labelled(dataset, name, kind, scale, self._encodings[name]) for name in SPLITS[:2])
        train.auxiliary = [_labelled(other, "train", kind, LabelScale(), {}) for other in run.auxiliary]
        self._test = SplitLoader(dataset.inputs, dataset.split.test, kind, self._encodings["test"])
        self._test_scorer = Scorer.of(dataset, dataset.split.test)
        # A run that reuses an earlier one's encoding is charged for it, so times do not depend on the order.
        reused = [own.get(self.predictor.method.own_readout) for own in self._encodings.values()]
        self.seconds_spared = sum(own.seconds for own in reused if own and self.predictor.encodes_once)

        self.predictor.method.prepare(train)
        check_definition(self.predictor.method)
        self.state = TrainState(run.spec, self.predictor, train, val, Scorer.of(dataset, dataset.split.val))
        if spec.protocol.scores_every_epoch and not spec.is_trial:
            self.state.score_test = lambda: self._score(self.predictor.outputs(self._test))

    def conclude(self) -> dict[str, Any]:
        """Goes back to the best epoch, and scores the test split once."""
        self.state.restore_best()
        measured = self.state.measurements()
        if not self.run.spec.is_trial:
            outputs = self.predictor.scale.undo(self.predictor.outputs(self._test))
            measured |= _test_results(self.run, outputs)
        self._backbone_audit.check(may_change=self.predictor.tensors())
        if self._backbone_audit.has_same_structure:
            self.run.resources.encodings.update(self._encodings)
        return measured

    def probe(self) -> dict[str, Any]:
        if self.run.spec.is_trial:
            return {}
        found = self.predictor.kind.probe(
            self.predictor.method, self._test.apply, self._score, self.run.spec.seed
        )
        extras = {key: found.pop(key) for key in found.keys() - RunResult.model_fields.keys()}
        return found | {"extras": extras}

    def header(self) -> dict[str, Any]:
        own = {"label_scale": asdict(self.predictor.scale), "broken_promises": self.broken_promises}
        return own | _how_to_reload(self.predictor.method.backbone)

    def _score(self, outputs: torch.Tensor) -> float | None:
        return self._test_scorer.score(self.predictor.scale.undo(outputs))


def _fit_estimator(run: PlannedRun, device: torch.device) -> Finished:
    assert issubclass(run.learner, Estimator)
    started = time.perf_counter()
    spec, dataset = run.effective_spec, run.resources.dataset
    inputs, split = dataset.inputs.private_copy(), dataset.split
    backbone = run.fresh_backbone().to(device) if spec.backbone else None
    estimator = run.learner(dataset.task, run.learner.Options.parse(spec.method.options), spec.seed, backbone)

    def labelled(samples: np.ndarray) -> Samples:
        scorer = Scorer.of(dataset, samples)

        def merit(outputs: np.ndarray) -> float | None:
            score = scorer.score(outputs) if len(samples) else None
            return None if score is None else spec.metric.merit(score)

        return Samples(inputs, samples.copy(), dataset.labels[samples], merit)

    estimator.fit(labelled(split.train), labelled(split.val))

    def outputs_for(samples: np.ndarray) -> np.ndarray:
        outputs = np.asarray(estimator.predict(Samples(inputs, samples.copy())))
        if outputs.shape != (expected := (len(samples), dataset.task.outputs)):
            raise BenchmarkError(
                f"{run.learner.__name__}.predict gave the shape {outputs.shape}, not {expected}."
            )
        return outputs

    measured = {} if spec.is_trial else _test_results(run, outputs_for(split.test))
    if len(split.val):
        measured["val"] = Scorer.of(dataset, split.val).score(outputs_for(split.val))
    state = _state_of(estimator)
    return _finished(run, measured, time.perf_counter() - started, state, _how_to_reload(backbone))


def _state_of(estimator: Estimator) -> State:
    arrays = {key: np.array(array, order="C") for key, array in estimator.save().items()}
    for key, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise BenchmarkError(
                f"{type(estimator).__name__}.save gave {key!r}, which is not a numeric array."
            )
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def _labelled(
    dataset: Dataset, split: str, kind: InputKind, scale: LabelScale, encodings: Encodings
) -> LabelledLoader:
    samples, device = getattr(dataset.split, split), kind.backbone.device
    labels = scale.apply(dataset.labels[samples]).to(device)
    bounds = None if dataset.bounds is None else torch.tensor(dataset.bounds[samples], device=device)
    return LabelledLoader(
        dataset.inputs, samples, kind, encodings, task=dataset.task, labels=labels, bounds=bounds
    )


def _test_results(run: PlannedRun, outputs: np.ndarray) -> dict[str, Any]:
    dataset = run.resources.dataset
    scorer = Scorer.of(dataset, dataset.split.test)
    scores = scores_of(scorer, outputs)
    measured: dict[str, Any] = {"test": scores[0].value, "test_scores": scores}
    if measured["test"] is None:
        raise BenchmarkError(f"{dataset.task.metric} is not defined on the labels of the test split.")
    measured["jackknife"] = jackknife(scorer, outputs, groups_of(dataset.split.test, len(dataset.labels)))
    if run.spec.protocol.epoch_rule == "last" and not run.spec.protocol.scores_every_epoch:
        measured["test_last"] = measured["test"]
    return measured


def scores_of(scorer: Scorer, outputs: np.ndarray) -> list[Score]:
    """By every metric of the task, the main one first."""
    scores = []
    for name in scorer.metric_names:
        by_target = scorer.by_target(outputs, name)
        known = [score for score in by_target if score is not None]
        shown = by_target if len(by_target) > 1 else []
        mixes_units = shown and METRICS[name].has_units and name != scorer.task.metric
        mean = float(np.mean(known)) if known and not mixes_units else None
        scores.append(Score(metric=metric_spec(name), value=mean, by_target=tuple(map(rounded, shown))))
    return scores


def _how_to_reload(backbone: Any) -> dict[str, Any]:
    if hasattr(backbone, "wrapping"):
        return {"wrapping": backbone.wrapping}
    return {"weights_file": str(backbone.weights.source)} if backbone and backbone.weights.is_own_file else {}


def _finished(
    run: PlannedRun, measured: dict[str, Any], seconds: float, state: State, header: dict[str, Any]
) -> Finished:
    result = RunResult(status="ok", seconds=round(seconds, 3), tuned=run.tuned, **measured)
    if run.spec.is_trial:
        return Finished(result)
    state = state | samples_seen(run.resources.dataset)
    return Finished(result, model_bytes(state, ModelHeader(spec=run.spec, tuned=run.tuned, **header)))
