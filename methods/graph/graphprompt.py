import torch
import torch.nn.functional as F
from pydantic import PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.heads import class_means, class_scores
from graphprompt_bench.benchmark.core.method import Method, TrainingData
from graphprompt_bench.benchmark.core.registry import register_method


@register_method("graphprompt")
class GraphPrompt(Method):
    """Reweights the readout's channels, and picks the most similar class mean of the training samples."""

    paper = "Liu et al., WWW 2023"
    stackable = True
    tasks = ("multiclass", "multilabel")

    class Options(Method.Options):
        prompt_lr: PositiveFloat = 1e-2
        """The learning rate of the channel weights."""
        temperature: PositiveFloat = 0.1
        """What cosines are divided by."""

    options: Options
    means: Tensor

    def build_head(self) -> nn.Module:
        return nn.Identity()

    def setup(self) -> None:
        self.weights = nn.Parameter(torch.ones(self.backbone.width))
        self.register_buffer("means", torch.empty(0))

    def prepare(self, data: TrainingData) -> None:
        self.means = class_means(self.task, data.features(), data.labels)

    def after_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        if data.features_drift:
            self.prepare(data)

    def classify(self, features: Tensor) -> Tensor:
        # The readout is linear, so weighting its input equals weighting the pooled features and their means.
        prototypes = F.normalize(self.means * self.weights, dim=-1)
        if self.task.kind == "multilabel":
            prototypes = prototypes * self.means.any(-1).all(-1)[:, None, None]
        cosines = F.normalize(features * self.weights, dim=-1) @ class_scores(self.task, prototypes).T
        return cosines / self.options.temperature
