from typing import ClassVar

from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.registry import register_method


@register_method("linear")
class LinearProbe(Method):
    """A linear head on frozen features."""

    stackable = True
    search_space: ClassVar = {}
