"""Proximal policy optimisation with a hybrid action: a discrete node and a continuous vector."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.methods.graph.relief.episodes import Step
from graphprompt_bench.methods.graph.relief.policy import (
    PADDING_LOGIT,
    Actor,
    Policy,
    States,
    joint_log_probs,
    summarise,
)

CLIP_RANGE = 0.2
DISCOUNT = 0.99
GAE_LAMBDA = 0.95
VALUE_LOSS_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5
PPO_EPOCHS = 10
MINIBATCH_SIZE = 64
TARGET_KL = (0.001, 0.1)  # for the discrete and the continuous action; an update stops once either is passed


class RewardNormaliser:
    """Standardises rewards with the mean and standard deviation of all rewards so far."""

    def __init__(self) -> None:
        self.sums = torch.zeros(3)  # the count, the sum and the sum of squares

    def __call__(self, rewards: Tensor) -> Tensor:
        self.sums = self.sums.to(rewards) + torch.stack([rewards.pow(power).sum() for power in range(3)])
        mean, mean_square = self.sums[1:] / self.sums[0]
        variance = mean_square - mean**2
        return (rewards - mean) / variance.clamp(min=1e-16).sqrt()


class Experience(NamedTuple):
    """The steps of some episodes, concatenated."""

    states: list[Tensor]
    summaries: Tensor
    nodes: Tensor
    vectors: Tensor
    advantages: Tensor
    returns: Tensor

    def states_of(self, steps: Tensor) -> States:
        chosen = [self.states[step] for step in steps.tolist()]
        return States(torch.cat(chosen), self.nodes.new_tensor([len(state) for state in chosen]))


@torch.no_grad()
def collect_experience(episodes: list[list[Step]], policy: Policy, normalise: RewardNormaliser) -> Experience:
    """Joins the episodes and adds their advantages, standardised over all steps."""
    steps = [step for episode in episodes for step in episode]
    lengths = [len(episode) for episode in episodes]
    summaries = torch.stack(
        [
            summarise(step.state, fraction_left=1 - index / len(episode))
            for episode in episodes
            for index, step in enumerate(episode)
        ]
    )
    values = policy.value(summaries)
    rewards = normalise(torch.stack([step.reward for step in steps]))
    advantages = torch.cat(list(map(_advantages, rewards.split(lengths), values.split(lengths), strict=True)))
    return Experience(
        states=[step.state for step in steps],
        summaries=summaries,
        nodes=torch.stack([step.node for step in steps]),
        vectors=torch.stack([step.vector for step in steps]),
        advantages=(advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8),
        returns=advantages + values,
    )


def _advantages(rewards: Tensor, values: Tensor) -> Tensor:
    """Generalised advantage estimation (GAE) for one episode."""
    next_values = F.pad(values[1:], (0, 1))
    td_errors = rewards + DISCOUNT * next_values - values
    steps = torch.arange(len(rewards), device=rewards.device)
    steps_ahead = (steps - steps[:, None]).clamp(min=0)
    return ((DISCOUNT * GAE_LAMBDA) ** steps_ahead).triu() @ td_errors


@dataclass
class Learner:
    """Updates one actor and the critic."""

    policy: Policy
    actor: Actor
    optimiser: torch.optim.Optimizer
    std: float  # the standard deviation of the Gaussian over prompt vectors
    entropy_weight: float
    node_kl_weight: float  # this and the next weigh the KL penalties towards the joint policy
    vector_kl_weight: float

    def update(self, experience: Experience) -> None:
        num_steps = len(experience.nodes)
        with torch.no_grad():
            minibatches = torch.arange(num_steps).split(MINIBATCH_SIZE)
            old_log_probs = torch.cat([self._log_probs(experience, steps)[0] for steps in minibatches])
            others = self._other_actors_log_probs(experience)
        for _ in range(PPO_EPOCHS):
            kl_estimates = [
                self._step(experience, steps, old_log_probs[steps], others[:, steps])
                for steps in torch.randperm(num_steps).split(MINIBATCH_SIZE)
            ]
            mean_kl = torch.cat(kl_estimates).mean(0)
            if (mean_kl > mean_kl.new_tensor(TARGET_KL)).any():
                return

    def _other_actors_log_probs(self, experience: Experience) -> Tensor:
        """(actors - 1, steps, max nodes). They stay fixed while this actor learns."""
        others = [actor for actor in self.policy.actors if actor is not self.actor]
        num_steps = len(experience.nodes)
        max_nodes = max(len(state) for state in experience.states)
        log_probs = experience.vectors.new_full((len(others), num_steps, max_nodes), PADDING_LOGIT)
        for steps in torch.arange(num_steps).split(MINIBATCH_SIZE):
            states = experience.states_of(steps)
            for index, actor in enumerate(others):
                log_probs[index, steps, : int(states.sizes.max())] = actor.log_probs(states)
        return log_probs

    def _log_probs(self, experience: Experience, steps: Tensor) -> tuple[Tensor, States, Tensor]:
        """The log-probabilities of the node and the vector taken at each step, (B, 2), up to a constant.

        Also returns those steps' states, and the log-probability of every node in them.
        """
        states = experience.states_of(steps)
        nodes = experience.nodes[steps]
        node_log_probs = self.actor.log_probs(states)
        z_scores = (experience.vectors[steps] - self.actor.mean(states.node(nodes))) / self.std
        of_node = node_log_probs.take_along_dim(nodes[:, None], dim=1)[:, 0]
        of_vector = -z_scores.square().sum(1) / 2
        return torch.stack([of_node, of_vector], dim=1), states, node_log_probs

    def _step(self, experience: Experience, steps: Tensor, old_log_probs: Tensor, others: Tensor) -> Tensor:
        """One gradient step. Returns estimates of the KL divergence from the old policy, (B, 2)."""
        log_probs, states, node_log_probs = self._log_probs(experience, steps)
        # With a narrow Gaussian in hundreds of dimensions, a ratio can overflow.
        log_ratios = (log_probs - old_log_probs).clamp(-20, 20)
        ratios = log_ratios.exp()
        advantages = experience.advantages[steps, None]
        unclipped = ratios * advantages
        clipped = ratios.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages
        surrogate = torch.minimum(unclipped, clipped).sum(1)
        entropy = -(node_log_probs.exp() * node_log_probs).sum(1)
        penalty = self._kl_to_joint_policy(states, node_log_probs, others)
        policy_loss = (penalty - surrogate - self.entropy_weight * entropy).mean()
        value_loss = F.mse_loss(self.policy.value(experience.summaries[steps]), experience.returns[steps])

        (policy_loss + VALUE_LOSS_WEIGHT * value_loss).backward()
        nn.utils.clip_grad_norm_(self.policy.parameters(), MAX_GRADIENT_NORM)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return (ratios - 1 - log_ratios).detach()

    def _kl_to_joint_policy(self, states: States, node_log_probs: Tensor, others: Tensor) -> Tensor:
        with torch.no_grad():
            joint = joint_log_probs([node_log_probs, *others[..., : node_log_probs.shape[1]]])
            likeliest_nodes = states.node(joint.argmax(1))
            joint_mean = self.policy.mean(likeliest_nodes)
        node_kl = F.kl_div(node_log_probs, joint, reduction="none", log_target=True).sum(1)
        vector_kl = ((self.actor.mean(likeliest_nodes) - joint_mean) / self.std).square().sum(1) / 2
        return self.node_kl_weight * node_kl + self.vector_kl_weight * vector_kl
