"""The one training loop. It is never given the test part."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.heads import task_loss
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.metrics import score
from graphprompt_bench.benchmark.training.model import Model
from graphprompt_bench.benchmark.training.optimiser import Optimiser, checked_loss
from graphprompt_bench.benchmark.training.parts import Batches, LabelledPart


@dataclass
class Training:
    """One seed's model, data and history."""

    model: Model
    train: LabelledPart
    val: LabelledPart
    seed: int
    curve: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    _best: tuple[tuple[float, float], State] | None = None

    @property
    def on_features(self) -> bool:
        return self.model.encodes_once and self.model.settings.augment == "none"

    def learning_rates(self) -> Iterator[tuple[nn.Parameter, float]]:
        method = self.model.method
        for name, parameter in method.named_parameters():
            if parameter.requires_grad:
                yield (
                    parameter,
                    self.model.settings.lr if name.startswith("head.") else method.options.prompt_lr,
                )

    def start_epoch(self, epoch: int) -> Batches:
        batches = self.train.shuffled(self.seed, epoch, self.on_features)
        self.model.set_training(True)
        return batches

    def end_epoch(self, epoch: int, loss: Tensor) -> None:
        """Validates, and keeps the model if it is the best so far."""
        model, task = self.model, self.val.task
        train_loss = checked_loss(loss, epoch)
        model.set_training(False)
        model.method.after_epoch(epoch, model.settings.epochs, self.train)
        outputs = model.outputs(self.val)
        val_loss = checked_loss(task_loss(task, outputs, self.val.labels), epoch)
        val = score(task, model.scale.undo(outputs), model.scale.undo(self.val.labels))
        self.curve.append({"epoch": epoch, "loss": train_loss, "val_loss": val_loss, "val": val})
        # The loss settles ties, and decides alone when the validation part cannot be scored.
        merit = ((val or 0) * (-1 if task.kind == "regression" else 1), -val_loss)
        if model.method.selectable and (self._best is None or merit > self._best[0]):
            self._best, self.best_epoch = (merit, model.snapshot()), epoch

    def restore_best(self) -> None:
        assert self._best is not None, "The method made no epoch selectable."
        self.model.restore(self._best[1])


def fit(training: Training, report: Callable[[float], None]) -> None:
    """Trains, reporting the share done, and leaves the model at its best validation epoch."""
    method, settings = training.model.method, training.model.settings
    training.model.set_training(False)
    method.prepare(training.train)
    optimiser = Optimiser(training.learning_rates(), settings, len(training.train))
    forward = method.classify if training.on_features else method
    for epoch in range(1, settings.epochs + 1):
        total = torch.zeros((), device=training.train.labels.device)
        for inputs, labels in training.start_epoch(epoch):
            loss = method.loss(forward(inputs), labels)
            optimiser.step(loss)
            total.add_(loss.detach(), alpha=len(labels) / len(training.train))
            report(optimiser.steps_done / optimiser.steps)
        training.end_epoch(epoch, total)
    training.restore_best()
