"""Layers on a receptive field, each of which computes only the nodes that the later ones read.

A field has its nearest nodes first, so the nodes that a layer reads are leading rows, and so are the fewer
that it gives.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import IdentityRows
from graphprompt_bench.backbones.gnn.topology import Topology
from graphprompt_bench.benchmark.core.graphs import FieldBatch, GraphBatch
from graphprompt_bench.benchmark.core.ops.memo import memoised
from graphprompt_bench.benchmark.core.ops.sparse import SparseMatrix
from graphprompt_bench.benchmark.core.sites import Prompt

if TYPE_CHECKING:
    from graphprompt_bench.backbones.gnn.encoder import Convolution


class NarrowTopology(Topology):
    """Some edges of a field, from its first `node_count` rows into its first `output_count`."""

    def __init__(self, field: Topology, adjacency: SparseMatrix, weights: Tensor, loop_count: int) -> None:
        self.batch = field.batch
        self.weighting = field.weighting
        self.graph_count = field.graph_count
        self.edge_features = None
        self.output_count, self.node_count = adjacency.shape
        self.node_numbers = torch.arange(self.node_count, device=weights.device)
        self.senders = adjacency.columns
        self.receivers = adjacency.rows
        self.loop_count = loop_count
        self.weights = weights
        self.degrees = field.degrees
        self.adjacency = adjacency

    @classmethod
    def into(cls, field: Topology, output_count: int) -> NarrowTopology:
        kept = (field.receivers < output_count).nonzero()[:, 0]
        senders = field.senders[kept]
        node_count = max(output_count, int(senders.max()) + 1 if len(senders) else 0)
        shape = output_count, node_count
        adjacency = SparseMatrix(field.receivers[kept], senders, field.adjacency.weights[kept], shape)
        return cls(field, adjacency, field.weights[kept], min(field.loop_count, output_count))

    @cached_property
    def adjacency_without_loops(self) -> SparseMatrix:
        edges = slice(len(self.senders) - self.loop_count)
        return SparseMatrix(
            self.receivers[edges], self.senders[edges], self.weights[edges], self.adjacency.shape
        )

    def with_senders_averaged(self, x: Tensor) -> tuple[NarrowTopology, Tensor]:
        """Gives each node a single sender, the weighted mean of its own. Returns the new rows too.

        A linear aggregation of an affine function of `x` has the same result there, so the many nodes of the
        last hop are read once, and not at every step.
        """
        count = self.output_count
        totals = self.adjacency @ x.new_ones(len(x), 1)
        means = self.adjacency @ x / totals.masked_fill(totals == 0, 1)
        own = self.node_numbers[:count]
        adjacency = SparseMatrix(own, count + own, totals[:, 0], (count, 2 * count))
        return NarrowTopology(self, adjacency, adjacency.weights, 0), torch.cat([x[:count], means])


class LeadingRows(IdentityRows):
    def __init__(self, count: int) -> None:
        self.count = count

    def pick(self, values: Tensor) -> Tensor:
        return values[: self.count]


class NarrowLayer(SparseLayer):
    narrowed: tuple[Any, Tensor]  # its matrix serves every step, so unlike a merged batch's it is sorted

    def __init__(self, index: int, memo: dict[str, Any], topology: NarrowTopology) -> None:
        super().__init__(index, memo, topology, IdentityRows())
        self.after = LeadingRows(topology.output_count)
        self.narrowed = topology.adjacency, self.after.pick(topology.node_numbers)

    def _between_rows(self, edges: SparseMatrix, receiving: IdentityRows) -> Any:
        return edges


def can_narrow(batch: GraphBatch, prompt: Prompt) -> bool:
    """A prompt that lets equal nodes share a row already allows for other rows at each of its sites."""
    acts_in_layers = bool({*prompt.sites()} - {"graph", "readout"})
    return isinstance(batch, FieldBatch) and (prompt.keeps_equal_nodes_equal or not acts_in_layers)


def narrowed(
    field: Topology, batch: GraphBatch, prompt: Prompt, convolutions: Sequence[Convolution]
) -> tuple[list[NarrowTopology], Tensor]:
    """Each layer's edges, and the first one's input."""
    depth = len(convolutions)
    assert batch.targets is not None
    target_count = int(batch.targets.max()) + 1

    def by_layer() -> list[NarrowTopology]:
        layers = [NarrowTopology.into(field, target_count)]
        while len(layers) < depth:
            layers.insert(0, NarrowTopology.into(field, layers[0].node_count))
        return layers

    first, *later = memoised(field, [field.weights], by_layer, key=(target_count, depth))
    x = batch.x[: first.node_count]
    if not (convolutions[0].is_linear and (prompt.input_is_affine or not prompt.sites())):
        return [first, *later], x
    averaged, x = memoised(first, [x], lambda: first.with_senders_averaged(x))
    return [averaged, *later], x.clone()  # a prompt may write into it
