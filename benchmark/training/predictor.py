"""A method as something that predicts: its outputs in the labels' units, and the tensors that define it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Inputs, Task
from graphprompt_bench.benchmark.core.input_kind import InputKind
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import INPUT_KINDS
from graphprompt_bench.benchmark.core.settings import Settings
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.loader import SplitLoader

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
        if self.mean is None:
            return torch.tensor(labels)
        return torch.tensor((labels - self.mean) / self.std).float()

    def undo(self, outputs: Tensor) -> np.ndarray:
        values = outputs.cpu().numpy()
        return values if self.mean is None else values * self.std + self.mean


def configured(backbone: Backbone, settings: dict[str, Any]) -> InputKind:
    """The backbone's kind of input with these settings, which are applied to the backbone itself."""
    kind_type = INPUT_KINDS[backbone.modality]
    kind = kind_type(kind_type.settings_type.parse(settings), backbone)
    kind.configure_backbone()
    return kind


@dataclass
class Predictor:
    method: Method
    kind: InputKind
    scale: LabelScale

    @classmethod
    def build(
        cls,
        method_type: type[Method],
        options: dict[str, Any],
        task: Task,
        kind: InputKind,
        scale: LabelScale,
    ) -> Self:
        """A new method on the backbone's device."""
        method = method_type(
            kind.backbone, task, method_type.Options.parse(options), kind.settings.head_depth
        )
        kind.configure_for(method)
        return cls(method.to(kind.backbone.device).eval(), kind, scale)

    @property
    def settings(self) -> Settings:
        return self.kind.settings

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
    def outputs(self, loader: SplitLoader) -> Tensor:
        """Logits, or standardised values."""
        self.set_training(False)
        if self.encodes_once:
            return self.method.classify(loader.features(readout=self.method.own_readout))
        return loader.apply(self.method)

    def features(self, loader: SplitLoader) -> Tensor:
        """The prompted embeddings, which the head is given."""
        self.set_training(False)
        if self.encodes_once:
            return loader.features(readout=self.method.own_readout)
        return loader.apply(self.method.represent)

    def predict(self, inputs: Inputs, samples: np.ndarray) -> np.ndarray:
        """Logits, or values in the labels' units."""
        return self.scale.undo(self.outputs(SplitLoader(inputs, samples, self.kind)))

    def embed(self, inputs: Inputs, samples: np.ndarray) -> np.ndarray:
        return self.features(SplitLoader(inputs, samples, self.kind)).flatten(1).cpu().numpy()

    def tensors(self) -> State:
        """Everything that training changes, by its path from `method` or `backbone`."""
        tensors = dict(self.method.state_dict(prefix="method.", keep_vars=True))
        known = {*map(id, tensors.values())}
        for key, tensor in self.method.backbone.state_dict(prefix="backbone.", keep_vars=True).items():
            changes = tensor.requires_grad or (self.adapts_statistics and key.endswith(_STATISTICS))
            if changes and id(tensor) not in known:
                tensors[key] = tensor
        return tensors

    def trainable(self) -> State:
        """Each tensor that trains, once, though several paths may lead to it."""
        tensors = self.tensors()
        keys = {id(tensor): key for key, tensor in tensors.items()}
        return {key: t for key, t in tensors.items() if t.requires_grad and keys[id(t)] == key}

    def learning_rate(self, key: str) -> float:
        if key.startswith("method.head."):
            return self.settings.lr
        return self.method.learning_rate(key.removeprefix("method."))

    @property
    def trainable_params(self) -> int:
        return sum(tensor.numel() for tensor in self.trainable().values())

    def snapshot(self) -> State:
        return {key: tensor.detach().clone() for key, tensor in self.tensors().items()}

    @torch.no_grad()
    def restore(self, state: State) -> None:
        tensors = self.tensors()
        if tensors.keys() != state.keys():
            raise ValueError(f"the tensors differ in {min(tensors.keys() ^ state.keys())}")
        for key, tensor in tensors.items():
            if tensor.numel() == 0:  # sized by `prepare`, which a loaded method never runs
                tensor.data = tensor.new_empty(state[key].shape)
            if tensor.shape != state[key].shape:
                raise ValueError(f"{key} has another shape")
            tensor.copy_(state[key])
