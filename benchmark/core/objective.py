"""The base class of every pre-training objective."""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import Backbone, EncoderSize
from graphprompt_bench.benchmark.core.data import GRAPH_MODALITIES, Inputs, Modality, Task
from graphprompt_bench.benchmark.core.options import TypedOptions
from graphprompt_bench.benchmark.core.weights import State


class Objective(nn.Module):
    """A loss that trains a backbone. Calling it on a batch gives the loss."""

    class Options(TypedOptions):
        pass

    # Raised whenever results change, so that what an earlier version made is done again.
    version: ClassVar[int] = 1
    paper: ClassVar[str] = ""
    modalities: ClassVar[tuple[Modality, ...]] = GRAPH_MODALITIES
    why_not_others: ClassVar[str] = "it works on a graph's nodes and edges"
    needs_labels: ClassVar[bool] = False
    # It tells graphs apart, so one large graph is cut into ego graphs for it.
    needs_many_graphs: ClassVar[bool] = False
    # It shows the backbone damaged inputs, so batch-norm statistics are measured afresh at the end.
    damages_inputs: ClassVar[bool] = True

    options: Any

    def __init__(self, backbone: Backbone, task: Task, options: Any = None, offline: bool = False) -> None:
        super().__init__()
        self.backbone, self.task, self.options = backbone, task, options or self.Options()
        self.offline = offline  # whether it must do without downloads
        self.setup()

    def targets(self, inputs: Inputs, samples: np.ndarray) -> np.ndarray | None:
        """A row for each sample, computed once from the inputs. `forward` gets these as its `labels`."""
        return None

    def setup(self) -> None:
        """Creates the layers that train beside the backbone and are then dropped."""

    def forward(self, inputs: Any, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def pretext(self) -> State:
        """Tensors to save with the weights, which a method finds in `backbone.pretext`."""
        return {}

    @property
    def node_width(self) -> int:
        return self.backbone.layers[-1].output_width

    def nodes(self, batch: Any) -> Tensor:
        return self.backbone.encode_nodes(batch)[0]

    def second_encoder(self, depth: int) -> Backbone:
        """A fresh one of the backbone's kind and width."""
        backbone = self.backbone
        other = backbone.untrained(
            backbone.modality, backbone.feature_width, EncoderSize(width=self.node_width, depth=depth)
        )
        other.dropout = backbone.dropout
        return other
