"""The optimiser and its schedule, shared by tuning and pre-training."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.training.settings import Settings

WARM_UP_SHARE = 0.1


class Optimiser:
    """AdamW over parameters that each have a peak learning rate."""

    def __init__(self, rates: Iterable[tuple[nn.Parameter, float]], settings: Settings, samples: int) -> None:
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for parameter, rate in rates:
            groups.setdefault((rate, settings.weight_decay * (parameter.ndim > 1)), []).append(parameter)
        self._adam = torch.optim.AdamW(
            [
                {"params": members, "lr": rate, "peak": rate, "weight_decay": decay}
                for (rate, decay), members in groups.items()
            ],
            fused=True,
        )
        self._schedule = settings.schedule
        self.steps = settings.epochs * math.ceil(samples / settings.batch_size)
        self.steps_done = 0

    def step(self, loss: Tensor) -> None:
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * self._rate_factor()
        loss.backward()
        self._adam.step()
        self._adam.zero_grad()
        self.steps_done += 1

    def _rate_factor(self) -> float:
        if self._schedule == "constant":
            return 1.0
        warm_up = math.ceil(self.steps * WARM_UP_SHARE)
        if self.steps_done < warm_up:
            return (self.steps_done + 1) / warm_up
        return (1 + math.cos(math.pi * (self.steps_done - warm_up) / (self.steps - warm_up))) / 2


def checked_loss(loss: Tensor, epoch: int) -> float:
    if not loss.isfinite():
        raise BenchmarkError(f"The loss became {float(loss)} in epoch {epoch}. Try a lower learning rate.")
    return float(loss)
