"""One seed's training: its learning curve, and the choice of its best epoch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from graphprompt_bench.benchmark.core.heads import task_loss
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.metrics import score
from graphprompt_bench.benchmark.training.model import Model
from graphprompt_bench.benchmark.training.optimiser import checked_loss
from graphprompt_bench.benchmark.training.parts import LabelledPart


@dataclass
class Training:
    model: Model
    train: LabelledPart
    val: LabelledPart
    seed: int
    # Scores the test part, for a protocol that records that at every epoch. It decides nothing here.
    observe: Callable[[Model], float | None] | None = None
    curve: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    _best: tuple[tuple[float, float], State] | None = None

    @property
    def on_features(self) -> bool:
        settings = self.model.settings
        return self.model.encodes_once and settings.augment == "none" and not self.train.softens_labels

    def end_epoch(self, epoch: int, loss: Tensor) -> None:
        """Validates, and keeps the model if it is the best so far."""
        model, task = self.model, self.val.task
        train_loss = checked_loss(loss, epoch)
        model.set_training(False)
        model.method.after_epoch(epoch, model.settings.epochs, self.train)
        outputs = model.outputs(self.val)
        val_loss = checked_loss(task_loss(task, outputs, self.val.labels), epoch)
        val = score(task, model.scale.undo(outputs), model.scale.undo(self.val.labels))
        self.curve.append({"loss": train_loss, "val_loss": val_loss, "val": val})
        if self.observe is not None:
            self.curve[-1]["test"] = self.observe(model)
        # The loss settles ties, and decides alone when the validation part cannot be scored.
        merit = ((val or 0) * (-1 if task.kind == "regression" else 1), -val_loss)
        if model.method.selectable and (self._best is None or merit > self._best[0]):
            self._best, self.best_epoch = (merit, model.snapshot()), epoch

    def restore_best(self) -> None:
        assert self._best is not None, "The method made no epoch selectable."
        self.model.restore(self._best[1])

    def summary(self) -> dict[str, Any]:
        """This training's share of a run record."""
        tests = [point["test"] for point in self.curve if "test" in point]
        best = min if self.val.task.kind == "regression" else max
        return {
            **({"test_last": tests[-1], "test_best_on_test": best(tests)} if tests else {}),
            "val": self.curve[self.best_epoch - 1]["val"],
            "best_epoch": self.best_epoch,
            "trainable_params": self.model.trainable_params,
            "curve": {key: [_rounded(point[key]) for point in self.curve] for key in self.curve[0]},
        }


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")
