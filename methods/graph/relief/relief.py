import math
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.losses import task_loss
from graphprompt_bench.benchmark.core.method import Epoch, Method, TrainingData
from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.graph.relief.episodes import Episodes, rollout
from graphprompt_bench.methods.graph.relief.policy import Actor, Policy, States
from graphprompt_bench.methods.graph.relief.ppo import Learner, RewardNormaliser, collect_experience

EPISODES_PER_UPDATE = 8
INITIAL_ENTROPY_WEIGHT = 0.01  # decays linearly to 0
FINAL_LOG_STD = -5  # the log standard deviation of the prompt vectors falls linearly from 0 to this
OVERLAP = 0.2  # the fraction of each other actor's training samples that an actor gets too
ADAM_EPSILON = 1e-5


@register_method("relief")
class RELIEF(Method):
    """RELIEF: a reinforcement-learning policy chooses which nodes to prompt, and with which vectors.

    Paper: "RELIEF: Reinforcement Learning Empowered Graph Feature Prompt Tuning"
    <https://arxiv.org/abs/2408.03195>

    An episode on a graph of n nodes has min(n, T) steps. At each, with H the current node embeddings:

        a ~ softmax(MLP_discrete(H))
        z ~ Normal(z_max tanh(MLP_continuous(H_a)), sigma^2)
        x_a <- x_a + z
        reward = the decrease in the graph's loss

    Each epoch trains the actors by hybrid-action PPO, each on its own subset of the training graphs, and
    then the head. Outside PPO, the actors choose a jointly, and z is the average of their means.

        actor's loss = PPO loss + alpha_d KL(joint || actor) on a + alpha_c KL(joint || actor) on z

    Args:
        largest_step: z_max.
        most_steps: T.
        actors: The size of the ensemble that forms the joint policy.
        node_agreement: alpha_d.
        vector_agreement: alpha_c.

    Shapes:
        z (C,), for embedded node features x (n, C).
    """

    version = 2
    paper = "Zhu et al., KDD 2025"
    taxonomy = "data: features"
    needs = ("readout",)
    levels = ("graph",)
    search_space: ClassVar = {"prompt_lr": LogRange(1e-4, 2e-3), "largest_step": [0.1, 0.5, 1.0]}

    class Options(Method.Options):
        prompt_lr: PositiveFloat = 5e-4
        """The learning rate of the actors and the critic."""
        largest_step: PositiveFloat = 0.1
        """The bound on each entry of an actor's mean prompt vector."""
        actors: PositiveInt = 3
        """The number of actors."""
        node_agreement: NonNegativeFloat = 1.0
        """The weight of the KL penalty between an actor's choice of node and the joint policy's."""
        vector_agreement: NonNegativeFloat = 0.1
        """The weight of the KL penalty between an actor's prompt vector and the joint policy's."""
        most_steps: PositiveInt = 256
        """The maximum length of an episode."""

    options: Options

    def setup(self) -> None:
        state_width = self.backbone.node_width
        prompt_width = self.backbone.layers[0].width
        self.policy = Policy(self.options.actors, state_width, prompt_width, self.options.largest_step)
        if "global_attention" in self.backbone.sites:  # rewards pool the nodes, so no class token may be read
            self.own_readout = self.backbone.read_out

    def own_optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {"policy": self._policy_optimiser}

    def train_epoch(self, epoch: Epoch) -> Tensor:
        self.train_policy(epoch.data, progress=epoch.done / epoch.total)
        return epoch.descend(only=self.head.parameters())

    def train_policy(self, data: TrainingData, progress: float) -> None:
        """One pass of PPO for each actor. Exploration narrows as `progress` goes from 0 to 1."""
        std = math.exp(FINAL_LOG_STD * progress)
        # Rewards shrink with the exploration noise, so earlier epochs' statistics would flatten them.
        normalise = RewardNormaliser()
        subsets = _actor_subsets(len(data.labels), self.options.actors)
        for actor, subset in zip(self.policy.actors, subsets, strict=True):
            if not len(subset):  # there are fewer samples than actors
                continue
            learner = Learner(
                self.policy,
                actor,
                self._policy_optimiser,
                std,
                entropy_weight=INITIAL_ENTROPY_WEIGHT * (1 - progress),
                node_kl_weight=self.options.node_agreement,
                vector_kl_weight=self.options.vector_agreement,
            )
            for samples in subset[torch.randperm(len(subset))].split(EPISODES_PER_UPDATE):
                for inputs, labels in data.batches(samples):
                    episodes = self.explore(self.backbone.embed(inputs), labels, actor, std)
                    learner.update(collect_experience(episodes.steps, self.policy, normalise))

    def explore(self, batch: GraphBatch, labels: Tensor, actor: Actor, std: float) -> Episodes:
        """Episodes with rewards, whose actions are sampled from one actor."""

        def act(states: States, step: int) -> tuple[Tensor, Tensor]:
            nodes = actor.log_probs(states).exp().multinomial(1)[:, 0]
            return nodes, torch.normal(actor.mean(states.node(nodes)), std)

        return rollout(
            self.backbone, batch, act, self.options.most_steps, partial(self.sample_losses, labels)
        )

    def sample_losses(self, labels: Tensor, features: Tensor) -> Tensor:
        """Each sample's own loss, (B,)."""
        loss_of_each = torch.vmap(partial(task_loss, self.task))
        return loss_of_each(self.classify(features)[:, None], labels[:, None])

    def input_offsets(self, batch: GraphBatch) -> Tensor:
        return rollout(self.backbone, batch, self._act_jointly, self.options.most_steps).offsets

    def input_graph(self, batch: GraphBatch) -> GraphBatch:
        return batch._replace(x=batch.x + self.input_offsets(batch))

    def _act_jointly(self, states: States, step: int) -> tuple[Tensor, Tensor]:
        log_probs = self.policy.log_probs(states)
        if self.training:
            nodes = log_probs.exp().multinomial(1)[:, 0]
        else:
            # Gumbel-max sampling with fixed noise, so that a graph's prompt is the same in any batch.
            noise = np.random.RandomState(step).gumbel(size=log_probs.shape[1])
            nodes = (log_probs + log_probs.new_tensor(noise)).argmax(1)
        return nodes, self.policy.mean(states.node(nodes))

    @cached_property
    def _policy_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.policy.parameters(), self.options.prompt_lr, eps=ADAM_EPSILON, fused=True
        )


def _actor_subsets(num_samples: int, num_actors: int) -> list[Tensor]:
    """Overlapping subsets of the training samples, one for each actor, which are the same in every epoch."""
    order = torch.from_numpy(np.random.RandomState(0).permutation(num_samples))
    own_samples = order.tensor_split(num_actors)
    shared_count = int(num_samples // num_actors * OVERLAP)
    shared = torch.cat([samples[:shared_count] for samples in own_samples])
    return [torch.cat([shared, samples[shared_count:]]) for samples in own_samples]
