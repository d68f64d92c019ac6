"""The actors, their joint policy, and the critic."""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IMPOSSIBLE = -1e4  # the score of padding; minus infinity would make entropies NaN


class States(NamedTuple):
    """The encoder's outputs for the nodes of some graphs, one graph after another."""

    rows: Tensor  # (N, C)
    sizes: Tensor  # (B,)

    def padded(self, values: Tensor, fill: float) -> Tensor:
        present = torch.arange(int(self.sizes.max()), device=values.device) < self.sizes[:, None]
        return values.new_full(present.shape, fill).masked_scatter(present, values)

    def node(self, chosen: Tensor) -> Tensor:
        return self.rows[self.sizes.cumsum(0) - self.sizes + chosen]


class Actor(nn.Module):
    """One network chooses a node, and another writes the vector to add to it."""

    def __init__(self, state_width: int, prompt_width: int, largest: float) -> None:
        super().__init__()
        half, self.largest = state_width // 2, largest
        self.chooser = _network(state_width, half, max(1, half // 2), 1)
        self.writer = _network(state_width, half, half, prompt_width)

    def log_chances(self, states: States) -> Tensor:
        return states.padded(self.chooser(states.rows)[:, 0], IMPOSSIBLE).log_softmax(1)

    def mean(self, node_states: Tensor) -> Tensor:
        return self.largest * self.writer(node_states).tanh()


class Policy(nn.Module):
    """Several actors, who choose a node `jointly` and add the mean of their vectors."""

    def __init__(self, count: int, state_width: int, prompt_width: int, largest: float) -> None:
        super().__init__()
        self.actors: Any = nn.ModuleList(Actor(state_width, prompt_width, largest) for _ in range(count))
        self.critic = _network(state_width + 1, state_width // 2, state_width // 2, 1, last_gain=1)

    def log_chances(self, states: States) -> Tensor:
        return jointly([actor.log_chances(states) for actor in self.actors])

    def mean(self, node_states: Tensor) -> Tensor:
        return torch.stack([actor.mean(node_states) for actor in self.actors]).mean(0)

    def value(self, summaries: Tensor) -> Tensor:
        return self.critic(summaries)[:, 0]


def jointly(log_chances: list[Tensor]) -> Tensor:
    """Each node's highest chance under any actor, renormalised."""
    return torch.stack(log_chances).amax(0).log_softmax(1)


def summarise(node_states: Tensor, share_left: float) -> Tensor:
    """What the critic sees of one graph."""
    return F.pad(node_states.mean(0), (0, 1), value=share_left)


def _network(*widths: int, last_gain: float = 0.01) -> nn.Sequential:
    linears = [nn.Linear(*pair) for pair in pairwise(widths)]
    for linear in linears:
        nn.init.orthogonal_(linear.weight, last_gain if linear is linears[-1] else 2**0.5)
        nn.init.zeros_(linear.bias)
    return nn.Sequential(*[part for linear in linears for part in (linear, nn.Tanh())][:-1])
