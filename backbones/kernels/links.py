"""Linking virtual nodes to the real nodes of each graph in a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.benchmark.core.sites import LINK_TOLERANCE
from graphprompt_bench.benchmark.core.sparse import runs_natively


def link(nodes: Tensor, virtual: Tensor, ptr: Tensor, count: int) -> Tensor:
    """(N, M): 1 where a node is among the `count` of its graph with the highest cosine to a virtual node."""
    nodes, virtual = nodes.detach(), virtual.detach()
    if runs_natively(nodes):
        from graphprompt_bench.backbones.kernels.links_numba import link_rows

        return torch.from_numpy(
            link_rows(
                nodes.contiguous().numpy(), virtual.contiguous().numpy(), ptr.numpy(), count, LINK_TOLERANCE
            )
        )
    similarity = F.normalize(virtual, dim=1) @ F.normalize(nodes, dim=1).T
    graphs = (torch.arange(len(nodes), device=nodes.device)[:, None] >= ptr[1:]).sum(1)
    # Cosines span less than 4, so one sort ranks the nodes within all graphs at once.
    order = graphs * 4 - similarity.double()
    last = torch.minimum(ptr[:-1] + count, ptr[1:])[graphs] - 1
    return (order <= order.sort().values[:, last] + LINK_TOLERANCE).T.to(nodes.dtype)
