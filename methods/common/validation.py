"""How an estimator chooses its hyper-parameters: on the validation split, if that is large enough."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.benchmark.core.losses import task_loss
from graphprompt_bench.benchmark.core.settings import FEWEST_VALIDATION_SAMPLES


def values_to_try[Value](
    stated: Value | None, default: Value, grid: Sequence[Value], val: Samples
) -> list[Value]:
    """The value that the user stated, or else the grid, or the default if `val` is too small to choose."""
    if stated is not None:
        return [stated]
    return list(grid) if len(val) >= FEWEST_VALIDATION_SAMPLES else [default]


def best_on_validation[Value](
    candidates: Iterable[tuple[Value, np.ndarray]], task: Task, val: Samples
) -> Value:
    """Each candidate comes with its outputs for `val`. The metric decides, and the loss breaks ties."""

    def merit(candidate: tuple[Value, np.ndarray]) -> tuple[float, float]:
        if not len(val):
            return 0, 0
        outputs = candidate[1]
        score = val.merit(outputs) if val.merit else None
        loss = task_loss(task, torch.tensor(outputs, dtype=torch.float32), torch.tensor(val.labels))
        return -np.inf if score is None else score, -float(loss)

    return max(candidates, key=merit)[0]
