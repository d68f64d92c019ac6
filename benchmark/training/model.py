"""A method as something that predicts: its outputs in the labels' units, and the tensors that define it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.parts import Part
from graphprompt_bench.benchmark.training.settings import Settings

_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


@dataclass(frozen=True)
class LabelScale:
    """Regression learns standardised labels. Other tasks' labels stay as they are."""

    mean: list[float] | None = None
    std: list[float] | None = None

    @classmethod
    def fit(cls, task: Task, labels: np.ndarray) -> Self:
        if task.kind != "regression":
            return cls()
        present = np.ma.masked_invalid(labels.astype(np.float64))
        std = present.std(0).filled(1)
        return cls(present.mean(0).filled(0).tolist(), np.where(std > 0, std, 1).tolist())

    def apply(self, labels: np.ndarray) -> Tensor:
        return (
            torch.tensor(labels)
            if self.mean is None
            else torch.tensor((labels - self.mean) / self.std).float()
        )

    def undo(self, outputs: Tensor) -> np.ndarray:
        values = outputs.cpu().numpy()
        return values if self.mean is None else values * self.std + self.mean


@dataclass
class Model:
    method: Method
    settings: Settings
    scale: LabelScale

    @property
    def adapts_statistics(self) -> bool:
        return self.settings.encoder_mode == "train"

    @property
    def encodes_once(self) -> bool:
        return self.method.head_only and not self.adapts_statistics

    def set_training(self, training: bool) -> None:
        self.method.train(training)
        if self.adapts_statistics:
            self.method.backbone.train(training)

    @torch.no_grad()
    def outputs(self, part: Part) -> Tensor:
        self.set_training(False)
        return self.method.classify(part.features()) if self.encodes_once else part.apply(self.method)

    def snapshot(self) -> State:
        return {key: tensor.detach().clone() for key, tensor in self.tensors().items()}

    def restore(self, state: State) -> None:
        tensors = self.tensors()
        if tensors.keys() != state.keys():
            raise ValueError(f"the tensors differ in {min(tensors.keys() ^ state.keys())}")
        with torch.no_grad():
            for key, tensor in tensors.items():
                if tensor.numel() == 0:  # sized by `prepare`, which a loaded method never runs
                    tensor.data = tensor.new_empty(state[key].shape)
                if tensor.shape != state[key].shape:
                    raise ValueError(f"{key} has another shape")
                tensor.copy_(state[key])

    def tensors(self) -> State:
        """Everything that training changes, by its path from `method` or `backbone`."""
        tensors = dict(self.method.state_dict(prefix="method.", keep_vars=True))
        if self.adapts_statistics:
            known = {*map(id, tensors.values())}
            for key, buffer in self.method.backbone.named_buffers("backbone"):
                if key.endswith(_STATISTICS) and id(buffer) not in known:
                    tensors[key] = buffer
        return tensors
