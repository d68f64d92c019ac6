"""ViG, with or without VGP, as its equations read: no folding, no kernel, and every neighbour gathered."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphprompt_bench.backbones.vig.blocks import Downsample
from graphprompt_bench.backbones.vig.positions import resize_grid, resize_position_bias
from graphprompt_bench.benchmark.core.sites import LINK_TOLERANCE


def plain_vig(vig: Any, images: Tensor, vgp: Any = None) -> Tensor:
    """Pooled features, from the modules' weights but none of their code."""
    stem = list(vig.stem.convs)
    x = images
    for start in range(0, len(stem) - 2, 3):
        x = F.gelu(_conv(stem[start:], x))
    x = _conv(stem[-2:], x)
    x = x + resize_grid(vig.pos_embed, (x.shape[2], x.shape[3]))
    for module in vig.backbone:
        if isinstance(module, Downsample):
            x = _conv(module.conv, x)
        else:
            x = x + _grapher(module[0], x, vgp, module.index)
            x = x + _conv(module[1].fc2, F.gelu(_conv(module[1].fc1, x)))
    return x.mean((2, 3))


def gathered_max_relative(
    nodes: Tensor, keys: Tensor, distances: Tensor, links: Tensor, count: int, dilation: int
) -> tuple[Tensor, Tensor]:
    """The definition of `kernels.neighbours.max_relative`."""
    neighbours = distances.argsort(dim=2, stable=True)[..., : count * dilation : dilation]
    messages = (_gather(keys, neighbours) - nodes[:, :, None]).max(2).values
    if links.shape[2]:
        linked = keys[:, None, -links.shape[2] :].where(links[..., None], -torch.inf).max(2).values - nodes
        messages = linked.where(linked > messages, messages)
    return torch.stack([nodes, messages], dim=3).flatten(2), neighbours


def node_prompt(vgp: Any, index: int, x: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 8 and 10: the prompted features, and the semantic ones."""
    prompts, alpha = vgp.prompts[index], vgp.options.alpha
    semantic = F.gelu(F.linear(x, prompts.semantic.weight, prompts.semantic.bias))
    return (1 - alpha) * x + alpha * semantic @ prompts.node, semantic


def _grapher(grapher: Any, x: Tensor, vgp: Any, index: int) -> Tensor:
    size = (x.shape[2], x.shape[3])
    pooling = min(grapher.key_pooling, *size)

    def pooled(rows: Tensor) -> Tensor:
        return F.avg_pool2d(rows.mT.unflatten(2, size), pooling).flatten(2).mT if pooling > 1 else rows

    nodes = _conv(grapher.fc1, x).flatten(2).mT.contiguous()
    virtual = nodes.new_zeros(0, nodes.shape[2])
    if vgp is not None:
        nodes, semantic = node_prompt(vgp, index, nodes)
        virtual, virtual_semantic = node_prompt(
            vgp, index, vgp.prompts[index].seeds @ vgp.prompts[index].graph
        )
    keys = pooled(nodes)
    with torch.no_grad():
        directions = F.normalize(nodes, dim=2)
        distances = 2 - 2 * directions @ F.normalize(keys, dim=2).mT
        if grapher.relative_pos is not None:
            key_size = size[0] // pooling, size[1] // pooling
            distances += resize_position_bias(grapher.relative_pos, size, key_size)
        similarity = directions @ F.normalize(virtual, dim=1).T
        last = similarity.topk(min(vgp.options.links if vgp else 1, nodes.shape[1]), dim=1).values[:, -1:]
        links = similarity >= last - LINK_TOLERANCE
    count = min(grapher.neighbours, keys.shape[1])
    dilation = min(grapher.dilation, keys.shape[1] // count)
    keys = torch.cat([keys, virtual.expand(len(keys), -1, -1)], dim=1)
    messages, neighbours = gathered_max_relative(nodes, keys, distances, links, count, dilation)
    output = _conv(grapher.fc2, F.gelu(_conv(grapher.graph_conv.gconv.nn, messages.mT.unflatten(2, size))))
    if vgp is None:
        return output
    total = _gather(pooled(semantic), neighbours).sum(2) + links.to(x.dtype) @ virtual_semantic
    edge_prompt = total / (count + links.sum(2, keepdim=True)) @ vgp.prompts[index].edge
    return (1 - vgp.options.beta) * output + vgp.options.beta * edge_prompt.mT.unflatten(2, size)


def _conv(layers: Any, x: Tensor) -> Tensor:
    conv, norm, *_ = layers
    return F.batch_norm(conv(x), norm.running_mean, norm.running_var, norm.weight, norm.bias)


def _gather(rows: Tensor, neighbours: Tensor) -> Tensor:
    offsets = torch.arange(len(rows), device=rows.device)[:, None, None] * rows.shape[1]
    return rows.flatten(0, 1).index_select(0, (neighbours + offsets).flatten()).view(*neighbours.shape, -1)
