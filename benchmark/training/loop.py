"""The one loop over epochs, which prompt tuning and pre-training share. No test label reaches it."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.checkpoints import Checkpoint
from graphprompt_bench.benchmark.training.optimiser import Optimiser

Progress = Callable[[float], None]  # is told the fraction of the work that is done


class Trainer(Protocol):
    epochs: int

    @property
    def is_finished(self) -> bool:
        """Whether it has stopped early."""

    def run_epoch(self, epoch: int) -> None: ...

    def state(self) -> tuple[dict[str, State], Any]:
        """Groups of tensors, and anything else that JSON can hold."""

    def resume(self, epochs_done: int, tensors: dict[str, State], rest: Any) -> None: ...


def train(trainer: Trainer, checkpoint: Checkpoint) -> None:
    """Runs the epochs that the checkpoint has not seen."""
    epochs_done, tensors, rest = checkpoint.resume()
    if epochs_done:
        trainer.resume(epochs_done, tensors, rest)
    for epoch in range(epochs_done + 1, trainer.epochs + 1):
        trainer.run_epoch(epoch)
        if trainer.is_finished:
            return
        if checkpoint.is_due and epoch < trainer.epochs:
            checkpoint.save(epoch, *trainer.state())


def descend(
    loss_of: Callable[[Batch], Tensor], batches: Iterable[Batch], optimiser: Optimiser, progress: Progress
) -> Tensor:
    """One pass of gradient descent, and its mean loss."""
    losses, sizes = [], []
    for batch in batches:
        loss = loss_of(batch)
        optimiser.step(loss)
        losses.append(loss.detach())
        sizes.append(len(batch.labels))
        progress(optimiser.fraction_done)
    stacked = torch.stack(losses).float()
    return stacked @ stacked.new_tensor(sizes) / sum(sizes)


def checked_loss(loss: Tensor, epoch: int) -> float:
    if not loss.isfinite():
        raise BenchmarkError(f"The loss became {float(loss)} in epoch {epoch}. Try a lower learning rate.")
    return float(loss)
