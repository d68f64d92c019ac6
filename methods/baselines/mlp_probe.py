from typing import ClassVar

from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import register_method


@register_method("mlp_probe")
class MLPProbe(Method):
    """Released VGP's two-layer head with no prompt, to show how much the head alone gives."""

    stackable = True
    least_head_depth = 2
    search_space: ClassVar = {}
