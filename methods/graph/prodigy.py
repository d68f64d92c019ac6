from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor

from graphprompt_bench.backbones.objectives.prodigy.task_graph import Context, TaskGraph
from graphprompt_bench.benchmark.core.data import GRAPH_MODALITIES
from graphprompt_bench.benchmark.core.estimator import Estimator, Samples
from graphprompt_bench.benchmark.core.registry import register_method

QUERIES_AT_ONCE = 4096
MOST_VOTERS = 1024
MOST_SCORES = 2**24  # that a vote holds in memory at once


@register_method("prodigy")
class Prodigy(Estimator):
    """Prodigy: the training samples are the prompt. A pre-trained task graph reads them. Nothing is tuned.

    Paper: "PRODIGY: Enabling In-context Learning Over Graphs"
    <https://arxiv.org/abs/2305.12600>

        z_k     = attention of class k's label node over all examples, whose edges say if they are of class k
        logit_k = s cos(z_query, z_k)

    The encoder, the attention layer and s come from the `prodigy` objective. A binary target is a task of
    two classes. The options are those of GraphPrompter (Lv et al., 2025,
    https://arxiv.org/abs/2505.02027). Its queries are the validation samples, without their labels. The
    prompt is then fixed, so that no prediction depends on another.

    Args:
        selected: n. Each query votes for the n training samples with the highest cos(h_q, h) + I_q I, where
            the importance I is 1 unless the objective learned it.
        cached: The rounds in which the surest query of each predicted class becomes an example.

    Shapes:
        h and z are (C,). A task keeps its K label nodes, (K, C).
    """

    paper = "Huang et al., NeurIPS 2023"
    taxonomy = "in-context"
    tasks = ("multiclass", "multilabel")
    levels = ("graph", "node")
    modalities = GRAPH_MODALITIES
    needs_backbone = True
    needs_objective = "prodigy"
    search_space: ClassVar = {"selected": [None, 1, 3, 10], "cached": [0, 1, 3, 10]}

    class Options(Estimator.Options):
        selected: PositiveInt | None = None
        """The examples that each class keeps, by the queries' votes. GraphPrompter has 3, and Prodigy all."""
        cached: int = Field(default=0, ge=0, le=100)
        """The most queries that join each class's examples by their predicted label. GraphPrompter has 3."""

    options: Options

    @cached_property
    def task_graph(self) -> TaskGraph:
        assert self.backbone is not None
        return TaskGraph.from_state(self.backbone.pretext).to(self.backbone.device)

    def fit(self, train: Samples, val: Samples) -> None:
        examples = self.embed(train)
        queries = examples[:0]
        if len(val) and (self.options.selected or self.options.cached):
            drawn = np.random.default_rng(self.seed).permutation(val.indices)[:MOST_VOTERS]
            queries = self.embed(Samples(val.inputs, drawn))
        memberships = self._memberships(torch.tensor(train.labels, device=examples.device))
        self.contexts = [self._context(examples, is_member, queries) for is_member in memberships]

    def predict(self, samples: Samples) -> np.ndarray:
        outputs = []
        for queries in self.embed(samples).split(QUERIES_AT_ONCE):
            logits = torch.stack([self.task_graph(queries, context) for context in self.contexts], dim=1)
            outputs.append(
                logits[:, 0] if self.task.kind == "multiclass" else logits[..., 1] - logits[..., 0]
            )
        return torch.cat(outputs).cpu().numpy()

    def save(self) -> dict[str, np.ndarray]:
        parts = zip(Context._fields, zip(*self.contexts, strict=True), strict=True)
        return {name: torch.stack(tensors).cpu().numpy() for name, tensors in parts}

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        parts = (torch.tensor(arrays[name], device=self.task_graph.gain.device) for name in Context._fields)
        self.contexts = [Context(*tensors) for tensors in zip(*parts, strict=True)]

    def _memberships(self, labels: Tensor) -> Tensor:
        """(tasks, K, samples): whether a sample is of a class. One whose label is missing is of none."""
        is_multiclass = self.task.kind == "multiclass"
        classes = torch.arange(self.task.outputs if is_multiclass else 2, device=labels.device)
        return labels.view(len(labels), -1).T[:, None] == classes[:, None]

    def _context(self, examples: Tensor, is_member: Tensor, queries: Tensor) -> Context:
        is_labelled = is_member.any(0)
        examples, is_member = examples[is_labelled], is_member[:, is_labelled]
        if not len(examples):
            return self.task_graph.context(examples, is_member)
        if self.options.selected:
            # With no validation split, the candidates vote for each other.
            votes = self._votes(
                examples, queries if len(queries) else examples[:MOST_VOTERS], self.options.selected
            )
            kept = _best_of_each_class(votes, is_member, self.options.selected)
            examples, is_member = examples[kept], is_member[:, kept]
        context = self.task_graph.context(examples, is_member)
        for _ in range(self.options.cached):
            best, predicted = self.task_graph(queries, context).max(1)
            is_predicted = F.one_hot(predicted, len(is_member)).T.bool()
            joins = _best_of_each_class(best, is_predicted, 1)
            examples = torch.cat([examples, queries[joins]])
            is_member = torch.cat([is_member, is_predicted[:, joins]], dim=1)
            queries = queries[~joins]
            context = self.task_graph.context(examples, is_member)
        return context

    def _votes(self, candidates: Tensor, queries: Tensor, count: int) -> Tensor:
        """Each candidate's total score from the queries that have it among their `count` best."""
        # With the importance as one more coordinate, a dot product is cos + I_q I.
        candidates, queries = (
            torch.cat([F.normalize(vectors, dim=1), self.task_graph.importance(vectors)], dim=1)
            for vectors in (candidates, queries)
        )
        votes = candidates.new_zeros(len(candidates))
        for group in queries.split(max(1, MOST_SCORES // len(candidates))):
            scores, chosen = (group @ candidates.T).topk(min(count, len(candidates)))
            votes.index_add_(0, chosen.flatten(), scores.flatten())
        return votes


def _best_of_each_class(scores: Tensor, is_member: Tensor, count: int) -> Tensor:
    """A mask of each class's `count` members with the highest scores. Of equal ones, the earlier wins."""
    order = scores.argsort(descending=True, stable=True)
    ranked = is_member[:, order]
    is_among_best = (ranked & (ranked.cumsum(1) <= count)).any(0)
    return is_among_best[order.argsort()]
