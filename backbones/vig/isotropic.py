"""Isotropic ViG in its three sizes, and their released weights."""

from typing import ClassVar

from graphprompt_bench.backbones.vig.base import VIG_RELEASES, ViG
from graphprompt_bench.backbones.vig.patch_graph import NEIGHBOURS, PatchGrapher
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import LayerShape
from graphprompt_bench.benchmark.core.weights import Weights


class IsotropicViG(ViG):
    """The isotropic model of "Vision GNN: An Image is Worth Graph of Nodes", https://arxiv.org/abs/2206.00272.

    It has pyramid ViG's blocks on one grid, without pooled keys or a position bias. The number of neighbours
    grows from 9 in the first block to 18 in the last.

    Shapes:
        The input is normalised images, (B, 3, S, S). The nodes are (B, (S / 16)², width), and the output is
        their mean, (B, width).
    """

    stem_halvings = 4

    def new_grapher(self, stage: int, index: int) -> PatchGrapher:
        neighbours = NEIGHBOURS + NEIGHBOURS * index // (self.depths[0] - 1)
        return PatchGrapher(self.width, neighbours, dilation=index // 4 + 1)

    def layer_shape(self, stage: int) -> LayerShape:
        return LayerShape(self.width, has_feed_forward=True, grid=self.side_of(stage))


def _release(filename: str) -> Weights:
    return Weights(Remote(f"{VIG_RELEASES}/vig/{filename}"), "ImageNet-1k", "supervised")


@register_backbone("vig_iso_ti")
class IsotropicViGTiny(IsotropicViG):
    depths = (12,)
    widths = (192,)
    released: ClassVar = {"in1k": _release("vig_ti_74.5.pth")}


@register_backbone("vig_iso_s")
class IsotropicViGSmall(IsotropicViG):
    depths = (16,)
    widths = (320,)
    released: ClassVar = {"in1k": _release("vig_s_80.6.pth")}


@register_backbone("vig_iso_b")
class IsotropicViGBase(IsotropicViG):
    depths = (16,)
    widths = (640,)
    released: ClassVar = {"in1k": _release("vig_b_82.6.pth")}
