from pydantic import Field, PositiveFloat
from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import drop_nodes, rewire
from graphprompt_bench.backbones.objectives.losses import graph_contrast, projector
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("graphcl")
class GraphCL(Objective):
    """Each graph with some nodes dropped must find, in its batch, its copy with some edges moved."""

    paper = "You et al., NeurIPS 2020"
    needs_many_graphs = True

    class Options(Objective.Options):
        rate: float = Field(0.2, ge=0, lt=1)
        """The share of nodes dropped, and of edges moved."""
        temperature: PositiveFloat = 0.1
        """What cosines are divided by."""

    def setup(self) -> None:
        self.project = projector(self.node_width)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        views = drop_nodes(inputs, self.options.rate), rewire(inputs, self.options.rate)[0]
        first, second = (self.project(view.mean_pool @ self.nodes(view)) for view in views)
        return graph_contrast(first, second, self.options.temperature)
