"""A tuned prompt's test score on damaged graphs. Nothing is retrained, and no label guides the damage."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.input_kind import Apply
from graphprompt_bench.benchmark.core.losses import task_loss
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.ops.graph_ops import (
    non_neighbours,
    random_nodes_in_same_graph,
    top_k_in_each_graph,
    undirected,
    with_edges_changed,
)
from graphprompt_bench.benchmark.core.settings import GraphSettings

Damage = Callable[[GraphBatch, float], GraphBatch]
POINTS = 4  # on each curve, evenly spaced up to the highest rate
ATTACK_ROUNDS = 4
CANDIDATES_PER_EDGE = 4  # non-edges that an attack considers, which keeps its memory linear


def robustness_curves(
    method: Method, settings: GraphSettings, apply: Apply, score: Callable[[Tensor], float | None], seed: int
) -> dict[str, list[list[float | None]]]:
    """For each kind of damage that the settings ask for, its rates and scores."""
    kinds: dict[str, tuple[Damage, float | None]] = {
        "edge_noise": (edge_noise, settings.noise_rate),
        "feature_noise": (feature_noise, settings.noise_rate),
        "edge_attack": (partial(edge_attack, method), settings.attack_budget),
    }

    def point(damage: Damage, rate: float) -> list[float | None]:
        with seeded(seed, method.backbone.device):
            outputs = apply(lambda batch: method(damage(method.backbone.embed(batch), rate)))
        return [rate, score(outputs)]

    return {
        kind: [point(damage, round(highest * step / POINTS, 6)) for step in range(1, POINTS + 1)]
        for kind, (damage, highest) in kinds.items()
        if highest
    }


def edge_noise(batch: GraphBatch, rate: float) -> GraphBatch:
    """Flips a fraction `rate` of each graph's edges in expectation: half removals and half additions."""
    edges, pair_of_edge = undirected(batch)
    removed, replaced = torch.rand(2, edges.shape[1], device=edges.device) < rate / 2
    added = _candidates(batch, edges[0, replaced], near_targets=False)
    return with_edges_changed(batch, removed[pair_of_edge], added)


def feature_noise(batch: GraphBatch, rate: float) -> GraphBatch:
    """With probability `rate`, replaces a node's features by those of a random node of the same graph."""
    nodes = torch.arange(len(batch.x), device=batch.x.device)
    donors = random_nodes_in_same_graph(batch, nodes)
    replaced = torch.rand(len(nodes), device=nodes.device) < rate
    return batch._replace(x=batch.x[torch.where(replaced, donors, nodes)])


def edge_attack(method: Method, batch: GraphBatch, budget: float) -> GraphBatch:
    """Flips up to a fraction `budget` of each graph's edges, chosen by gradient to change the predictions."""
    clean_outputs = method(batch).detach()
    targets = _pseudo_labels(method.task, clean_outputs)
    scale = _logit_scale(method.task, clean_outputs)
    edges, _ = undirected(batch)
    edge_counts = batch.graph_of_node[edges[0]].bincount(minlength=len(batch.sizes))
    # The 1e-9 keeps a product such as 0.29 * 100, which is 28.999999999999996, from rounding down.
    allowed = edge_counts.new_tensor([math.floor(count * budget + 1e-9) for count in edge_counts.tolist()])
    for attack_round in range(ATTACK_ROUNDS):
        edges, pair_of_edge = undirected(batch)
        new = _candidates(batch, edges[0].repeat(CANDIDATES_PER_EDGE), near_targets=True)
        with torch.enable_grad():
            flips = torch.zeros(edges.shape[1] + new.shape[1], device=edges.device, requires_grad=True)
            removals, additions = flips.split([edges.shape[1], new.shape[1]])
            relaxed = batch._replace(edge_weight=batch.weights * (1 - removals[pair_of_edge]))
            relaxed = relaxed.add_edges(torch.cat([new, new.flip(0)], dim=1), additions.repeat(2))
            (gains,) = torch.autograd.grad(task_loss(method.task, method(relaxed) / scale, targets), flips)
        graph_index = batch.graph_of_node[torch.cat([edges[0], new[0]])]
        allowed_this_round = (allowed + attack_round) // ATTACK_ROUNDS
        # Gradients have any scale, and top-k takes scores between -1 and 1.
        ranks = gains.argsort(descending=True, stable=True).argsort()
        flipped = top_k_in_each_graph(-ranks / len(ranks), graph_index, allowed_this_round) & (gains > 0)
        removed, added = flipped.split([edges.shape[1], new.shape[1]])
        batch = with_edges_changed(batch, removed[pair_of_edge], new[:, added])
    return batch


def _logit_scale(task: Task, outputs: Tensor) -> float:
    """A confident model's loss has almost no gradient, and would seem robust. Its logits are scaled down."""
    if task.kind == "regression":
        return 1.0
    if task.kind == "multiclass":
        outputs = outputs - outputs.mean(1, keepdim=True)
    return max(1.0, float(outputs.square().mean().sqrt()))


def _pseudo_labels(task: Task, outputs: Tensor) -> Tensor:
    """The predictions on the clean graphs, which the attack uses in place of the labels."""
    if task.kind == "multiclass":
        return outputs.argmax(1)
    if task.kind == "regression":
        # The loss has no gradient at the prediction itself. A lower target makes the attack push it up.
        return outputs - 1
    return (outputs > 0).float()


def _candidates(batch: GraphBatch, like: Tensor, near_targets: bool) -> Tensor:
    """Distinct random non-edges, (2, P): about one for each node in `like`, from that node's graph."""
    if near_targets and batch.targets is not None:
        starts = batch.targets.flatten()[torch.randint(batch.targets.numel(), like.shape)]
    else:
        starts = random_nodes_in_same_graph(batch, like)
    ends, unlinked = non_neighbours(batch, starts)
    return torch.stack([starts, ends])[:, unlinked].sort(0).values.unique(dim=1)
