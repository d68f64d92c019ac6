"""The one training loop. No test label reaches it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.training.history import Training
from graphprompt_bench.benchmark.training.optimiser import Optimiser
from graphprompt_bench.benchmark.training.stacked import StackedSteps

Report = Callable[[float], None]  # is told the share of the work that is done


class SingleSteps:
    """One seed, a batch at a time."""

    def __init__(self, training: Training) -> None:
        self.training = training
        rates = ((parameter, rate, parameter.ndim > 1) for parameter, rate in training.model.learning_rates())
        self.optimiser = Optimiser(rates, training.model.settings, training.train.batch_count)

    def epoch(self, epoch: int, report: Report) -> list[Tensor]:
        training, method = self.training, self.training.model.method
        part, on_features = training.train, training.on_features
        batches = part.shuffled(training.seed, epoch, on_features)
        training.model.set_training(True)
        total = torch.zeros((), device=part.labels.device)
        for inputs, labels in batches:
            if on_features:
                outputs = method.classify(inputs)
            else:
                with part.arithmetic():
                    outputs = method(inputs).float()
            loss = method.loss(outputs, labels)
            self.optimiser.step(loss)
            total.add_(loss.detach(), alpha=len(labels) / part.epoch_size)
            report(self.optimiser.share_done)
        return [total]


def build_steps(trainings: Sequence[Training], stacked: bool) -> SingleSteps | StackedSteps:
    return StackedSteps(trainings) if stacked else SingleSteps(*trainings)


def fit(trainings: Sequence[Training], stacked: bool, report: Report) -> None:
    """Trains prepared models, and leaves each at its best validation epoch."""
    steps = build_steps(trainings, stacked)
    # Dropout's stream must differ from the one that drew the initial values.
    torch.manual_seed(int(np.random.default_rng([training.seed for training in trainings]).integers(2**62)))
    for epoch in range(1, trainings[0].model.settings.epochs + 1):
        for training, loss in zip(trainings, steps.epoch(epoch, report), strict=True):
            training.end_epoch(epoch, loss)
    for training in trainings:
        training.restore_best()
