from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Method, TrainingData
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.class_tokens import class_means, class_scores, distance_from_orthonormal


def structure_token(nodes: Tensor, batch: GraphBatch) -> Tensor:
    """A node's embedding, concatenated with its neighbours' mean. A link multiplies its endpoints'."""
    adjacency = batch.adjacency
    degrees = adjacency @ nodes.new_ones(len(nodes), 1)
    neighbour_mean = adjacency @ nodes / degrees.clamp(min=1)
    return torch.cat([nodes, neighbour_mean], dim=1)[batch.targets].prod(1)


def rectified_structure_token(nodes: Tensor, batch: GraphBatch) -> Tensor:
    return structure_token(nodes.relu(), batch)


@register_method("gppt")
class GPPT(Method):
    """GPPT: classifies a sample by its dot products with learned class tokens, as in link prediction.

    Paper: "GPPT: Graph Pre-training and Prompt Tuning to Generalize Graph Neural Networks"
    <https://dl.acm.org/doi/10.1145/3534678.3539249>

        m      = argmax_m (c_m . z)
        logits = E_m z
        loss   = task loss + lambda mean_m ||E_m E_m^T - I||_F

    z is a graph's pooled embedding, or a node's embedding concatenated with its neighbours' mean. The c_m
    are k-means centres of the training samples' z. Each cluster's tokens E_m start as the class means.

    Args:
        clusters: M.
        orthogonality: lambda.
        node_relu: Whether a node's z is made from ReLU(h) or from h.

    Shapes:
        c (M, D) and E (M, K, D) for K classes, or E (M, T, 2, D) for T binary targets, with z (B, D).
    """

    paper = "Sun et al., KDD 2022"
    taxonomy = "task: link prediction"
    stackable = True
    extra_hops = 1  # the readout takes in the neighbours
    search_space: ClassVar = Method.search_space | {"clusters": [1, 3, 7, 15]}
    tasks = ("multiclass", "multilabel")
    defaults: ClassVar = {"image": {"prompt_lr": 0.1, "clusters": 1}}

    class Options(Method.Options):
        clusters: PositiveInt = 7
        """The number of k-means clusters."""
        orthogonality: NonNegativeFloat = 0.01
        """The weight of the penalty that keeps class tokens orthonormal. 0 is the paper's "w/o ol"."""
        node_relu: bool = False
        """On node and link tasks, apply a ReLU to the node embeddings first, as the authors' code does."""

    options: Options
    centres: Tensor

    def build_head(self) -> nn.Module:
        return nn.Identity()

    def setup(self) -> None:
        self.tokens = nn.Parameter(torch.empty(0))  # (M, K, C), or (M, T, 2, C)
        self.register_buffer("centres", torch.empty(0))
        if self.task.level != "graph":
            self.own_readout = rectified_structure_token if self.options.node_relu else structure_token

    def prepare(self, data: TrainingData) -> None:
        features = data.features(readout=self.own_readout)
        count = min(self.options.clusters, len(features.unique(dim=0)))
        self._fit_centres(features, count, "k-means++")
        means = class_means(self.task, features, data.labels)
        self.tokens = nn.Parameter(torch.stack([means] * count))

    def after_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        # The authors' code refits at every step, which changes nothing while the features are fixed.
        if data.features_drift:
            features = data.features(readout=self.own_readout)
            self._fit_centres(features, len(self.centres), self.centres.cpu().numpy())

    def route(self, features: Tensor) -> Tensor:
        return (features @ self.centres.T).argmax(1)

    def classify(self, features: Tensor) -> Tensor:
        scores = torch.einsum("bc,mkc->bmk", features, class_scores(self.task, self.tokens))
        return scores.take_along_dim(self.route(features)[:, None, None], dim=1)[:, 0]

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(outputs, labels)
        return loss + self.options.orthogonality * self.penalty() if self.options.orthogonality else loss

    def penalty(self) -> Tensor:
        """The mean distance from orthonormal of each cluster's tokens, or of each target's pair of them."""
        return distance_from_orthonormal(self.tokens)

    def _fit_centres(self, features: Tensor, count: int, init: object) -> None:
        from sklearn.cluster import KMeans

        seed = int(torch.randint(2**31, ()))
        k_means = KMeans(count, init=init, n_init=1, random_state=seed).fit(features.cpu().numpy())
        self.centres = features.new_tensor(k_means.cluster_centers_)
