"""MobileViG in its four sizes, and their released weights."""

from collections.abc import Iterable
from typing import Any, ClassVar

from torch import Tensor, nn

from graphprompt_bench.backbones.vig.axial_graph import AxialGraph
from graphprompt_bench.backbones.vig.blocks import Block, ConvNorm, Downsample, Grapher
from graphprompt_bench.backbones.vig.hybrid import ConvBlock, HybridViG, drop_probabilities, release
from graphprompt_bench.backbones.vig.positions import Size
from graphprompt_bench.benchmark.core.registry import register_backbone
from graphprompt_bench.benchmark.core.sites import LayerShape, VirtualNodes

REPOSITORY = "SLDGroup/MobileViG"
STEP = 2


class MobileConvBlock(ConvBlock):
    branch_name = "mlp"
    layer_names = ("fc1", "norm1", "mid", "mid_norm", "fc2", "norm2")
    scale_shape = (1, 1)


class MobileGrapher(Grapher):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = ConvNorm(width, width)
        self.graph_conv = nn.ModuleDict({"nn": ConvNorm(2 * width, 2 * width)})
        self.fc2 = ConvNorm(2 * width, width)

    def new_graph(self, index: int, memo: dict[str, Any], size: Size) -> AxialGraph:
        return AxialGraph(index, memo, size, STEP)

    def convolve(self, nodes: Tensor, virtual: VirtualNodes | None, graph: AxialGraph) -> Tensor:
        # A message is the node minus its neighbour, which is the opposite of ViG's.
        return self.graph_conv["nn"](graph.aggregate(nodes, virtual, sign=-1), "gelu")


class MobileViG(HybridViG):
    """From "MobileViG: Graph-Based Sparse Attention for Mobile Vision Applications" (Munir et al., 2023).

    Three stages of convolutional blocks lead to one of graph blocks. Each of those applies
    x = x + W_out GELU(W [h_i, max_j (h_i - h_j)]) with h = W_in x, and then a feed-forward branch. The graph
    is fixed: j runs over every second patch of i's row and column. Up to 64 px, it has no edges.

    Shapes:
        The input is normalised images, (B, 3, S, S). The nodes are (B, (S / 32)², widths[3]), and the output
        is their mean, (B, widths[3]).
    """

    depths: ClassVar[tuple[int, ...]]

    def build_stages(self) -> None:
        probabilities = drop_probabilities(sum(self.depths))
        self.local_backbone = nn.ModuleList()
        for stage, width in enumerate(self.widths[:-1]):
            for _ in range(self.depths[stage]):
                self.local_backbone.append(MobileConvBlock(width, next(probabilities)))
            self.local_backbone.append(Downsample(width, self.widths[stage + 1]))
        self.backbone = nn.ModuleList()
        for index in range(self.depths[-1]):
            self.backbone.append(Block(index, self.width, MobileGrapher(self.width), next(probabilities)))

    def blocks(self) -> Iterable[Any]:
        return [*self.local_backbone, *self.backbone]

    @property
    def layers(self) -> list[LayerShape]:
        return [LayerShape(self.width, has_feed_forward=True)] * self.depths[-1]


@register_backbone("mobilevig_ti")
class MobileViGTiny(MobileViG):
    depths = (2, 2, 6, 2)
    widths = (42, 84, 168, 256)
    classifier_width = 512


@register_backbone("mobilevig_s")
class MobileViGSmall(MobileViG):
    depths = (3, 3, 9, 3)
    widths = (42, 84, 176, 256)
    classifier_width = 512
    released: ClassVar = {"in1k": release(REPOSITORY, "MobileViG_S_78_2.pth.tar")}


@register_backbone("mobilevig_m")
class MobileViGMedium(MobileViG):
    depths = (3, 3, 9, 3)
    widths = (42, 84, 224, 400)
    released: ClassVar = {"in1k": release(REPOSITORY, "MobileViG_M_80_7.pth.tar")}


@register_backbone("mobilevig_b")
class MobileViGBase(MobileViG):
    depths = (5, 5, 15, 5)
    widths = (42, 84, 240, 464)
    released: ClassVar = {"in1k": release(REPOSITORY, "MobileViG_B_82_6.pth.tar")}
