"""ViG's position tables."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]


@cache
def default_position_bias(width: int, side: int, key_pooling: int) -> Tensor:
    """The `relative_pos` that the architecture defines, (1, nodes, keys)."""
    with torch.device("cpu"):
        frequencies = 10000 ** (-torch.arange(width // 4, dtype=torch.float64) / (width // 4))
        offsets = torch.arange(side)[:, None] - torch.arange(side)
        along_axis = (offsets[..., None] * frequencies).cos().sum(-1) * 2 / width
    nodes = side * side
    table = (along_axis[:, None, :, None] + along_axis[None, :, None, :]).reshape(1, 1, nodes, nodes).float()
    # The released code shrinks the table as if it were a picture, and the weights were trained with that.
    return -F.interpolate(table, (nodes, nodes // key_pooling**2), mode="bicubic")[0]


def resize_position_bias(table: Tensor, nodes: Size, keys: Size) -> Tensor:
    """Resamples a (1, nodes, keys) table over both of its square grids, so it keeps its meaning."""
    node_side, key_side = (round(count**0.5) for count in table.shape[1:])
    if nodes == (node_side, node_side) and keys == (key_side, key_side):
        return table
    by_node = resize_grid(table.reshape(1, -1, key_side, key_side), keys).flatten(2)
    return resize_grid(by_node.mT.reshape(1, -1, node_side, node_side), nodes).flatten(2).mT


def resize_grid(grid: Tensor, size: Size) -> Tensor:
    """Resamples (1, C, H, W)."""
    return grid if grid.shape[2:] == size else F.interpolate(grid, size, mode="bilinear", align_corners=False)
