"""ViHGNN's hyperedges, from fuzzy c-means on each image's nodes.

The authors' code starts from a new random draw at every call, and stops and sets its threshold by the whole
batch. Here an image's hyperedges depend on that image alone.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

MOST_ROUNDS = 15
CONVERGED_BELOW = 1e-3  # the norm of the change in an image's memberships
SMALLEST_DISTANCE = 1e-10
WEAK_BELOW = 0.1  # a node's largest membership
THRESHOLD = 0.01  # for belonging to a hyperedge
THRESHOLD_BESIDE_WEAK_NODES = 0.5
TIED_WITHIN = 1e-12


@torch.no_grad()
def incidence(nodes: Tensor, hyperedges: int, seed: int) -> tuple[Tensor, Tensor]:
    """Which hyperedges each node sends a message to, and which it receives one from. Both are (B, N, E)."""
    # The centres often collapse onto one point, and float32 rounding would then choose the hyperedges.
    device = nodes.device if nodes.is_cuda else torch.device("cpu")  # other accelerators lack float64
    points = nodes.to(device).double()
    start = torch.from_numpy(np.random.default_rng([0, seed]).random((nodes.shape[1], hyperedges)))
    sends, receives = assign(fuzzy_c_means(points, start.to(device).expand(len(nodes), -1, -1)))
    return sends.to(nodes), receives.to(nodes)


def fuzzy_c_means(points: Tensor, start: Tensor) -> Tensor:
    """Memberships, (B, N, E), whose rows sum to 1. An image that has converged takes no more rounds."""
    squared_lengths = points.square().sum(2, keepdim=True)
    memberships = refine(start / start.sum(2, keepdim=True), points, squared_lengths)
    results = torch.empty_like(memberships)
    images = torch.arange(len(points), device=points.device)
    for _ in range(MOST_ROUNDS - 1):
        earlier = memberships
        memberships = refine(earlier, points, squared_lengths)
        has_converged = earlier.sub_(memberships).flatten(1).norm(dim=1) < CONVERGED_BELOW
        if has_converged.any():
            results[images[has_converged]] = memberships[has_converged]
            images, memberships, points, squared_lengths = (
                tensor[~has_converged] for tensor in (images, memberships, points, squared_lengths)
            )
            if not len(images):
                break
    results[images] = memberships
    return results


def refine(memberships: Tensor, points: Tensor, squared_lengths: Tensor) -> Tensor:
    """One round: centres from the squared memberships, and memberships inverse to the squared distances."""
    weights = memberships.square().mT
    centres = weights @ points / weights.sum(2, keepdim=True)
    distances = squared_lengths + centres.square().sum(2)[:, None]
    distances.baddbmm_(points, centres.mT, alpha=-2)
    closeness = distances.clamp_(min=SMALLEST_DISTANCE).reciprocal_()
    return closeness.div_(closeness.sum(2, keepdim=True))


def assign(memberships: Tensor) -> tuple[Tensor, Tensor]:
    """A weak node is in its best hyperedge only. A node that is in none still receives from its best."""
    largest = memberships.amax(2, keepdim=True)
    first_of_the_best = (memberships >= largest - TIED_WITHIN).byte().argmax(2)
    is_best = F.one_hot(first_of_the_best, memberships.shape[2]).bool()
    is_weak = largest < WEAK_BELOW
    threshold = torch.where(is_weak.any(1, keepdim=True), THRESHOLD_BESIDE_WEAK_NODES, THRESHOLD)
    sends = torch.where(is_weak, is_best, memberships > threshold)
    return sends, torch.where(sends.any(2, keepdim=True), sends, is_best)
