"""Unaugmented images, kept on a GPU after their first use.

A GPU finishes a step sooner than Python can decode its images, and every epoch needs the same ones.
"""

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import ImageView, Inputs

MOST_BYTES = 2**29  # 3,500 images at 224 px


class KeptImages:
    """Of one view. A split that does not fit in the room that is left is decoded anew each time."""

    def __init__(self, view: ImageView, device: torch.device) -> None:
        self.view = view
        self.device = device
        self._room = MOST_BYTES // (3 * view.size**2)
        self._kept: WeakKeyDictionary[Inputs, dict[int, Tensor]] = WeakKeyDictionary()

    def batches(self, inputs: Inputs, groups: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """Pixels (B, 3, S, S) in uint8, which share no memory with those that are kept."""
        groups = list(groups)
        kept = self._kept.setdefault(inputs, {})
        unseen = [np.array(new) for group in groups if (new := [*{*group.tolist()} - kept.keys()])]
        unseen_count = sum(map(len, unseen))
        if unseen_count > self._room:
            return inputs.batches(groups, self.view)
        self._room -= unseen_count
        for group, pixels in zip(unseen, inputs.batches(unseen, self.view), strict=True):
            kept.update(zip(group.tolist(), pixels.to(self.device), strict=True))
        return (torch.stack([kept[sample] for sample in group.tolist()]) for group in groups)
