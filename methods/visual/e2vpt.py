from dataclasses import replace

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.method import TrainingData
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.benchmark.core.sites import Layer, VirtualNodes
from graphprompt_bench.methods.visual.vpt import VPT

CHANNEL_GROUPS = 16


@register_method("e2vpt")
class E2VPT(VPT):
    """VPT with extra keys that every node hears. Halfway through, the least useful tokens are pruned."""

    paper = "Han et al., ICCV 2023"

    class Options(VPT.Options):
        keys: NonNegativeInt = 5
        """Q, the extra keys and values in a layer."""
        prune_tokens: float = Field(0.2, ge=0, lt=1)
        """The share of tokens to remove."""
        prune_channels: float = Field(0.2, ge=0, lt=1)
        """The share of each token's 16 channel groups to zero."""

    options: Options
    mask: Tensor  # (P, 16), shared by all layers

    def setup(self) -> None:
        if self.options.grid_rows:
            raise BenchmarkError("e2vpt shares one mask between layers, so it cannot use grid_rows.")
        super().setup()
        bounds = [(6 / tokens.shape[1]) ** 0.5 for tokens in self.tokens] if self.options.keys else []
        self.keys = nn.ParameterList(
            torch.empty(self.options.keys, tokens.shape[1]).uniform_(-bound, bound)
            for tokens, bound in zip(self.tokens, bounds, strict=False)
        )
        self.register_buffer("mask", torch.ones(self.options.tokens, CHANNEL_GROUPS))
        self.selectable = not (self.options.prune_tokens or self.options.prune_channels)

    def virtual_nodes(self, layer: Layer) -> VirtualNodes | None:
        nodes = super().virtual_nodes(layer)
        return replace(nodes, keys=self.keys[layer.index]) if nodes and self.options.keys else nodes

    def layer_tokens(self, layer: Layer) -> Tensor:
        tokens = super().layer_tokens(layer)
        groups = torch.arange(tokens.shape[1], device=tokens.device) % CHANNEL_GROUPS
        return (tokens * self.mask.index_select(1, groups))[self.mask.any(1)]

    def after_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        if not self.selectable and done >= epochs // 2:
            self.prune(data)
            self.selectable = True

    def prune(self, data: TrainingData) -> None:
        """Ranks tokens, and channel groups within each, by the size of the loss's gradient at their mask."""
        by_token, by_group = torch.zeros_like(self.mask[:, 0]), torch.zeros_like(self.mask)
        self.mask.requires_grad_()
        for inputs, labels in data.batches():
            (gradient,) = torch.autograd.grad(self.loss(self(inputs), labels), self.mask)
            by_token += gradient.sum(1).abs()
            by_group += gradient.abs()
        self.mask.requires_grad_(False)
        self.mask.scatter_(1, by_group.argsort(1)[:, : int(self.options.prune_channels * CHANNEL_GROUPS)], 0)
        self.mask[by_token.argsort()[: int(self.options.prune_tokens * len(by_token))]] = 0
