from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.gft.codebook import Codebook, straight_through
from graphprompt_bench.benchmark.core.method import Batch, Method
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.class_tokens import class_scores
from graphprompt_bench.methods.graph.prototypes import Prototypes


@register_method("gft")
class GFT(Prototypes):
    """GFT's two heads on its pre-trained codebook: class prototypes of the codes, and a linear layer.

    Paper: "GFT: Graph Foundation Model with Transferable Tree Vocabulary"
    <https://arxiv.org/abs/2411.06070>

        u_h  = normalise(P_h f(x)), and c_h = the code of head h that is nearest to it
        s_hk = cos(u_h, the mean c_h of class k's training samples) / tau
        l    = W [c_1, ..., c_H] + b
        loss = mean_h CE(s_h) + lambda CE(l)
        p    = (1 - t) softmax(mean_h s_h) + t softmax(l)

    P and the codes come from the `gft` objective. P, W and b train, and the codes stay as they are.

    Args:
        temperature: tau.
        linear_weight: lambda.
        linear_share: t.
        tune_encoder: Whether f trains too.
        query: With `embedding`, f(x) takes the place of u_h in s.

    Shapes:
        u and c (B, H, C), s (B, H, K) and l (B, K). The outputs are log p, or a binary target's log-odds.
    """

    paper = "Wang et al., NeurIPS 2024"
    modalities = ("molecule", "graph")
    levels = ("graph", "node")
    needs_objective = "gft"
    extra_hops = 0
    search_space: ClassVar = Method.search_space | {
        "linear_weight": [0.1, 1.0],
        "linear_share": [0.0, 0.1, 0.5, 0.9],
    }

    class Options(Prototypes.Options):
        temperature: PositiveFloat = 0.5
        """The softmax temperature, by which cosine similarities are divided."""
        linear_weight: NonNegativeFloat = 0.1
        """The weight of the linear head's loss, beside the prototypes'."""
        linear_share: float = Field(0.1, ge=0, le=1)
        """The linear head's share of the predicted probabilities."""
        tune_encoder: bool = False
        """Fine-tune the backbone too, as the authors do."""
        query: Literal["projection", "embedding"] = "projection"
        """What is compared with the prototypes. The authors' `embedding` works only with `tune_encoder`."""

    options: Options

    def setup(self) -> None:
        super().setup()
        self.codebook = Codebook.from_state(self.backbone.pretext)
        self.codebook.codes.requires_grad_(False)
        self.head = nn.Linear(self.codebook.projection.out_features, self.task.outputs)
        if self.options.tune_encoder:  # as a submodule it trains, follows the method's mode, and is saved
            self.encoder = self.backbone.requires_grad_(True)

    def before_mean(self, features: Tensor) -> Tensor:
        """The heads' codes side by side."""
        return self.codebook.nearest(self.codebook.queries(features)).flatten(1)

    def logits_of_heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """s and l."""
        queries = self.codebook.queries(features)
        codes = straight_through(queries, self.codebook.nearest(queries))
        if self.options.query == "embedding":
            queries = F.normalize(features, dim=1)[:, None].expand_as(queries)
        prototypes = F.normalize(self.means.unflatten(-1, codes.shape[1:]), dim=-1).flatten(-2)
        directions = class_scores(self.task, self.comparable(prototypes)).unflatten(1, codes.shape[1:])
        similarities = torch.einsum("bhc,khc->bhk", queries, directions)
        return similarities / self.options.temperature, self.head(codes.flatten(1))

    def training_step(self, batch: Batch) -> Tensor:
        by_prototypes, linear = self.logits_of_heads(self.represent(batch.inputs))
        losses = torch.stack([self.batch_loss(logits, batch) for logits in by_prototypes.unbind(1)])
        return losses.mean() + self.options.linear_weight * self.batch_loss(linear, batch)

    def classify(self, features: Tensor) -> Tensor:
        by_prototypes, linear = self.logits_of_heads(features)
        logits = torch.stack([by_prototypes.mean(1), linear])
        log_shares = logits.new_tensor([1 - self.options.linear_share, self.options.linear_share]).log()

        def mixed(log_probabilities: Tensor) -> Tensor:
            return (log_shares[:, None, None] + log_probabilities).logsumexp(0)

        if self.task.kind == "multiclass":
            return mixed(logits.log_softmax(-1))
        return mixed(F.logsigmoid(logits)) - mixed(F.logsigmoid(-logits))
