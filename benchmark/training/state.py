"""One seed's training: its model, its learning curve, and the best epoch so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from torch import Tensor

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.losses import task_loss, within_bounds
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.evaluation.scoring import Scorer
from graphprompt_bench.benchmark.records.record import rounded
from graphprompt_bench.benchmark.records.spec import RunSpec
from graphprompt_bench.benchmark.training.checkpoints import copy_into
from graphprompt_bench.benchmark.training.loader import LabelledLoader
from graphprompt_bench.benchmark.training.loop import checked_loss
from graphprompt_bench.benchmark.training.optimiser import load_optimiser_state, optimiser_state
from graphprompt_bench.benchmark.training.predictor import Predictor
from graphprompt_bench.benchmark.training.probe import fit_head, has_shared_head
from graphprompt_bench.benchmark.training.selection import Point, Selection, merit


@dataclass
class TrainState:
    spec: RunSpec
    predictor: Predictor
    train: LabelledLoader
    val: LabelledLoader
    val_scorer: Scorer
    # For a protocol that records the test score while training. It decides nothing here.
    score_test: Callable[[], float | None] | None = None
    start: Point = field(default_factory=dict)
    curve: list[Point] = field(default_factory=list)  # from epoch 1
    best_tensors: State = field(default_factory=dict)

    @property
    def trains_on_features(self) -> bool:
        """Whether steps take cached features in place of inputs."""
        method = self.predictor.method
        needs_inputs = method.overrides("training_step") or method.overrides("auxiliary_loss")
        is_augmented = self.predictor.kind.is_augmented(method.task)
        return self.predictor.encodes_once and not (needs_inputs or is_augmented)

    @cached_property
    def epochs(self) -> int:
        """With nothing to train, every epoch would be the same."""
        can_change = self.predictor.trainable_params or self.predictor.adapts_statistics
        return self.predictor.settings.epochs if can_change else 1

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.spec.metric, self.predictor.settings, self.epochs, len(self.val))

    @property
    def starts_from_probe(self) -> bool:
        method = self.predictor.method
        is_wanted = self.predictor.settings.head_start == "probe" and method.may_start_from_probe
        return is_wanted and has_shared_head(method)

    def start_from_probe(self) -> None:
        """Fits a shared head, and offers the result as epoch 0."""
        if not self.starts_from_probe:
            return

        def merit_of(outputs: Tensor) -> tuple[float, float]:
            point = self._judge(outputs, 0)
            return merit(self.spec.metric, point["val"], point["val_loss"])

        judge = merit_of if self.selection.validation_decides else None
        if (outputs := fit_head(self.predictor, self.train, self.val, judge)) is not None:
            self.start = self._judge(outputs, 0)
            self._offer(0, self.start)

    def validate(self, epoch: int, loss: Tensor) -> None:
        """Adds the epoch to the curve, and keeps the model if it is the best so far."""
        point: Point = {"loss": checked_loss(loss, epoch), "val_loss": None, "val": None}
        if len(self.val):
            point |= self._judge(self.predictor.outputs(self.val), epoch)
        if self.score_test is not None:
            is_due = epoch == self.epochs or epoch % self.predictor.settings.test_every == 0
            point["test"] = self.score_test() if is_due else None
        self.curve.append(point)
        self._offer(epoch, point)

    def restore_best(self) -> None:
        if self.selection.best_epoch is None:
            raise BenchmarkError(f"{self.spec.method.name} made no epoch `selectable`.")
        self.predictor.restore(self.best_tensors)

    def measurements(self) -> dict[str, Any]:
        """Its fields of a `RunResult`."""
        selection = self.selection
        assert selection.best_epoch is not None
        best = selection.candidates[selection.best_epoch]
        tests = [score for point in self.curve if (score := point.get("test")) is not None]
        return {
            "val": best["val"],
            "val_loss": rounded(best["val_loss"]),
            "val_at_start": self.start.get("val"),
            "test_last": tests[-1] if tests else None,
            "test_best_on_test": max(tests, key=self.spec.metric.merit, default=None),
            "best_epoch": selection.best_epoch,
            "still_rising": selection.was_still_rising(),
            "trainable_params": self.predictor.trainable_params,
            "curve": {key: [rounded(point[key]) for point in self.curve] for key in self.curve[0]},
        }

    def save(self) -> tuple[dict[str, State], dict[str, Any]]:
        """All that resuming needs, apart from the shared optimiser."""
        method = self.predictor.method
        tensors = {"now": self._live_tensors(), "best": self.best_tensors}
        tensors |= {f"own {name}": optimiser_state(own) for name, own in method.own_optimisers().items()}
        counters = {key: value for key, value in vars(method).items() if isinstance(value, int | float)}
        scores = {"start": self.start, "curve": self.curve, "candidates": list(self.selection.candidates)}
        return tensors, scores | {"attributes": counters}

    def resume(self, tensors: dict[str, State], rest: dict[str, Any]) -> None:
        method = self.predictor.method
        copy_into(self._live_tensors(), tensors.get("now", {}))
        for name, optimiser in method.own_optimisers().items():
            load_optimiser_state(optimiser, tensors.get(f"own {name}", {}))
        vars(method).update(rest["attributes"])
        self.curve = rest["curve"]
        self.start = rest["start"]
        points = [self.start, *self.curve]
        self.selection.candidates = {epoch: points[epoch] for epoch in rest["candidates"]}
        self.best_tensors = tensors.get("best", {})

    def _live_tensors(self) -> State:
        """What a saved prompt holds, and the buffers that only training needs."""
        return dict(self.predictor.method.named_buffers(prefix="method")) | self.predictor.tensors()

    def _judge(self, outputs: Tensor, epoch: int) -> Point:
        """Of outputs for the validation split."""
        bounded = within_bounds(outputs, self.val.labels, self.val.bounds)
        return {
            "val_loss": checked_loss(task_loss(self.val.task, bounded, self.val.labels), epoch),
            "val": self.val_scorer.score(self.predictor.scale.undo(outputs)),
        }

    def _offer(self, epoch: int, point: Point) -> None:
        if self.predictor.method.selectable and self.selection.offer(epoch, point):
            self.best_tensors = self.predictor.snapshot()
