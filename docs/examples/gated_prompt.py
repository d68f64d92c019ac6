import torch
from torch import nn

from graphprompt_bench.benchmark import Method, register_method


@register_method("gated")
class GatedPrompt(Method):
    """Each node takes as much of its layer's learned vector as a gate allows."""

    class Options(Method.Options):
        strength: float = 1.0
        """What the vector is multiplied by."""

    def setup(self):
        widths = [layer.width for layer in self.backbone.layers]
        self.vectors = nn.ParameterList(torch.zeros(width) for width in widths)
        self.gates = nn.ModuleList(nn.Linear(width, 1) for width in widths)

    def nodes(self, features, layer):
        gate = self.gates[layer.index](features).sigmoid()
        return features + self.options.strength * gate * self.vectors[layer.index]
