from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.method import Method, TrainingData
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.class_tokens import class_means, class_scores


@register_method("prototypes")
class Prototypes(Method):
    """Nearest class prototype on the frozen backbone's embeddings. Nothing is trained.

        c_k     = the mean of f(x) over class k's training samples
        logit_k = cos(f(x), c_k) / tau

    A binary target has two prototypes, and its logit is the positive's minus the negative's.

    Args:
        temperature: tau.

    Shapes:
        c (K, C) for K classes, or (T, 2, C) for T binary targets, with f(x) (B, C).
    """

    taxonomy = "task: similarity"
    tasks = ("multiclass", "multilabel")
    extra_hops = 0
    search_space: ClassVar = {}

    class Options(Method.Options):
        temperature: PositiveFloat = 0.1
        """The softmax temperature, by which cosine similarities are divided."""

    options: Options
    means: Tensor

    def build_head(self) -> nn.Module:
        return nn.Identity()

    def setup(self) -> None:
        self.register_buffer("means", torch.empty(0))

    def prepare(self, data: TrainingData) -> None:
        features = data.features(readout=self.own_readout) if self.head_only else data.apply(self.represent)
        self.means = class_means(self.task, self.before_mean(features), data.labels).detach()

    def after_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        if data.features_drift or not self.head_only or self.overrides("before_mean"):
            self.prepare(data)

    def before_mean(self, features: Tensor) -> Tensor:
        """A prompt on each sample's features. The class means are recomputed with it after each epoch."""
        return features

    def after_mean(self, features: Tensor) -> Tensor:
        """A linear prompt, which can be applied to the class means themselves at every step."""
        return features

    def comparable(self, prototypes: Tensor) -> Tensor:
        """Zeroes the prototypes of a binary target whose training samples are all of one class."""
        if self.task.kind != "multilabel":
            return prototypes
        has_both_classes = self.means.any(-1).all(-1)
        return prototypes * has_both_classes[:, None, None]

    def classify(self, features: Tensor) -> Tensor:
        prototypes = self.comparable(F.normalize(self.after_mean(self.means), dim=-1))
        samples = F.normalize(self.after_mean(self.before_mean(features)), dim=-1)
        return samples @ class_scores(self.task, prototypes).T / self.options.temperature
