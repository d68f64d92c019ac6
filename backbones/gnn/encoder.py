"""The pass through the layers, which every graph encoder shares."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import IdentityRows, MergedNodes
from graphprompt_bench.backbones.gnn.narrowing import NarrowLayer, can_narrow, narrowed
from graphprompt_bench.backbones.gnn.topology import Topology, Weighting, without_self_loops
from graphprompt_bench.backbones.kernels.dropout import dropout
from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.ops.backend import runs_natively
from graphprompt_bench.benchmark.core.ops.memo import memoised
from graphprompt_bench.benchmark.core.sites import NO_PROMPT, Prompt


class Convolution(nn.Module):
    """A layer in two steps. The second is affine and acts on each node alone, so pooling may precede it."""

    weighting: ClassVar[Weighting] = "sum"
    loops: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False  # whether it reads its neighbours only through their weighted sum
    links_virtual_nodes: ClassVar[bool] = True  # to some nodes each, rather than letting all attend to them

    def aggregate(self, nodes: Tensor, layer: SparseLayer) -> Tensor:
        """Passes messages, and does all else that comes before the layer's last affine map."""
        raise NotImplementedError

    def project(self, aggregated: Tensor, norm: Any) -> Tensor:
        """The last affine map, with the batch norm after it."""
        return aggregated if norm is None else norm(aggregated)

    def project_and_activate(
        self, aggregated: Tensor, norm: Any, probability: float, rectify: bool
    ) -> Tensor:
        """`project`, then ReLU and dropout, for when no prompt comes between."""
        return dropout(self.project(aggregated, norm), probability, rectify)


class GraphEncoder(Backbone):
    """A stack of message-passing layers, which calls a prompt before, inside and after each."""

    sites: ClassVar[tuple[str, ...]] = ("graph", "nodes", "virtual_nodes", "messages", "update", "readout")
    dropout = 0.5
    drops_output: ClassVar[bool] = True  # whether dropout follows the last layer too
    # Whether equal nodes may share a row. `aggregate` must then heed `layer.narrowed`.
    merges = False
    normalises_output: ClassVar[bool] = True  # so that its entries are about 1 in size, however it trains
    batch_norms: Any

    @property
    @abstractmethod
    def convolutions(self) -> Sequence[Convolution]: ...

    def embed_nodes(self, x: Tensor) -> Tensor:
        return x

    def topology(self, batch: GraphBatch) -> Topology:
        return Topology(batch, self.convolutions[0].weighting, self.convolutions[0].loops)

    def embed(self, inputs: Any) -> GraphBatch:
        batch = GraphBatch.of(inputs)
        return batch._replace(x=self.embed_nodes(batch.x))

    def encode(self, inputs: Any, prompt: Prompt) -> Tensor:
        batch = GraphBatch.of(inputs)
        if batch.targets is None and self.modality != "protein":
            return self._run(batch, prompt, pool=True)[0]
        return self.read_out(*self._run(batch, prompt, pool=False, only_targets=True))

    def encode_nodes(self, inputs: Any, prompt: Prompt = NO_PROMPT) -> tuple[Tensor, GraphBatch]:
        return self._run(GraphBatch.of(inputs), prompt, pool=False)

    def _run(
        self, batch: GraphBatch, prompt: Prompt, pool: bool, only_targets: bool = False
    ) -> tuple[Tensor, GraphBatch]:
        if self.modality == "graph" and self.convolutions[0].loops:
            batch = without_self_loops(batch)
        if prompt.overrides("input_graph"):
            batch = prompt.input_graph(self.embed(batch))
        rows = MergedNodes.by_type(batch.x) if self._can_merge(batch, prompt) else IdentityRows()
        x = self.embed_nodes(rows.pick(batch.x))
        topology = self._topology_of(batch._replace(x=x.new_empty(len(batch.x), 0)))  # in x's precision
        narrow = None
        if only_targets and can_narrow(batch, prompt):
            narrow, x = narrowed(topology, batch._replace(x=x), prompt, self.convolutions)
        x = prompt.embedded(x)
        prompts_updates = prompt.overrides("update")
        pool_early = pool and not self.training and (prompt.update_is_affine or not prompts_updates)
        memo: dict[str, Any] = {}
        for index, (conv, norm) in enumerate(zip(self.convolutions, self.batch_norms, strict=True)):
            is_last = index == len(self.batch_norms) - 1
            layer = (
                NarrowLayer(index, memo, narrow[index])
                if narrow
                else SparseLayer(index, memo, topology, rows)
            )
            x = self._aggregate(conv, prompt.nodes(x, layer), layer, prompt)
            rows = layer.after
            if is_last and pool_early:
                x = layer.pool(x)
                layer.pooled = True
            drops = self.training and (self.drops_output or not is_last)
            probability = self.dropout if drops else 0.0
            if prompts_updates:
                x = dropout(prompt.update(conv.project(x, norm), layer), probability, rectify=not is_last)
            else:
                x = conv.project_and_activate(x, norm, probability, rectify=not is_last)
        if not pool_early:
            x = layer.pool(x) if pool else rows.spread(x)
        return x, batch

    def _topology_of(self, batch: GraphBatch) -> Topology:
        """Node and link tasks see the same graph at every step, so its topology is built once."""
        if batch.targets is None or not runs_natively(batch.x):
            return self.topology(batch)
        fields = batch._replace(x=None, targets=None)._asdict()  # type: ignore[arg-type]
        structure = {name: field for name, field in fields.items() if isinstance(field, Tensor)}
        kind = type(self), self.modality, batch.x.shape, batch.x.dtype, torch.is_inference_mode_enabled()

        def build() -> Topology:
            # Through an alias, since a memo that held the edges themselves would never be freed.
            return self.topology(batch._replace(edge_index=batch.edge_index.detach(), targets=None))

        return memoised(batch.edge_index, list(structure.values()), build, key=(*kind, *structure))

    def _aggregate(self, conv: Convolution, x: Tensor, layer: SparseLayer, prompt: Prompt) -> Tensor:
        """From the rows that enter a layer to the aggregated rows that go on."""
        layer.features = x
        layer.virtual = prompt.virtual_nodes(layer)
        if layer.virtual is not None and conv.links_virtual_nodes:
            layer.link(layer.virtual)
        if isinstance(layer.before, MergedNodes):
            layer.narrow_to_rows()
        layer.offsets = prompt.messages(x, layer)
        return conv.aggregate(x, layer)

    def _can_merge(self, batch: GraphBatch, prompt: Prompt) -> bool:
        if not self.merges or self.training or batch.edge_weight is not None or not runs_natively(batch.x):
            return False
        if any(norm.training for norm in self.batch_norms):  # its statistics must count every node
            return False
        # Embedded atoms, and features with a gradient, may be equal and still need rows of their own.
        are_constants = self.modality == "graph" and not batch.x.requires_grad
        if batch.x.is_floating_point() and not are_constants:
            return False
        return prompt.keeps_equal_nodes_equal or not prompt.sites()
