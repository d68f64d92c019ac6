from typing import Any

from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.heads import task_loss
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("supervised")
class Supervised(Objective):
    """Predicts the training labels. An image backbone keeps the classifier, as released ones do."""

    modalities = ("image", "molecule", "protein")
    needs_labels = True

    def __init__(self, backbone: Any, task: Task) -> None:
        super().__init__(backbone, task)
        if task.kind == "regression":
            raise BenchmarkError("Supervised pre-training needs class labels, and these are numbers.")
        self.task = task
        if isinstance(backbone, ImageBackbone):
            backbone.reset_pretrained_head(task.outputs)
            self.classify = backbone.pretrained_logits
        else:
            self.classify = nn.Linear(backbone.width, task.outputs)

    def forward(self, inputs: Any, labels: Tensor) -> Tensor:
        return task_loss(self.task, self.classify(self.backbone.features(inputs)), labels)
