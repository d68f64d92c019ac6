from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.benchmark.core.graphs import SingleGraph, as_float, as_long
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix
from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.baselines.mlp import DEFAULT_WEIGHT_DECAY, DROPOUT, MLP
from graphprompt_bench.methods.common.raw_graphs import graph_of, normalised_adjacency

MOST_TWO_HOP_PAIRS = 2**25
JOINED_BLOCKS = 1 + 2 + 4  # of H values each, in r_0, r_1 and r_2


@register_method("h2gcn")
class H2GCN(MLP):
    """H2GCN: keeps a node, its neighbours and its two-hop neighbours apart, for graphs with heterophily.

    Paper: "Beyond Homophily in Graph Neural Networks: Current Limitations and Effective Designs"
    <https://arxiv.org/abs/2006.11468>

        r_0 = ReLU(X W_1 + b_1),    r_k = [A_1 r_(k-1) || A_2 r_(k-1)]
        logits = [r_0 || r_1 || r_2] W_2 + b_2

    A_k links the nodes that are exactly k hops apart, and is symmetrically normalised. Edge weights are not
    read. The features are scaled, and the network trained, as for `mlp`.

    Args:
        hidden_units: H.
        l2_penalty: The penalty on the weights.

    Shapes:
        X (N, F), W_1 (F, H) and W_2 (7H, K), for N nodes and K outputs.
    """

    paper = "Zhu et al., NeurIPS 2020"
    levels = ("node",)
    search_space: ClassVar = {"hidden_units": [32, 64, 128], "l2_penalty": LogRange(1e-5, 1e-2)}

    class Options(MLP.Options):
        hidden_units: PositiveInt = 64
        """H, the dimension of r_0."""
        l2_penalty: NonNegativeFloat | None = DEFAULT_WEIGHT_DECAY
        """Adam's weight decay. If it is null, it is chosen on validation."""

    options: Options

    @classmethod
    def why_unable(cls, inputs: Inputs) -> str | None:
        if not isinstance(inputs, SingleGraph):
            return None
        count = len(inputs.x)
        senders, receivers = inputs.edges.T
        walks = np.bincount(receivers, np.bincount(senders, minlength=count)[senders])
        if np.minimum(walks, count).sum() <= MOST_TWO_HOP_PAIRS:
            return None
        return (
            f"h2gcn lists the pairs of nodes two hops apart, which may be over {MOST_TWO_HOP_PAIRS:,} here."
        )

    def _untrained(self) -> nn.Sequential:
        hidden = self.options.hidden_units
        encoder = Rounds(len(self.scaling.centre), hidden)
        return nn.Sequential(
            encoder, nn.Dropout(DROPOUT), nn.Linear(JOINED_BLOCKS * hidden, self.task.outputs)
        )

    def _features(self, samples: Samples) -> Any:
        graph = graph_of(samples)
        rings = _rings(graph)
        x = torch.from_numpy(self.scaling.apply(graph.x))
        return Nodes(x, rings, [_matrix(ring) for ring in rings], graph.targets[samples.indices, 0])


@dataclass(frozen=True)
class Nodes:
    """Some nodes of a graph, which the training loop cuts into batches as it does rows of features."""

    x: Tensor
    rings: list[Any]  # A_1 and A_2, as SciPy matrices
    matrices: list[SparseMatrix]  # the same, for torch
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Tensor) -> Self:
        return replace(self, numbers=self.numbers[rows.numpy()])


class Rounds(nn.Module):
    """Gives [r_0 || r_1 || r_2]. The last round is computed only for the nodes that are asked for."""

    def __init__(self, feature_width: int, hidden_units: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(feature_width, hidden_units)

    def forward(self, nodes: Nodes) -> Tensor:
        own = self.embedding(nodes.x).relu()
        first = torch.cat([matrix @ own for matrix in nodes.matrices], dim=1)
        second = [_matrix(ring[nodes.numbers]) @ first for ring in nodes.rings]
        numbers = as_long(nodes.numbers)
        return torch.cat([own[numbers], first[numbers], *second], dim=1)


def _rings(graph: SingleGraph) -> list[Any]:
    from scipy import sparse

    count = len(graph.x)
    senders, receivers = graph.edges.T
    itself = sparse.csr_array(sparse.identity(count, bool))
    within_one = itself + sparse.csr_array(
        (np.ones(len(senders), bool), (senders, receivers)), (count, count)
    )
    within_two = within_one @ within_one
    rings = within_one > itself, within_two > within_one
    graphs = (SingleGraph(graph.x, np.column_stack(ring.nonzero()), graph.targets) for ring in rings)
    return [normalised_adjacency(own, self_loops=False) for own in graphs]


def _matrix(scipy_matrix: Any) -> SparseMatrix:
    entries = scipy_matrix.tocoo()
    return SparseMatrix(as_long(entries.row), as_long(entries.col), as_float(entries.data), entries.shape)
