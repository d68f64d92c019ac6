"""Values that are computed from frozen tensors, and kept for as long as those stay unchanged.

They live here and not on a module, so they are no part of a state dict, a pickle or a deep copy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from graphprompt_bench.benchmark.core.ops.backend import is_transformed

WATCHED_VALUES = 16  # of each tensor

_memos: Any = WeakIdKeyDictionary()


def memoised[Value](
    owner: object, tensors: list[Tensor], compute: Callable[[], Value], key: object = None
) -> Value:
    """`compute()`, or what it gave last time if `tensors` and `key` are the same and no tensor trains.

    Each `owner` has one value, which is freed with it. The value must not refer to its owner.
    """
    if is_transformed():
        return compute()
    if any(tensor.requires_grad for tensor in tensors):
        forget(owner)
        return compute()
    known = _memos.get(owner)
    if known is None or known[0] != key or not known[1].matches(tensors):
        with torch.inference_mode(False):  # a later training step may have to save the value
            known = _memos[owner] = key, _Snapshot(tensors), compute()
    return known[2]


def forget(owner: object) -> None:
    """Call this while tensors train, since fused optimisers change them without raising their versions."""
    _memos.pop(owner, None)


class _Snapshot:
    """Tells whether some tensors are still what they were."""

    def __init__(self, tensors: list[Tensor]) -> None:
        # While these are held, no other tensor can take their addresses.
        self._held = [tensor.detach() for tensor in tensors]
        # A write through `.data` or NumPy raises no version, so some values are watched too.
        self._watched = [_some_bytes(tensor) for tensor in self._held if tensor.is_cpu and tensor.numel()]
        self._stamp = self._stamp_of(tensors)

    def matches(self, tensors: list[Tensor]) -> bool:
        return self._stamp == self._stamp_of(tensors)

    def _stamp_of(self, tensors: list[Tensor]) -> tuple[list[Any], list[bytes]]:
        versions = [(own.data_ptr(), own.is_inference() or own._version) for own in tensors]
        return versions, [values.tobytes() for values in self._watched]


def _some_bytes(tensor: Tensor) -> np.ndarray:
    """A live view of values that are spread evenly over a tensor's memory."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    memory = tensor.as_strided((span,), (1,)).view(torch.uint8).numpy()
    return memory.reshape(span, -1)[:: span // WATCHED_VALUES + 1]
