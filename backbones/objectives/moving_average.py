"""A teacher whose weights are an exponential moving average of the encoder's."""

import torch
from torch import nn


@torch.no_grad()
def follow(teacher: nn.Module, student: nn.Module, decay: float) -> None:
    """teacher = decay * teacher + (1 - decay) * student."""
    for averaged, trained in zip(teacher.parameters(), student.parameters(), strict=True):
        averaged.lerp_(trained, 1 - decay)
