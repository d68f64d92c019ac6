"""ViG's inner loop: choosing each node's neighbours, and taking the maximum over them."""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.errors import first_line
from graphprompt_bench.benchmark.core.ops.backend import is_transformed, runs_natively


def max_relative(
    nodes: Tensor, keys: Tensor, distances: Tensor, links: Tensor, count: int, dilation: int
) -> tuple[Tensor, Tensor]:
    """Each node's channels interleaved with those of max_j(key_j - node), (B, N, 2C), and its neighbours.

    The neighbours, (B, N, count), are the keys of rank 0, d, 2d, ... in `distances`, (B, N, M). j runs over
    them and over those of the last V keys that `links`, (B, N, V), marks. All ties go to the first.
    """
    keys = keys.to(nodes.dtype)
    if runs_natively(nodes):
        precision = torch.promote_types(nodes.dtype, torch.float32)  # numba has no 16-bit floats
        arguments = nodes.to(precision), keys.to(precision), distances, links, count, dilation
        return _MaxRelative.apply(*arguments, import_module(f"{__package__}.neighbours_numba"))
    # The Triton kernel compares in float32, and sums its gradients in no fixed order.
    suits_triton = nodes.is_cuda and nodes.dtype != torch.float64 and not is_transformed()
    if suits_triton and not torch.are_deterministic_algorithms_enabled():
        return _checked_triton(nodes, keys, distances, links, count, dilation)
    return portable_max_relative(nodes, keys, distances, links, count, dilation)


def portable_max_relative(
    nodes: Tensor, keys: Tensor, distances: Tensor, links: Tensor, count: int, dilation: int
) -> tuple[Tensor, Tensor]:
    """The same in torch operations, for any device."""
    neighbours = distances.argsort(dim=2, stable=True)[..., : count * dilation : dilation]
    with torch.no_grad():  # only the winners are needed for the backward pass
        samples = torch.arange(len(keys), device=keys.device)[:, None, None]
        best, places = keys[samples, neighbours].max(2)
        winners = neighbours.gather(2, places)
        if links.shape[2]:
            let_links_compete(best, winners, keys, links)
    messages = keys.gather(1, winners) - nodes
    return torch.stack([nodes, messages], dim=3).flatten(2), neighbours


def let_links_compete(best: Tensor, winners: Tensor, keys: Tensor, links: Tensor) -> None:
    """Updates `winners` wherever a linked key beats `best`. It needs one row for each link."""
    samples, receivers, linked = links.nonzero(as_tuple=True)
    senders = linked + (keys.shape[1] - links.shape[2])
    values = keys[samples, senders]
    # Each receiver's links are adjacent. They meet in the row of the first of them.
    receiver_numbers = samples * links.shape[1] + receivers
    first_link = torch.searchsorted(receiver_numbers, receiver_numbers)
    places = first_link[:, None].expand_as(values)
    highest = values.scatter_reduce(0, places, values, "amax")[first_link]
    contenders = torch.where(values == highest, senders[:, None], keys.shape[1]).int()
    strongest = contenders.scatter_reduce(0, places, contenders, "amin")[first_link]
    wins = highest > best[samples, receivers]
    winners[samples, receivers] = torch.where(wins, strongest, winners[samples, receivers])


class CheckedTriton:
    """The Triton kernel, if it gives the portable function's values and gradients on the first batch.

    Triton compiles a kernel for each layer's dimensions, so each is checked. After any failure, the portable
    function is used for the rest of the process.
    """

    def __init__(self) -> None:
        self._checked: set[tuple[Any, ...]] = set()
        self._has_failed = False

    def __call__(
        self, nodes: Tensor, keys: Tensor, distances: Tensor, links: Tensor, count: int, dilation: int
    ) -> tuple[Tensor, Tensor]:
        arguments = nodes, keys, distances, links, count, dilation
        variant = nodes.device, nodes.dtype, nodes.shape[1:], keys.shape[1], links.shape[2], count, dilation
        if not self._has_failed and variant not in self._checked:
            try:
                _compare_with_portable(*arguments)
                self._checked.add(variant)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # a missing package or compiler, an unsupported GPU, or a wrong value
                self._has_failed = True
                log.warning(f"ViG's Triton kernel failed its check, and is not used: {first_line(error)}")
        return portable_max_relative(*arguments) if self._has_failed else triton_max_relative(*arguments)


_checked_triton = CheckedTriton()


def triton_max_relative(*arguments: Any) -> tuple[Tensor, Tensor]:
    return _MaxRelative.apply(*arguments, import_module(f"{__package__}.neighbours_triton"))


def _compare_with_portable(
    nodes: Tensor, keys: Tensor, distances: Tensor, links: Tensor, count: int, dilation: int
) -> None:
    results = []
    for function in (triton_max_relative, portable_max_relative):
        with torch.inference_mode(False), torch.enable_grad():
            # Two samples show any fault of indexing, and keep the portable form's memory small.
            copies = [tensor[:2].detach().clone() for tensor in (nodes, keys, distances, links)]
            leaves = [tensor.requires_grad_() for tensor in copies[:2]]
            arguments: list[Any] = [*copies, count, dilation]
            output, neighbours = function(*arguments)
            # Small whole numbers add up exactly in any order, and draw nothing from the random stream.
            signs = torch.arange(output.numel(), device=output.device).view_as(output) % 3 - 1
            results.append((output, neighbours, torch.autograd.grad(output, leaves, signs.to(output.dtype))))
    torch.testing.assert_close(*results, equal_nan=True)


class _MaxRelative(torch.autograd.Function):
    """Saves only the winning key of each channel for the backward pass."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        *tensors, count, dilation, kernels = arguments
        nodes, keys, distances, links = (tensor.detach().contiguous() for tensor in tensors)
        output = nodes.new_empty(*nodes.shape[:2], 2 * nodes.shape[2])
        neighbours = nodes.new_empty(*nodes.shape[:2], count, dtype=torch.int64)
        winners = torch.empty_like(nodes, dtype=torch.int16 if keys.shape[1] < 2**15 else torch.int32)
        kernels.forward(nodes, keys, distances, links, dilation, output, neighbours, winners)
        ctx.kernels = kernels
        ctx.key_shape = keys.shape
        ctx.save_for_backward(winners, neighbours, links)
        ctx.mark_non_differentiable(neighbours)
        return output, neighbours

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        kernels: ModuleType = ctx.kernels
        winners, neighbours, links = ctx.saved_tensors
        to_nodes = gradient.new_empty(winners.shape)
        to_keys = gradient.new_zeros(ctx.key_shape, dtype=torch.promote_types(gradient.dtype, torch.float32))
        kernels.backward(gradient.contiguous(), winners, neighbours, links, to_nodes, to_keys)
        return to_nodes, to_keys, None, None, None, None, None
