"""For prompts with a parameter for each node or edge, which belongs to the graph that they trained on."""

import hashlib

import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch, SingleGraph
from graphprompt_bench.benchmark.core.method import TrainingData
from graphprompt_bench.benchmark.core.ops.memo import memoised


class TrainingGraph(nn.Module):
    """Recognises a graph by its edges or by its features, so that damage to one of the two is allowed."""

    identity: Tensor  # the number of nodes, a hash of the edges, and a hash of the features

    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method
        self.register_buffer("identity", torch.zeros(3, dtype=torch.long))

    def remember(self, graph: GraphBatch) -> None:
        identity = [len(graph.x), _hash(graph.edge_index), _hash(graph.x)]
        self.identity.copy_(torch.tensor(identity))

    def check(self, batch: GraphBatch) -> None:
        node_count, edges_hash, features_hash = self.identity.tolist()
        is_same_size = len(batch.x) == node_count
        if not (is_same_size and (_hash(batch.edge_index) == edges_hash or _hash(batch.x) == features_hash)):
            raise BenchmarkError(
                f"{self.method} learned weights for the {node_count:,} nodes of the graph it trained on, "
                "and cannot run on another graph, or on those nodes in another order."
            )


def whole_graph(data: TrainingData, method: str) -> GraphBatch:
    """The one graph that holds all training samples, which are its `targets`."""
    inputs, labels = next(data.batches())
    graph = GraphBatch.of(inputs)
    if graph.targets is None or len(graph.sizes) > 1 or len(labels) < len(data.labels):
        raise BenchmarkError(f"{method} needs one whole graph, not many graphs or samples of one.")
    return graph


def why_too_large(inputs: Inputs, method: str) -> str | None:
    if isinstance(inputs, SingleGraph) and inputs.is_sampled:
        return f"{method} needs the whole graph at every step, and this one is too large to be a batch."
    return None


def _hash(tensor: Tensor) -> int:
    def compute() -> int:
        values = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        return int.from_bytes(hashlib.sha256(values.data).digest()[:8], signed=True)

    return memoised(tensor, [tensor], compute)
