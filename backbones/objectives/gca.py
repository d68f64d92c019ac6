from torch import Tensor

from graphprompt_bench.backbones.objectives.augmentations import drop_columns, drop_edges
from graphprompt_bench.backbones.objectives.grace import GRACE
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.registry import register_objective

HIGHEST_CHANCE = 0.7


@register_objective("gca")
class GCA(GRACE):
    """GRACE with views that spare the edges into well-connected nodes, and the features that those have."""

    paper = "Zhu et al., WWW 2021"

    def view(self, batch: GraphBatch, edge_drop: float, feature_drop: float) -> GraphBatch:
        receivers = batch.edge_index[1]
        degrees = receivers.bincount(minlength=len(batch.x)).float()
        thinned = drop_edges(batch, drop_chances(degrees[receivers], edge_drop))
        return drop_columns(thinned, drop_chances(degrees @ batch.x.detach().abs(), feature_drop))


def drop_chances(importance: Tensor, rate: float) -> Tensor | float:
    """About `rate` in the mean, and nothing for the most important. What has no importance is left out."""
    scores = importance[importance > 0].log()
    if not len(scores) or scores.max() - scores.mean() < 1e-6:
        return rate
    return (rate * (scores.max() - importance.log()) / (scores.max() - scores.mean())).clamp(
        max=HIGHEST_CHANCE
    )
