from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import shuffle_features
from graphprompt_bench.backbones.objectives.losses import SummaryScorer, binary_contrast
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("dgi")
class DeepGraphInfomax(Objective):
    """Nodes must fit their graph's summary. Negatives are shuffled nodes, or another graph's summary."""

    paper = "Veličković et al., ICLR 2019"

    def setup(self) -> None:
        self.scorer = SummaryScorer(self.node_width)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        nodes = self.nodes(inputs)
        if len(inputs.sizes) > 1:
            return binary_contrast(
                self.scorer(nodes, nodes, inputs), self.scorer(nodes, nodes, inputs, shift=1)
            )
        return self.scorer.contrast(nodes, self.nodes(shuffle_features(inputs)), nodes, inputs)
