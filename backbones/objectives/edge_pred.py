from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import sample_non_edges
from graphprompt_bench.backbones.objectives.losses import binary_contrast, pair_scores
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("edge_pred")
class EdgePrediction(Objective):
    """Dot products must tell a graph's edges from its other pairs. No edge is hidden."""

    paper = "Hu et al., ICLR 2020"
    damages_inputs = False

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        nodes = self.nodes(inputs)
        edges = inputs.edge_index[:, inputs.edge_index[0] < inputs.edge_index[1]]
        return binary_contrast(
            *(pair_scores(self.backbone, nodes, pairs) for pairs in (edges, sample_non_edges(inputs, edges)))
        )
