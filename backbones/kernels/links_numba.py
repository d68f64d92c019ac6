"""The CPU form of `links.link`. On tensors this small, torch spends most of its time on calls."""

import numpy as np
from numba import njit


@njit(cache=True, fastmath={"reassoc", "contract"})
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = first.dtype.type(0)
    for channel in range(len(first)):
        total += first[channel] * second[channel]
    return total


@njit(cache=True)
def link_rows(
    nodes: np.ndarray, virtual: np.ndarray, ptr: np.ndarray, count: int, tolerance: float
) -> np.ndarray:
    links = np.empty((len(nodes), len(virtual)), nodes.dtype)
    lengths = np.array([max(np.sqrt(_dot(row, row)), 1e-12) for row in virtual])
    for node in range(len(nodes)):
        length = max(np.sqrt(_dot(nodes[node], nodes[node])), 1e-12)
        for column in range(len(virtual)):
            links[node, column] = _dot(nodes[node], virtual[column]) / (length * lengths[column])
    highest = np.empty(count, nodes.dtype)
    for graph in range(len(ptr) - 1):
        for column in range(len(virtual)):
            highest[:] = -np.inf
            for node in range(ptr[graph], ptr[graph + 1]):
                value = links[node, column]
                for rank in range(count):
                    highest[rank], value = max(highest[rank], value), min(highest[rank], value)
            for node in range(ptr[graph], ptr[graph + 1]):
                links[node, column] = links[node, column] >= highest[-1] - tolerance
    return links
