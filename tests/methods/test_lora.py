from copy import deepcopy

import pytest
import timm
import torch
from torch import nn
from torch.testing import assert_close

from graphprompt_bench.backbones.wrapped.pyg.backbone import WrappedGNN
from graphprompt_bench.backbones.wrapped.timm_backbone import TimmBackbone
from graphprompt_bench.benchmark import Backbone, BenchmarkError, GraphBatch, create_backbone
from support.pyg_models import FEATURES, MODELS, batch
from support.samples import SMILES, batch_of, build, count_prompt, images, randomise


class CallsItsLayers(Backbone):
    """A plug-in that has never heard of `ops.linear`."""

    modalities, sites, layers, width = ("graph",), (), (), 5

    def __init__(self):
        super().__init__("graph")
        self.project = nn.Linear(FEATURES, 5)

    def encode(self, inputs, prompt):
        return self.read_out(self.project(inputs.x).tanh(), inputs)


def backbone_and_inputs(name, folder):
    kind, _, model = name.partition(" ")
    graphs = GraphBatch.of(batch())
    if kind == "molecule":
        return create_backbone(model, "random"), batch_of(SMILES[:4], folder)
    if kind == "plain":
        return create_backbone(model, "random", feature_width=FEATURES), graphs
    if kind == "image":
        return create_backbone(model, "random"), images(size=64)
    if kind == "timm":
        return TimmBackbone(timm.create_model(model)).requires_grad_(False).eval(), images(size=160)
    return (WrappedGNN(MODELS[model](), graphs) if model else CallsItsLayers().requires_grad_(False)), graphs


@pytest.mark.parametrize(
    "name",
    [
        *(f"molecule {name}" for name in ("gin", "gcn", "graphsage", "gat")),
        *(f"plain {name}" for name in ("gin", "gcn", "graphsage", "gat", "graph_transformer")),
        *(f"{kind} {name}" for kind in ("molecule", "plain") for name in ("fagcn", "graphormer", "sat")),
        *("image vig_ti", "image vit_ti", "timm test_vit", "timm test_resnet"),
        *(f"wrapped {name}" for name in MODELS),
        "plug-in",
    ],
)
def test_it_equals_adding_the_scaled_product_to_each_weight(name, tmp_path):
    """A non-linear adapter, an update after a folded norm, or a scale of alpha alone would differ."""
    torch.manual_seed(0)
    backbone, inputs = backbone_and_inputs(name, tmp_path)
    for module in backbone.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.running_var.uniform_(0.5, 2)
            module.weight.uniform_(0.5, 1)
    size = inputs.shape[-1] if isinstance(inputs, torch.Tensor) else 0
    lora = randomise(build("lora", backbone.double(), size=size, rank=2, lora_alpha=3).double(), 0.03)
    if isinstance(inputs, torch.Tensor):
        inputs = inputs.double()
    elif inputs.x.is_floating_point():
        inputs = inputs._replace(x=inputs.x.double(), edge_attr=inputs.edge_attr.double())
    merged = deepcopy(backbone)
    for layer, factors in zip(merged.linear_maps().values(), lora.factors, strict=True):
        layer.weight += 1.5 * (factors.up @ factors.down).detach().view_as(layer.weight)

    features = lora.represent(inputs)
    assert_close(features, merged.features(inputs))
    gradients = torch.autograd.grad(features.sin().sum(), list(lora.factors.parameters()))
    assert all(gradient.any() for gradient in gradients)


def test_it_starts_as_the_frozen_model_and_can_leave_it(gin, tmp_path):
    lora, molecules = build("lora", gin), batch_of(SMILES[:4], tmp_path)
    assert_close(lora.represent(molecules), gin.features(molecules))
    lora(molecules).sum().backward()
    assert all(factors.up.grad.any() for factors in lora.factors)


def test_targets_choose_the_linear_maps(vit):
    assert count_prompt(build("lora", vit, targets="qkv", rank=4)) == 12 * 4 * (192 + 3 * 192)


def test_targets_that_match_nothing_are_answered_with_the_names(vit):
    with pytest.raises(BenchmarkError, match=r"attn\.qkv, attn\.proj, mlp\.fc1, mlp\.fc2\.$"):
        build("lora", vit, targets="query")
