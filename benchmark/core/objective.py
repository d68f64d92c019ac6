"""The base class of every pre-training objective."""

from typing import Any, ClassVar

from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Modality, Task


class Objective(nn.Module):
    """A loss that trains a backbone. Calling it on a batch gives the loss."""

    modalities: ClassVar[tuple[Modality, ...]]
    needs_labels: ClassVar[bool] = False

    def __init__(self, backbone: Any, task: Task) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, inputs: Any, labels: Tensor) -> Tensor:
        raise NotImplementedError
