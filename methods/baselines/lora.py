import re
from typing import Any, ClassVar

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.low_rank import LowRankFactors, adapted


@register_method("lora")
class LoRA(Method):
    """LoRA: a trainable low-rank update of each frozen linear map.

    Paper: "LoRA: Low-Rank Adaptation of Large Language Models"
    <https://arxiv.org/abs/2106.09685>

        h = W x + (alpha / r) B A x

    A starts at random and B at zero, so training starts from the frozen model. The paper adapts attention's
    query and value projections. Most graph layers have none, so by default every linear map is adapted.

    Args:
        rank: r.
        lora_alpha: alpha.
        targets: Which maps W stands for.

    Shapes:
        A (r, C_in) and B (C_out, r), for a weight W (C_out, C_in).
    """

    paper = "Hu et al., ICLR 2022"
    separable = keeps_equal_nodes_equal = True
    extra_hops = 0
    search_space: ClassVar = Method.search_space | {"rank": [2, 4, 8, 16]}

    class Options(Method.Options):
        rank: PositiveInt = 8
        """r, the rank of each update."""
        lora_alpha: PositiveFloat = 8
        """Each update is multiplied by this over the rank."""
        targets: str = ""
        """Adapt only the linear maps with this text in their name, such as `qkv` or `qkv|fc1`."""

    options: Options

    def setup(self) -> None:
        layers = self.backbone.linear_maps()
        wanted = self.options.targets.split("|")
        self.adapted = {name: own for name, own in layers.items() if any(text in name for text in wanted)}
        if not self.adapted:
            names = ", ".join(dict.fromkeys(re.sub(r"^.*?\d+\.", "", name) for name in layers)) or "none"
            raise BenchmarkError(f"lora finds no linear map to adapt. The backbone's are: {names}.")
        self.factors: Any = nn.ModuleList(
            LowRankFactors(layer.weight, self.options.rank) for layer in self.adapted.values()
        )

    def represent(self, inputs: Any) -> Tensor:
        scale = self.options.lora_alpha / self.options.rank
        with adapted(self.adapted.values(), self.factors, scale):
            return super().represent(inputs)
