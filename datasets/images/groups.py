"""Splits that keep related images, such as copies or frames of one video, on the same side."""

from collections.abc import Sequence

import numpy as np

from graphprompt_bench.datasets.splits import hold_out


def number_groups(keys: Sequence[object]) -> np.ndarray:
    """For each sample, the first sample that has the same key."""
    first: dict[object, int] = {}
    return np.array([first.setdefault(key, sample) for sample, key in enumerate(keys)])


def hold_out_groups(
    samples: np.ndarray, labels: np.ndarray, groups: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draws a share of the groups among `samples`, by class, and returns the rest and the drawn samples.

    `labels` and `groups` cover the whole dataset.
    """
    present, first = np.unique(groups[samples], return_index=True)
    _, drawn = hold_out(present, labels[samples[first]], max(1, round(share * len(present))), seed)
    is_drawn = np.isin(groups[samples], drawn)
    return samples[~is_drawn], samples[is_drawn]
