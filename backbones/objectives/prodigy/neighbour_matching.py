import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from graphprompt_bench.backbones.objectives.neighbour_prediction import sample_neighbours
from graphprompt_bench.backbones.objectives.prodigy.task_graph import TaskGraph
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective
from graphprompt_bench.benchmark.core.weights import State

WALKS_PER_MEMBER = 10
CENTRES_TRIED = 2  # for each class


@register_objective("prodigy")
class NeighbourMatching(Objective):
    """Prodigy's pre-training: few-shot episodes in which a class is the nodes near one centre.

    Paper: "PRODIGY: Enabling In-context Learning Over Graphs"
    <https://arxiv.org/abs/2305.12600>

        loss = cross-entropy(TaskGraph(queries | examples), the queries' centres)

    A class's members are the ends of two-step random walks from its centre. The task graph is saved with the
    weights, for the `prodigy` method.

    Args:
        ways, examples_per_class, queries_per_class: K, S and Q.
        episodes: E.
        drop_rate, blank_rate: The damage to the graph that the encoder sees.
        importance: Whether to train GraphPrompter's importance network too.

    Shapes:
        Examples (E, K S, C), queries (E, K Q, C) and logits (E, K Q, K).
    """

    paper = "Huang et al., NeurIPS 2023"

    class Options(Objective.Options):
        ways: int = Field(30, ge=2, le=256)
        """The number of classes in an episode."""
        examples_per_class: int = Field(3, ge=1, le=32)
        """The members of a class whose label is shown."""
        queries_per_class: int = Field(4, ge=1, le=32)
        """The members of a class whose label is asked for."""
        episodes: int = Field(4, ge=1, le=64)
        """The maximum number of episodes in a step. They share one pass of the encoder."""
        drop_rate: float = Field(0.5, ge=0, lt=1)
        """The probability that a node outside the episodes loses its edges."""
        blank_rate: float = Field(0.5, ge=0, lt=1)
        """The probability that a node's features are zeroed."""
        importance: bool = False
        """Scale each example and query by a learned weight between 0 and 1, as GraphPrompter does."""

    def setup(self) -> None:
        self.task_graph = TaskGraph(self.node_width, self.options.importance)

    def pretext(self) -> State:
        return self.task_graph.state_dict()

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        options, batch = self.options, self.backbone.embed(inputs)
        sizes = [options.examples_per_class, options.queries_per_class]
        ways = min(options.ways, len(batch.x))
        episodes = min(options.episodes, len(batch.x) // ways)
        members = sample_classes(batch, episodes * ways, sum(sizes))

        nodes = self.nodes(self._damaged(batch, members))
        vectors = nodes.index_select(0, members.flatten()).view(episodes, ways, sum(sizes), -1)
        examples, queries = (part.flatten(1, 2) for part in vectors.split(sizes, dim=2))
        classes = torch.arange(ways, device=nodes.device)
        is_member = classes[:, None] == classes.repeat_interleave(options.examples_per_class)
        logits = self.task_graph(queries, self.task_graph.context(examples, is_member))
        answers = classes.repeat_interleave(options.queries_per_class).repeat(episodes)
        return F.cross_entropy(logits.flatten(0, 1), answers)

    def _damaged(self, batch: GraphBatch, members: Tensor) -> GraphBatch:
        for_dropping, for_blanking = torch.rand(2, len(batch.x), device=members.device)
        is_kept = (for_dropping >= self.options.drop_rate).index_fill(0, members.flatten(), True)
        batch = batch.keep_edges(is_kept[batch.edge_index].all(0))
        return batch._replace(x=batch.x * (for_blanking >= self.options.blank_rate)[:, None])


def sample_classes(batch: GraphBatch, count: int, size: int) -> Tensor:
    """(count, size) nodes. Each row has ends of two-step walks from its own centre, in random order.

    A row repeats a node only if too few centres reach enough different ones.
    """
    centres = torch.randperm(len(batch.x), device=batch.x.device)[: CENTRES_TRIED * count]
    halfway = sample_neighbours(batch, centres, WALKS_PER_MEMBER * size, with_itself=False)
    ends = sample_neighbours(batch, halfway.flatten(), 1, with_itself=False).view_as(halfway).sort().values
    is_new = ends.diff(prepend=ends[:, :1] - 1) > 0
    new_first = (is_new + torch.rand(ends.shape, device=ends.device)).topk(size).indices
    fullest = is_new.sum(1).clamp(max=size).argsort(descending=True, stable=True)[:count]
    return ends.gather(1, new_first)[fullest]
