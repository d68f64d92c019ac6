"""Task heads and losses that methods share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.acceleration import real_nodes
from graphprompt_bench.benchmark.core.data import Modality, Task


class BatchNorm(nn.BatchNorm1d):
    """Batch norm over the last axis. A single row has no variance, so it gets the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        if self.training and (real := real_nodes.get()) is not None:
            return self._over_real_rows(rows, real).view_as(x)
        if len(rows) == 1:
            return F.batch_norm(rows, self.running_mean, self.running_var, self.weight, self.bias).view_as(x)
        return super().forward(rows).view_as(x)

    def _over_real_rows(self, rows: Tensor, real: Tensor) -> Tensor:
        """Train mode on a padded batch. Padding enters no statistic, and the running ones stay in place."""
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        count = real.sum()
        mean = torch.where(count > 1, (rows * real).sum(0) / count, self.running_mean)
        centred = (rows - mean) * real
        variance = torch.where(count > 1, centred.square().sum(0) / count, self.running_var)
        with torch.no_grad():
            unbiased = variance * count / (count - 1).clamp(min=1)
            for running, seen in ((self.running_mean, mean), (self.running_var, unbiased)):
                running.add_(self.momentum * (seen - running))
        return centred * (self.weight * (variance + self.eps).rsqrt()) + self.bias


def mlp_head(modality: Modality, width: int, outputs: int, depth: int) -> nn.Module:
    """Linear at depth 1. Hidden layers are ViG's for images, and GPF's for graphs."""
    layers: list[nn.Module] = []
    for _ in range(depth - 1):
        if modality == "image":
            layers, width = [*layers, nn.Linear(width, 1024), BatchNorm(1024), nn.GELU()], 1024
        else:
            layers += [nn.Linear(width, width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(width, outputs)) if layers else nn.Linear(width, outputs)


def task_loss(task: Task, outputs: Tensor, labels: Tensor) -> Tensor:
    """The mean loss over the labels that are present."""
    if task.kind == "multiclass":
        return F.cross_entropy(outputs, labels)
    present = ~labels.isnan()
    criterion = F.binary_cross_entropy_with_logits if task.kind == "multilabel" else F.mse_loss
    losses = criterion(outputs, labels.nan_to_num(), reduction="none")
    return (losses * present).sum() / present.sum().clamp(min=1)


def class_means(task: Task, features: Tensor, labels: Tensor) -> Tensor:
    """Mean features by class, (K, C), or by target and value, (T, 2, C). An absent class gets zeros."""
    if task.kind == "multiclass":
        members = F.one_hot(labels, task.outputs).T
    else:
        members = torch.stack([labels.T == 0, labels.T == 1], dim=1)
    members = members.to(features.dtype)
    return members @ features / members.sum(-1, keepdim=True).clamp(min=1)


def class_scores(task: Task, tokens: Tensor) -> Tensor:
    """Turns vectors shaped like `class_means` into one for each logit: positive minus negative, if binary."""
    return tokens if task.kind == "multiclass" else tokens[..., 1, :] - tokens[..., 0, :]


def distance_from_orthonormal(rows: Tensor) -> Tensor:
    """The Frobenius norm of a matrix's Gram matrix less the identity, or its mean over a stack of them."""
    gram = rows @ rows.mT
    return torch.linalg.matrix_norm(gram - torch.eye(gram.shape[-1], device=gram.device)).mean()
