"""The CPU forms of the functions in `axial`."""

import numpy as np
from numba import njit, prange


@njit(cache=True, parallel=True, fastmath={"reassoc", "nsz"})  # reordering the sum lets it vectorise
def fill_l1_distances(nodes: np.ndarray, candidates: np.ndarray, distances: np.ndarray) -> None:
    samples, count, width = nodes.shape
    for row in prange(samples * count):
        sample, node = divmod(np.int64(row), count)
        own = nodes[sample, node]
        for place in range(candidates.shape[1]):
            other = nodes[sample, candidates[node, place]]
            total = nodes.dtype.type(0)
            for channel in range(width):
                total += abs(other[channel] - own[channel])
            distances[sample, node, place] = total


@njit(cache=True, inline="always")
def _compete(best: np.ndarray, winners: np.ndarray, values: np.ndarray, sign: float, sender: int) -> None:
    for channel in range(len(best)):
        value = sign * values[channel]
        held = best[channel]
        holder = winners[channel]
        # Arithmetic in place of a conditional store, which some processors run very slowly.
        winners[channel] = holder + np.int32(value > held) * (np.int32(sender) - holder)
        best[channel] = max(held, value)


@njit(cache=True, parallel=True)
def fill_largest_differences(
    keys: np.ndarray,
    neighbours: np.ndarray,
    links: np.ndarray,
    sign: int,
    output: np.ndarray,
    winners: np.ndarray,
) -> None:
    samples, count, width = winners.shape
    factor = keys.dtype.type(sign)
    for row in prange(samples * count):
        sample, node = divmod(np.int64(row), count)
        own = keys[sample, node]
        copy = output[sample, node, :width]
        best = output[sample, node, width:]
        won = winners[sample, node]
        for channel in range(width):
            copy[channel] = own[channel]
            best[channel] = factor * own[channel]
            won[channel] = node
        for sender in neighbours[sample, node]:
            if sender != node:
                _compete(best, won, keys[sample, sender], factor, sender)
        for link in range(links.shape[2]):
            if links[sample, node, link]:
                _compete(best, won, keys[sample, count + link], factor, count + link)
        for channel in range(width):
            best[channel] -= factor * own[channel]


@njit(cache=True, parallel=True)
def add_key_gradients(gradient: np.ndarray, winners: np.ndarray, sign: int, to_keys: np.ndarray) -> None:
    samples, count, width = winners.shape
    factor = gradient.dtype.type(sign)
    for sample in prange(samples):  # a task owns one image, so no two add to the same place
        totals = to_keys[sample]
        for node in range(count):
            to_copy = gradient[sample, node, :width]
            to_message = gradient[sample, node, width:]
            won = winners[sample, node]
            for channel in range(width):
                totals[node, channel] += to_copy[channel] - factor * to_message[channel]
            for channel in range(width):
                totals[won[channel], channel] += factor * to_message[channel]
