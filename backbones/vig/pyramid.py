"""Pyramid ViG in its four sizes, and their released weights."""

from typing import ClassVar

from graphprompt_bench.backbones.vig.base import VIG_RELEASES, ViG
from graphprompt_bench.backbones.vig.patch_graph import NEIGHBOURS, PatchGrapher
from graphprompt_bench.backbones.vig.positions import default_position_bias
from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import LayerShape
from graphprompt_bench.benchmark.core.weights import Weights

KEY_POOLING = (4, 2, 1, 1)
LARGEST_DILATION = 5


class PyramidViG(ViG):
    """From "Vision GNN: An Image is Worth Graph of Nodes", https://arxiv.org/abs/2206.00272.

    Patches are nodes. Each block links every node to its nearest neighbours in feature space, and applies
    x = x + W_out GELU(W [h_i, max_j (h_j - h_i)]) with h = W_in x, and then x = x + W_2 GELU(W_1 x). A batch
    norm follows every W. Between the four stages, a strided convolution halves the grid's side.

    Shapes:
        The input is normalised images, (B, 3, S, S). The nodes of stage s = 0 to 3 are (B, N, widths[s]),
        with N = (S / 2^(s + 2))². The output is the last stage's mean, (B, widths[3]).
    """

    stem_halvings = 2

    def new_grapher(self, stage: int, index: int) -> PatchGrapher:
        width = self.widths[stage]
        dilation = min(index // 4 + 1, LARGEST_DILATION)
        position_bias = default_position_bias(width, self.side_of(stage), KEY_POOLING[stage]).clone()
        return PatchGrapher(width, NEIGHBOURS, dilation, KEY_POOLING[stage], position_bias)

    def layer_shape(self, stage: int) -> LayerShape:
        side = self.side_of(stage)
        return LayerShape(self.widths[stage], True, side, min(KEY_POOLING[stage], side))


def _release(filename: str, data: str = "ImageNet-1k", crop_fraction: float = 0.9) -> Weights:
    source = Remote(f"{VIG_RELEASES}/pyramid-vig/{filename}")
    return Weights(source, data, "supervised", crop_fraction=crop_fraction)


@register_backbone("vig_ti")
class ViGTiny(PyramidViG):
    depths = (2, 2, 6, 2)
    widths = (48, 96, 240, 384)
    released: ClassVar = {"in1k": _release("pvig_ti_78.5.pth.tar")}


@register_backbone("vig_s")
class ViGSmall(PyramidViG):
    depths = (2, 2, 6, 2)
    widths = (80, 160, 400, 640)
    released: ClassVar = {"in1k": _release("pvig_s_82.1.pth.tar")}


@register_backbone("vig_m")
class ViGMedium(PyramidViG):
    depths = (2, 2, 16, 2)
    widths = (96, 192, 384, 768)
    released: ClassVar = {
        "in21k": _release("pvig_m_im21k_90e.pth", "ImageNet-21k"),
        "in1k": _release("pvig_m_83.1.pth.tar"),
    }


@register_backbone("vig_b")
class ViGBase(PyramidViG):
    depths = (2, 2, 18, 2)
    widths = (128, 256, 512, 1024)
    released: ClassVar = {"in1k": _release("pvig_b_83.66.pth.tar", crop_fraction=0.95)}
