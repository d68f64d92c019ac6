"""Seeded ways to divide samples. None of them depends on the training seed."""

import numpy as np

from graphprompt_bench.benchmark.core.data import Split


def hold_out(
    samples: np.ndarray, classes: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draws `count` samples, each class in proportion, and returns the rest and the drawn, both sorted.

    `classes` has an entry for each of `samples`. Every class keeps at least one sample.
    """
    # RandomState's stream is frozen by NumPy, so a split stays the same in later versions.
    rng = np.random.RandomState(seed)
    shuffled = rng.permutation(len(samples))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    _, starts, sizes = np.unique(classes[by_class], return_index=True, return_counts=True)
    rank, size = np.arange(len(samples)) - np.repeat(starts, sizes), np.repeat(sizes, sizes)
    urgency = np.where(rank < size - 1, (rank + 0.5) / size, np.inf)
    order = by_class[np.lexsort((rng.random_sample(len(samples)), urgency))]
    count = min(count, len(samples) - len(sizes))
    return np.sort(samples[order[count:]]), np.sort(samples[order[:count]])


def random_split(classes: np.ndarray, seed: int) -> Split:
    """80% train, 10% validation and 10% test, with each class in proportion."""
    tenth = max(1, round(len(classes) / 10))
    rest, test = hold_out(np.arange(len(classes)), classes, tenth, seed)
    train, val = hold_out(rest, classes[rest], tenth, seed)
    return Split("random", train, val, test)
