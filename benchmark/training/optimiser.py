"""The optimiser and its schedule, shared by tuning and pre-training."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.training.settings import Settings

WARM_UP_SHARE = 0.1
BETAS, EPSILON = (0.9, 0.999), 1e-8


class Optimiser:
    """AdamW over tensors that each come with a peak learning rate, and with whether they decay.

    It calls torch's functional form, since the class imports the compiler, which takes longer than a
    head-only run.
    """

    def __init__(
        self,
        tensors: Iterable[tuple[Tensor, float, bool]],
        settings: Settings,
        samples: int,
        capturable: bool = False,
    ) -> None:
        self._groups: dict[tuple[float, float], list[list[Tensor]]] = {}
        for tensor, rate, decays in tensors:
            moments = (
                torch.zeros_like(tensor),
                torch.zeros_like(tensor),
                torch.zeros((), device=tensor.device),
            )
            self._groups.setdefault((rate, settings.weight_decay * decays), []).append([tensor, *moments])
        # A CUDA graph replays a number as it was captured, so there the factor lives on the device.
        self._factor: Tensor | float = torch.ones((), device=tensor.device) if capturable else 1.0
        self._schedule = settings.schedule
        self._steps = settings.epochs * math.ceil(samples / settings.batch_size)
        self._steps_begun = 0

    @property
    def share_done(self) -> float:
        return self._steps_begun / self._steps

    def step(self, loss: Tensor) -> None:
        self.advance()
        self.update(loss)

    def advance(self) -> None:
        """Moves the schedule on to the next step."""
        if self._schedule == "cosine":
            factor = _cosine(self._steps_begun, self._steps)
            self._factor = self._factor.fill_(factor) if isinstance(self._factor, Tensor) else factor
        self._steps_begun += 1

    def update(self, loss: Tensor) -> None:
        loss.backward()
        with torch.no_grad():
            for (rate, decay), members in self._groups.items():
                rows = [
                    (tensor, tensor.grad, *state) for tensor, *state in members if tensor.grad is not None
                ]
                if rows:
                    tensors, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
                    adamw(
                        *(tensors, gradients, means, squares, [], steps),
                        lr=rate * self._factor,
                        weight_decay=decay,
                        beta1=BETAS[0],
                        beta2=BETAS[1],
                        eps=EPSILON,
                        fused=True,
                        amsgrad=False,
                        maximize=False,
                    )
                for tensor, *_ in members:
                    tensor.grad = None


def _cosine(step: int, steps: int) -> float:
    warm_up = math.ceil(steps * WARM_UP_SHARE)
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


def checked_loss(loss: Tensor, epoch: int) -> float:
    if not loss.isfinite():
        raise BenchmarkError(f"The loss became {float(loss)} in epoch {epoch}. Try a lower learning rate.")
    return float(loss)
