"""Labels for unlabelled nodes from their features alone, which an attack on the edges cannot reach."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HIDDEN_UNITS = 1024
STEPS = 200
BATCH_SIZE = 64
NODES_AT_ONCE = 8192


def pseudo_label(
    features: Tensor, labelled: Tensor, labels: Tensor, classes: int, per_class: int
) -> tuple[Tensor, Tensor]:
    """For each class, the other nodes that an MLP gives it most surely. Returns nodes and their classes."""
    mlp = _fit_mlp(features[labelled], labels, classes)
    with torch.no_grad():
        logits = torch.cat([mlp(chunk) for chunk in features.split(NODES_AT_ONCE)])
    confidence, predicted = logits.max(1)
    surest_first = confidence.argsort(descending=True, stable=True)
    candidates = surest_first[~torch.isin(surest_first, labelled)]
    nodes = torch.cat([candidates[predicted[candidates] == label][:per_class] for label in range(classes)])
    return nodes, predicted[nodes]


@torch.enable_grad()
def _fit_mlp(features: Tensor, labels: Tensor, classes: int) -> nn.Module:
    mlp = nn.Sequential(
        nn.Linear(features.shape[1], HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, classes)
    ).to(features)
    optimiser = torch.optim.Adam(mlp.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(STEPS):
        batch = torch.randperm(len(labels))[:BATCH_SIZE]
        optimiser.zero_grad()
        F.cross_entropy(mlp(features[batch]), labels[batch]).backward()
        optimiser.step()
    return mlp
