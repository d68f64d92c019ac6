import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.losses import projector
from graphprompt_bench.backbones.objectives.neighbour_prediction import NeighbourPrediction
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_objective


@register_objective("dssl")
class DSSL(NeighbourPrediction):
    """DSSL: a node predicts its neighbours through a latent cluster for each edge.

    Paper: "Decoupled Self-supervised Learning for Graphs"
    <https://arxiv.org/abs/2206.03601>

        q_vu = softmax(MLP(h_v * t_u))     q_v = mean_u q_vu     p_v = softmax_k(h_v . m_k / tau)
        loss = 2 - 2 cos(MLP(h_v) + beta MLP(c_vu), t_u) + gamma KL(q_v || p_v)

    u is a neighbour of v or v itself, and t comes from a moving average of the encoder. c_vu is a
    Gumbel-softmax sample of q_vu. The prototype m_k is the mean of h, weighted by q(k). h, t and m have unit
    length. This follows OpenHGNN's implementation, and is unchecked against the authors' code.

    Args:
        clusters: K.
        cluster_shift: beta.
        cluster_weight: gamma.
        temperature: tau.
        target_decay: Of the moving average.
        sampled_nodes: n. They stand for v, and give the prototypes.
        sampled_neighbours: S, the draws of u for each v.

    Shapes:
        h (n, C), t (n, S, C), q (n, S, K) and m (K, C).
    """

    paper = "Xiao et al., NeurIPS 2022"

    class Options(NeighbourPrediction.Options):
        clusters: int = Field(6, ge=2, le=1024)
        """The number of latent clusters."""
        cluster_shift: NonNegativeFloat = 1.0
        """How far an edge's cluster shifts the prediction of the neighbour."""
        cluster_weight: NonNegativeFloat = 0.1
        """The weight of the loss that draws a node to its clusters' prototypes."""
        temperature: PositiveFloat = 1.0
        """The softmax temperature, by which a node's similarities to the prototypes are divided."""

    def setup(self) -> None:
        super().setup()
        width = self.node_width
        clusters = self.options.clusters
        self.standardise = BatchNorm(width).requires_grad_(False)
        self.predictor = projector(width)
        self.inference = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, clusters))
        self.shift = nn.Sequential(nn.Linear(clusters, width), nn.ReLU(), nn.Linear(width, width))

    def loss(self, nodes: Tensor, neighbours: Tensor, node_count: int) -> Tensor:
        nodes = self.unit_vectors(nodes)
        neighbours = self.unit_vectors(neighbours)
        cluster_logits = self.inference(nodes[:, None] * neighbours)
        shifts = self.options.cluster_shift * self.shift(F.gumbel_softmax(cluster_logits))
        predictions = F.normalize(self.predictor(nodes)[:, None] + shifts, dim=-1)
        prediction_loss = 2 - 2 * (predictions * neighbours).sum(-1).mean()
        posterior = cluster_logits.softmax(-1).mean(1)
        return prediction_loss + self.options.cluster_weight * self.cluster_loss(nodes, posterior)

    def unit_vectors(self, embeddings: Tensor) -> Tensor:
        """The source's encoder has a batch norm. Without one, all nodes collapse to one direction."""
        return F.normalize(self.standardise(embeddings), dim=-1)

    def cluster_loss(self, nodes: Tensor, posterior: Tensor) -> Tensor:
        prototypes = F.normalize(posterior.T @ nodes, dim=1).detach()
        log_prior = (nodes @ prototypes.T / self.options.temperature).log_softmax(1)
        log_posterior = posterior.clamp(min=1e-10).log()
        return (posterior * (log_posterior - log_prior)).sum(1).mean()
