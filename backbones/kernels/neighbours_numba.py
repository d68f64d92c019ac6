"""The CPU form of `neighbours.max_relative`."""

from collections.abc import Callable

import numba
import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

_ROWS_PER_TASK = 64
_CHANNELS_PER_TASK = 48


def forward(
    nodes: Tensor,
    keys: Tensor,
    distances: Tensor,
    links: Tensor,
    dilation: int,
    output: Tensor,
    neighbours: Tensor,
    winners: Tensor,
) -> None:
    _launch(_select, distances.flatten(0, 1), dilation, neighbours.flatten(0, 1))
    _launch(_max_relative, nodes, keys, neighbours, links, output, winners)


def backward(gradient: Tensor, winners: Tensor, to_nodes: Tensor, to_keys: Tensor) -> None:
    _launch(_max_relative_backward, gradient, winners, to_nodes, to_keys)


def _launch(kernel: Callable[..., None], *arguments: Tensor | int) -> None:
    # numba shares torch's OpenMP runtime, and resets its thread count when it starts.
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    kernel(*(item.detach().numpy() if isinstance(item, Tensor) else item for item in arguments))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@njit(cache=True, inline="always")
def _bound_of_nearest(row: np.ndarray, wanted: int) -> float:
    """A distance that the `wanted` nearest keys, and few others, do not exceed. Found by bisection."""
    low = high = row[0]
    for value in row:
        low, high = min(low, value), max(high, value)
    for _ in range(12):
        middle = low + (high - low) * np.float32(0.5)
        within = np.int32(0)
        for key in range(len(row)):
            within = np.int32(within + (row[key] <= middle))
        if within < wanted:
            low = middle
        else:
            high = middle
            if within <= wanted + 6:
                break
    return high


@njit(cache=True, parallel=True)
def _select(distances: np.ndarray, dilation: int, neighbours: np.ndarray) -> None:
    # Counting ranks among a short list vectorises, where a sort would mispredict its branches.
    rows, key_count = distances.shape
    wanted = (neighbours.shape[1] - 1) * dilation + 1
    for task in prange((rows + _ROWS_PER_TASK - 1) // _ROWS_PER_TASK):
        near = np.empty(key_count + 16, distances.dtype)
        near_keys = np.empty(key_count + 16, np.int32)
        ranks = np.empty(key_count + 16, np.int32)
        by_rank = np.zeros(key_count + 16, np.int32)
        for index in range(task * _ROWS_PER_TASK, min(rows, (task + 1) * _ROWS_PER_TASK)):
            row = distances[index]
            bound = _bound_of_nearest(row, wanted)
            found = 0
            for key in range(key_count):
                near[found], near_keys[found] = row[key], key
                found += row[key] <= bound
            padded = (found + 7) // 8 * 8
            ranks[:padded] = 0
            for other in range(found):
                value, position = near[other], np.int32(other)
                for slot in range(padded):
                    ranks[slot] += (value < near[slot]) | (
                        (value == near[slot]) & (position < np.int32(slot))
                    )
            for slot in range(found):
                by_rank[ranks[slot]] = near_keys[slot]
            for column in range(neighbours.shape[1]):
                neighbours[index, column] = by_rank[column * dilation]


@njit(cache=True, inline="always")
def _compete(best: np.ndarray, winner: np.ndarray, values: np.ndarray, key: int) -> None:
    number = np.int32(key)
    for channel in range(len(best)):
        value, held, holder = values[channel], best[channel], winner[channel]
        # Arithmetic in place of a conditional store, which some processors run very slowly.
        winner[channel] = holder + np.int32(value > held) * (number - holder)
        best[channel] = max(held, value)


@njit(cache=True, parallel=True)
def _max_relative(
    nodes: np.ndarray,
    keys: np.ndarray,
    neighbours: np.ndarray,
    links: np.ndarray,
    output: np.ndarray,
    winners: np.ndarray,
) -> None:
    samples, count, width = nodes.shape
    first_linked = keys.shape[1] - links.shape[2]
    for task in prange((samples * count + _ROWS_PER_TASK - 1) // _ROWS_PER_TASK):
        best = np.empty(width, nodes.dtype)
        winner = np.empty(width, np.int32)
        for row in range(task * _ROWS_PER_TASK, min(samples * count, (task + 1) * _ROWS_PER_TASK)):
            sample, node = divmod(np.int64(row), count)
            best[:] = -np.inf
            winner[:] = neighbours[sample, node, 0]
            for key in neighbours[sample, node]:
                _compete(best, winner, keys[sample, key], key)
            for link in range(links.shape[2]):
                if links[sample, node, link]:
                    _compete(best, winner, keys[sample, first_linked + link], first_linked + link)
            own, pairs, saved = nodes[sample, node], output[sample, node], winners[sample, node]
            for channel in range(width):
                pairs[2 * channel] = own[channel]
                pairs[2 * channel + 1] = best[channel] - own[channel]
            for channel in range(width):
                saved[channel] = winner[channel]


@njit(cache=True, parallel=True)
def _max_relative_backward(
    gradient: np.ndarray, winners: np.ndarray, to_nodes: np.ndarray, to_keys: np.ndarray
) -> None:
    # A task owns some channels of one sample, so no two tasks add to the same place.
    samples, count, width = winners.shape
    strips = (width + _CHANNELS_PER_TASK - 1) // _CHANNELS_PER_TASK
    for task in prange(samples * strips):
        sample, strip = divmod(np.int64(task), strips)
        start, stop = strip * _CHANNELS_PER_TASK, min(width, (strip + 1) * _CHANNELS_PER_TASK)
        totals = np.zeros((to_keys.shape[1], stop - start), to_keys.dtype)
        for node in range(count):
            pairs, won = gradient[sample, node, 2 * start : 2 * stop], winners[sample, node, start:stop]
            own = to_nodes[sample, node, start:stop]
            for channel in range(stop - start):
                own[channel] = pairs[2 * channel] - pairs[2 * channel + 1]
            for channel in range(stop - start):
                totals[np.uint32(won[channel]), channel] += pairs[2 * channel + 1]
        to_keys[sample, :, start:stop] = totals
