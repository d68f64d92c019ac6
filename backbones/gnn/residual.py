"""The base of encoders whose layers share one dimension and have residual connections."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor

from graphprompt_bench.backbones.gnn.convolutions import edge_features, embedding
from graphprompt_bench.backbones.gnn.encoder import GraphEncoder
from graphprompt_bench.backbones.gnn.hu import ATOM_TYPES, CHIRALITIES
from graphprompt_bench.backbones.gnn.layer import SparseLayer
from graphprompt_bench.backbones.gnn.merging import IdentityRows
from graphprompt_bench.backbones.gnn.topology import Topology, without_self_loops
from graphprompt_bench.benchmark.core.backbone import Backbone, EncoderSize
from graphprompt_bench.benchmark.core.data import Modality
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.sites import LayerShape, Prompt
from graphprompt_bench.benchmark.core.weights import State


class ResidualEncoder(GraphEncoder):
    """`depth` blocks of dimension `width`, with no activation between them.

    Without a `feature_width` it reads molecules, whose atoms are embedded before the first block. Plain
    features are projected inside the first block, so that a prompt acts on them as in the other encoders.

    Shapes:
        `x` is (N, feature_width), or (N, 2) atom types and chiralities. The output is (B, width).
    """

    modalities = ("molecule", "graph")
    default_depth: ClassVar[int]
    normalises_output: ClassVar[bool] = False
    blocks: Any

    def __init__(self, feature_width: int | None, width: int, depth: int) -> None:
        super().__init__("graph" if feature_width else "molecule")
        self.feature_width = feature_width
        self.width = width
        if self.modality == "molecule":
            self.atom_types = embedding(ATOM_TYPES, width)
            self.chiralities = embedding(CHIRALITIES, width)

    @classmethod
    def untrained(cls, modality: Modality, feature_width: int | None, size: EncoderSize) -> Backbone:
        return cls(feature_width, size.width, size.depth or cls.default_depth)

    @classmethod
    def from_state(cls, state: State) -> tuple[Backbone, State]:
        return cls(*sizes_of(state)), state

    @property
    def layers(self) -> list[LayerShape]:
        first = LayerShape(self.feature_width or self.width, widens_to=self.width)
        return [first, *[LayerShape(self.width)] * (len(self.blocks) - 1)]

    @property
    def convolutions(self) -> Sequence[Any]:
        return self.blocks

    def embed_nodes(self, x: Tensor) -> Tensor:
        if self.modality == "graph" or x.shape[1] == self.width:  # plain features, or embedded atoms
            return x
        return self.atom_types(x[:, 0].long()) + self.chiralities(x[:, 1].long())

    def with_bonds(self, topology: Topology) -> Topology:
        """Gives a molecule's edges and self-loops their one-hot bond types and directions."""
        if self.modality == "molecule":
            bonds = edge_features(self.modality, topology.batch.edge_attr, topology.loop_count)
            topology.edge_features = bonds.to(topology.batch.precision)
        return topology

    @abstractmethod
    def apply_block(self, nodes: Tensor, layer: SparseLayer, prompt: Prompt) -> Tensor:
        """One block, with the sites inside it. `layer` has the prompt's virtual nodes and edge offsets."""

    def pool_graphs(self, nodes: Tensor, last_layer: SparseLayer) -> Tensor:
        return last_layer.pool(nodes)

    def _run(
        self, batch: GraphBatch, prompt: Prompt, pool: bool, only_targets: bool = False
    ) -> tuple[Tensor, GraphBatch]:
        if self.modality == "graph":
            batch = without_self_loops(batch)
        if prompt.overrides("input_graph"):
            batch = prompt.input_graph(self.embed(batch))
        x = self.embed_nodes(batch.x)
        topology = self._topology_of(batch._replace(x=x.new_empty(len(x), 0)))  # in x's precision
        x = prompt.embedded(x)
        memo: dict[str, Any] = {}
        for index in range(len(self.blocks)):
            layer = SparseLayer(index, memo, topology, IdentityRows())
            layer.features = prompt.nodes(x, layer)
            layer.virtual = prompt.virtual_nodes(layer)
            layer.offsets = prompt.messages(layer.features, layer)
            x = self.apply_block(layer.features, layer, prompt)
        return self.pool_graphs(x, layer) if pool else x, batch


def sizes_of(state: State) -> tuple[int | None, int, int]:
    """A checkpoint's `feature_width`, `width` and `depth`."""
    depth = max(1, len({key.split(".")[1] for key in state if key.startswith("blocks.")}))
    shapes = {key: tensor.shape for key, tensor in state.items() if tensor.ndim == 2}
    if "atom_types.weight" in shapes:
        return None, shapes["atom_types.weight"][1], depth
    # A file of another kind gets any size, and is then refused for the keys that it lacks.
    width, feature_width = shapes.get("embedding.weight", (EncoderSize().width, 1))
    return feature_width, width, depth
