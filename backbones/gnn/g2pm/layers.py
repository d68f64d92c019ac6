"""The tokeniser that turns a walk into one vector, and the block that mixes a sample's tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.ops.linear import linear

HEADS = 4
FEED_FORWARD_RATIO = 4
WALKS_AT_ONCE = 128  # so that the hidden values stay in a processor's cache


class PostNormLayer(nn.Module):
    """The modules of torch's `TransformerEncoderLayer`, and all that it does after attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width)
        self.linear1 = nn.Linear(width, FEED_FORWARD_RATIO * width)
        self.linear2 = nn.Linear(FEED_FORWARD_RATIO * width, width)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.in_proj.weight)
        nn.init.zeros_(self.in_proj.bias)
        nn.init.zeros_(self.out_proj.bias)

    def after_attention(self, x: Tensor, attended: Tensor, dropout: float) -> Tensor:
        x = self.norm1(x + F.dropout(attended, dropout))
        hidden = F.dropout(linear(x, self.linear1, activation="relu"), dropout)
        return self.norm2(x + F.dropout(linear(hidden, self.linear2), dropout))


class WalkTokeniser(PostNormLayer):
    """One transformer layer with one head over a walk's nodes, which have no positions, and then the mean."""

    def forward(self, table: Tensor, walks: Tensor, dropout: float = 0.0) -> Tensor:
        """From walks, (..., L), that name rows of `table`, (R, C), to their tokens, (..., C)."""
        # Walks meet the same rows again and again, so each row is projected once. With one head, the output
        # projection can act on the values.
        queries, keys, values = linear(table, self.in_proj).chunk(3, dim=1)
        parts = table, queries / table.shape[1] ** 0.5, keys.contiguous(), linear(values, self.out_proj)
        rows = walks.flatten(0, -2)
        # With gradients every group's values are kept anyway, and each would get a gradient of all rows.
        is_grouped = table.is_cpu and not parts[-1].requires_grad
        groups = rows.split(WALKS_AT_ONCE) if is_grouped else [rows]
        tokens = torch.cat([self._tokens(group, parts, dropout) for group in groups])
        return tokens.unflatten(0, walks.shape[:-1])

    def _tokens(self, walks: Tensor, parts: tuple[Tensor, ...], dropout: float) -> Tensor:
        x, queries, keys, values = (F.embedding(walks, own) for own in parts)
        # Keys are on the middle axis, since torch's softmax is slow on a last axis this short.
        attention = (keys @ queries.mT).softmax(1)
        return self.after_attention(x, attention.mT @ values, dropout).mean(1)


class Block(PostNormLayer):
    """x + Layer(LayerNorm(x)), where Layer is a whole post-norm layer, as in the authors' code."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, dropout: float = 0.0, key_bias: Tensor | None = None) -> Tensor:
        """Tokens are (B, W, C). `key_bias`, (1, W), is added to every query's attention logits."""
        x = self.norm(tokens)
        queries, keys, values = linear(x, self.in_proj).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(queries, keys, values, key_bias).transpose(1, 2).flatten(2)
        return tokens + self.after_attention(x, linear(attended, self.out_proj), dropout)
