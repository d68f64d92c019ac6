"""Proximal policy optimisation with a hybrid action: a discrete node and a continuous vector."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.methods.graph.relief.episodes import Step
from graphprompt_bench.methods.graph.relief.policy import (
    IMPOSSIBLE,
    Actor,
    Policy,
    States,
    jointly,
    summarise,
)

CLIP, DISCOUNT, TRACE = 0.2, 0.99, 0.95
VALUE_WEIGHT, GRADIENT_NORM = 0.5, 0.5
PASSES, MINIBATCH = 10, 64
KL_LIMITS = (0.001, 0.1)  # of the choice of node and of the vector, past which an update stops


class RunningScale(nn.Module):
    """Standardises rewards by all those seen so far."""

    sums: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sums", torch.zeros(3), persistent=False)

    def forward(self, rewards: Tensor) -> Tensor:
        self.sums += torch.stack([rewards.pow(power).sum() for power in range(3)])
        mean, square = self.sums[1:] / self.sums[0]
        return (rewards - mean) / (square - mean**2).clamp(min=1e-16).sqrt()


class Experience(NamedTuple):
    states: list[Tensor]
    summaries: Tensor
    nodes: Tensor
    vectors: Tensor
    advantages: Tensor
    returns: Tensor

    def states_of(self, steps: Tensor) -> States:
        chosen = [self.states[step] for step in steps.tolist()]
        return States(torch.cat(chosen), self.nodes.new_tensor([*map(len, chosen)]))


@torch.no_grad()
def experience_of(episodes: list[list[Step]], policy: Policy, scale: RunningScale) -> Experience:
    """Adds generalised advantage estimates, normalised over all steps."""
    states, *rest = zip(*(step for episode in episodes for step in episode), strict=True)
    nodes, vectors, rewards = map(torch.stack, rest)
    left = [1 - index / len(episode) for episode in episodes for index in range(len(episode))]
    summaries = torch.stack([*map(summarise, states, left)])
    values, lengths = policy.value(summaries), [*map(len, episodes)]
    advantages = torch.cat([*map(_advantages, scale(rewards).split(lengths), values.split(lengths))])
    normalised = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
    return Experience([*states], summaries, nodes, vectors, normalised, advantages + values)


def _advantages(rewards: Tensor, values: Tensor) -> Tensor:
    surprises = rewards + DISCOUNT * F.pad(values[1:], (0, 1)) - values
    steps = torch.arange(len(rewards), device=rewards.device)
    return ((DISCOUNT * TRACE) ** (steps - steps[:, None]).clamp(min=0)).triu() @ surprises


@dataclass
class Learner:
    """Updates one actor and the critic."""

    policy: Policy
    actor: Actor
    optimiser: torch.optim.Optimizer
    deviation: float  # of the Gaussian around an actor's vector
    entropy_weight: float
    agreement: tuple[float, float]  # the weights of the two KL penalties towards the joint policy

    def update(self, experience: Experience) -> None:
        steps = torch.arange(len(experience.nodes))
        with torch.no_grad():
            old = torch.cat([self._judge(experience, some)[0] for some in steps.split(MINIBATCH)])
            others = self._others_chances(experience)
        for _ in range(PASSES):
            drifts = [
                self._step(experience, some, old[some], others[:, some])
                for some in torch.randperm(len(steps)).split(MINIBATCH)
            ]
            if (torch.cat(drifts).mean(0) > old.new_tensor(KL_LIMITS)).any():
                return

    def _others_chances(self, experience: Experience) -> Tensor:
        """The other actors' log-chances, (actors, steps, nodes), which stay fixed while this one learns."""
        others = [actor for actor in self.policy.actors if actor is not self.actor]
        count, most_nodes = len(experience.nodes), max(map(len, experience.states))
        chances = experience.vectors.new_full((len(others), count, most_nodes), IMPOSSIBLE)
        for steps in torch.arange(count).split(MINIBATCH):
            states = experience.states_of(steps)
            for table, actor in zip(chances, others, strict=True):
                table[steps, : int(states.sizes.max())] = actor.log_chances(states)
        return chances

    def _judge(self, experience: Experience, steps: Tensor) -> tuple[Tensor, States, Tensor]:
        """The log-probabilities of both parts of each action, (B, 2), up to a constant."""
        states, nodes = experience.states_of(steps), experience.nodes[steps]
        chances = self.actor.log_chances(states)
        gaps = (experience.vectors[steps] - self.actor.mean(states.node(nodes))) / self.deviation
        both = chances.take_along_dim(nodes[:, None], dim=1)[:, 0], -gaps.square().sum(1) / 2
        return torch.stack(both, dim=1), states, chances

    def _step(self, experience: Experience, steps: Tensor, old: Tensor, others: Tensor) -> Tensor:
        new, states, chances = self._judge(experience, steps)
        # With a narrow Gaussian in hundreds of dimensions, a ratio can overflow.
        log_ratios, advantages = (new - old).clamp(-20, 20), experience.advantages[steps, None]
        ratios = log_ratios.exp()
        gain = torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).sum(1)
        entropy = -(chances.exp() * chances).sum(1)
        loss = (self._disagreement(states, chances, others) - gain - self.entropy_weight * entropy).mean()
        values = self.policy.value(experience.summaries[steps])
        (loss + VALUE_WEIGHT * F.mse_loss(values, experience.returns[steps])).backward()
        nn.utils.clip_grad_norm_(self.policy.parameters(), GRADIENT_NORM)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return (ratios - 1 - log_ratios).detach()

    def _disagreement(self, states: States, chances: Tensor, others: Tensor) -> Tensor:
        with torch.no_grad():
            joint = jointly([chances, *others[..., : chances.shape[1]]])
            favourites = states.node(joint.argmax(1))
            joint_mean = self.policy.mean(favourites)
        on_nodes = F.kl_div(chances, joint, reduction="none", log_target=True).sum(1)
        on_vectors = ((self.actor.mean(favourites) - joint_mean) / self.deviation).square().sum(1) / 2
        return self.agreement[0] * on_nodes + self.agreement[1] * on_vectors
