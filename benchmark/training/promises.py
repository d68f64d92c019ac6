"""Checks a method's speed promises against the plain path, on its first batch.

A promise that does not hold is withdrawn, so that it costs time and never a wrong number.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.method import Batch, Method
from graphprompt_bench.benchmark.training.stacked import stacked_first_loss
from graphprompt_bench.benchmark.training.state import TrainState

PROMISES = ("update_is_affine", "keeps_equal_nodes_equal", "separable", "stackable")
SAMPLES = 4
TOLERANCE = 1e-3  # of the largest value


def withdraw_broken_promises(state: TrainState, would_stack: bool) -> list[str]:
    method = state.predictor.method
    made = [promise for promise in PROMISES if getattr(method, promise)]
    if not made and method.extra_hops is None:
        return []
    positions = np.arange(min(SAMPLES, len(state.train), state.train.batch_size))
    with seeded(0, method.backbone.device), _in_general_position(state), torch.no_grad():
        broken = [promise for promise in made if not _holds(promise, state, positions, would_stack)]
        with _promising(method, dict.fromkeys(broken, False)):
            if not _fields_suffice(state, positions):
                broken.append("extra_hops")
    for promise in broken:
        log.warning(
            f"{type(method).__name__} promises `{promise}`, which does not hold. It takes the plain path."
        )
    withdraw(method, broken)
    return broken


def withdraw(method: Method, promises: Iterable[str]) -> None:
    vars(method).update({promise: getattr(Method, promise) for promise in promises})


def _fields_suffice(state: TrainState, positions: np.ndarray) -> bool:
    """Against the whole graph, or where that is too large, against each sample in a batch of its own."""
    method, loader = state.predictor.method, state.train
    if method.extra_hops is None or loader.kind.cut_of(loader.inputs) is None:
        return True

    def outputs(groups: list[np.ndarray]) -> Tensor:
        return torch.cat([method(inputs) for inputs in loader.load(groups)])

    unpromised: dict[str, Any] = {"input_is_affine": False, "keeps_equal_nodes_equal": False}
    is_whole = loader.inputs.is_one_batch
    with _promising(method, (unpromised | {"extra_hops": None}) if is_whole else unpromised):
        plain = outputs([positions] if is_whole else list(positions[:, None]))
    return _agree_unless_it_fails(lambda: outputs([positions]), plain)


def _holds(promise: str, state: TrainState, positions: np.ndarray, would_stack: bool) -> bool:
    method, loader = state.predictor.method, state.train

    def batch_of(chosen: np.ndarray) -> Batch:
        return Batch(next(loader.load([chosen])), loader.labels[chosen])

    def loss_of(chosen: np.ndarray) -> Tensor:
        return method.training_step(batch_of(chosen))

    if promise == "separable":
        if state.predictor.kind.micro_batch_size(method.task) is None:
            return True
        return _agree(torch.stack([*map(loss_of, positions[:, None])]).mean(), loss_of(positions))
    if promise == "stackable":
        return not would_stack or _agree_unless_it_fails(
            lambda: stacked_first_loss(state, positions), loss_of(positions)
        )

    def outputs(**promised: Any) -> Tensor:
        with _promising(method, promised), seeded(0, method.backbone.device), _training(method):
            return method(batch_of(positions).inputs)

    nothing = dict.fromkeys(PROMISES, False) | {"extra_hops": None}
    return _agree_unless_it_fails(lambda: outputs(**nothing | {promise: True}), outputs(**nothing))


def _agree_unless_it_fails(fast: Callable[[], Tensor], plain: Tensor) -> bool:
    try:
        return _agree(fast(), plain)
    except RuntimeError, IndexError, ValueError:  # a fast path hands the hooks tensors of other shapes
        return False


def _agree(fast: Tensor, plain: Tensor) -> bool:
    return fast.shape == plain.shape and bool((fast - plain).abs().max() <= TOLERANCE * plain.abs().max())


@contextmanager
def _in_general_position(state: TrainState) -> Iterator[None]:
    """Most prompts start at zero, where every promise holds."""
    before = state.predictor.snapshot()
    in_backbone = {*map(id, state.predictor.method.backbone.parameters())}
    with torch.no_grad():
        for tensor in state.predictor.trainable().values():
            if id(tensor) not in in_backbone:
                tensor.add_(torch.randn_like(tensor), alpha=0.1)
    try:
        yield
    finally:
        state.predictor.restore(before)


@contextmanager
def _promising(method: Method, promised: dict[str, Any]) -> Iterator[None]:
    before = {promise: vars(method)[promise] for promise in promised if promise in vars(method)}
    vars(method).update(promised)
    try:
        yield
    finally:
        for promise in promised:
            del vars(method)[promise]
        vars(method).update(before)


@contextmanager
def _training(method: Method) -> Iterator[None]:
    """So that the prompt's own dropout shows. It tells equal nodes apart."""
    method.train()
    try:
        yield
    finally:
        method.eval()
