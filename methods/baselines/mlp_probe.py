from torch import nn

from graphprompt_bench.benchmark.core.heads import mlp_head
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import register_method


@register_method("mlp_probe")
class MLPProbe(Method):
    """Released VGP's two-layer head with no prompt, to show how much the head alone gives."""

    stackable = True

    def build_head(self) -> nn.Module:
        return mlp_head(
            self.backbone.modality, self.backbone.width, self.task.outputs, max(2, self.head_depth)
        )
