"""Prodigy's task graph: one attention layer between examples and a node for each class."""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.weights import State

HEADS = 8
LEAST_HEAD_WIDTH = 16  # the MLP that scores edges is as wide, and a narrower one often fails to learn
# An edge's attributes: whether its example is a query, and whether that is of the label node's class.
SELF_LOOP, QUERY, OWN_CLASS, OTHER_CLASS = (0, 0), (1, 0), (0, 1), (0, -1)


class Context(NamedTuple):
    """All that a task's examples leave for its queries. Leading axes count tasks."""

    classes: Tensor  # (..., K, C): the label nodes after the layer, before its norm
    mean: Tensor  # (..., 1, C), like `variance`: the norm's statistics
    variance: Tensor
    has_examples: Tensor  # (K,)


class TaskGraph(nn.Module):
    """Examples send to every label node, label nodes send to every query, and each node to itself.

        a_ij = softmax_j MLP([k_j / sqrt(d) | q_i | ReLU(W e_ij)])
        z_i  = Norm(h_i + W_o sum_j a_ij v_j)

    Label nodes all start at zero, so an edge's score depends only on its example and its attributes. It is
    computed once for all label nodes. The norm takes its statistics from the examples and the label nodes,
    so that no query affects another.
    """

    def __init__(self, width: int, has_importance: bool) -> None:
        super().__init__()
        head_width = max(width // HEADS, LEAST_HEAD_WIDTH)
        self.key_query_value = nn.Linear(width, 3 * HEADS * head_width)
        self.edge = nn.Linear(2, HEADS * head_width)
        self.score = nn.Sequential(nn.Linear(3 * head_width, head_width), nn.ReLU(), nn.Linear(head_width, 1))
        self.output = nn.Linear(HEADS * head_width, width)
        self.gain = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.log_scale = nn.Parameter(torch.tensor(-math.log(0.07)))
        self.importance_network = _importance_network(width) if has_importance else None

    @classmethod
    def from_state(cls, state: State) -> Self:
        has_importance = any(key.startswith("importance_network.") for key in state)
        with torch.device("meta"):
            layer = cls(len(state["gain"]), has_importance)
        layer.load_state_dict(state, assign=True)
        return layer.requires_grad_(False)

    def importance(self, vectors: Tensor) -> Tensor:
        """GraphPrompter's weight for each vector, (..., 1). In Prodigy it is 1."""
        if self.importance_network is None:
            return torch.ones_like(vectors[..., :1])
        return self.importance_network(vectors)

    def context(self, examples: Tensor, is_member: Tensor) -> Context:
        """From S examples, (..., S, C), and whether each is of each of K classes, (K, S)."""
        examples = examples * self.importance(examples)
        keys, _, values = projected = self._project(examples)
        label_key, label_query, label_value = self._label_node()
        own, other = (self._scores(keys, label_query, edge) for edge in (OWN_CLASS, OTHER_CLASS))
        scores = torch.where(is_member[..., None], own.unsqueeze(-3), other.unsqueeze(-3))  # (..., K, S, H)
        loop = self._scores(label_key, label_query, SELF_LOOP).expand(*scores.shape[:-2], 1, HEADS)
        weights = torch.cat([loop, scores], dim=-2).softmax(-2)
        messages = torch.einsum("...ksh,...shd->...khd", weights[..., 1:, :], values)
        classes = self.output((messages + weights[..., 0, :, None] * label_value).flatten(-2))

        nodes = torch.cat([self._as_queries(examples, projected, len(is_member)), classes], dim=-2)
        variance, mean = torch.var_mean(nodes, dim=-2, correction=0, keepdim=True)
        return Context(classes, mean, variance, is_member.any(1))

    def forward(self, queries: Tensor, context: Context) -> Tensor:
        """The logits, (..., Q, K), of queries (..., Q, C). A class with no example gets the lowest."""
        queries = queries * self.importance(queries)
        queries = self._as_queries(queries, self._project(queries), context.classes.shape[-2])
        gain = self.gain * (context.variance + 1e-5).rsqrt()
        queries, classes = (
            F.normalize((nodes - context.mean) * gain + self.shift, dim=-1)
            for nodes in (queries, context.classes)
        )
        return self.log_scale.exp() * (queries @ classes.mT).where(context.has_examples, -1)

    def _as_queries(self, vectors: Tensor, projected: tuple[Tensor, ...], class_count: int) -> Tensor:
        keys, queries, values = projected
        label_key, _, label_value = self._label_node()
        # A softmax over a node's own message and K equal ones.
        from_labels = self._scores(label_key, queries, QUERY) + math.log(class_count)
        own_share = (self._scores(keys, queries, SELF_LOOP) - from_labels).sigmoid()
        return vectors + self.output(
            (label_value + own_share[..., None] * (values - label_value)).flatten(-2)
        )

    def _project(self, vectors: Tensor) -> tuple[Tensor, ...]:
        """Keys, queries and values, each (..., H, d)."""
        return self.key_query_value(vectors).unflatten(-1, (3, HEADS, -1)).unbind(-3)

    def _label_node(self) -> tuple[Tensor, ...]:
        return self._project(torch.zeros_like(self.gain))

    def _scores(self, keys: Tensor, queries: Tensor, attributes: tuple[int, int]) -> Tensor:
        """(..., H). The MLP's first layer is applied by parts, which spares repeating the label node's."""
        first, rest = self.score[0], self.score[1:]
        assert isinstance(first, nn.Linear)
        edge = self.edge(self.gain.new_tensor(attributes)).view(HEADS, -1).relu()
        for_key, for_query, for_edge = first.weight.chunk(3, dim=1)
        hidden = F.linear(keys, for_key / math.sqrt(len(for_key))) + F.linear(queries, for_query)
        return rest(hidden + F.linear(edge, for_edge, first.bias)).squeeze(-1)


def _importance_network(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, 2 * width),
        nn.ReLU(),
        nn.Linear(2 * width, width),
        nn.ReLU(),
        nn.Linear(width, 1),
        nn.Sigmoid(),
    )
