"""Which edits to a transform change its digest."""

from pathlib import Path

import pytest

from graphprompt_bench.benchmark.core.plugin_identity import function_digest, source_digest
from graphprompt_bench.benchmark.core.plugins import load_plugins
from graphprompt_bench.benchmark.core.registry import TRANSFORMS

DEFINITIONS = '''
from dataclasses import dataclass
from functools import partial
import torch
from torch_geometric.transforms import AddRandomWalkPE, BaseTransform, Compose
from graphprompt_bench.benchmark import register_transform

def scale(data, factor=1):
    """Prose."""
    return data.update({"x": data.x * factor})

class Shift(BaseTransform):
    def __init__(self, amounts):
        self.amounts = amounts
        self.itself = self

    def forward(self, data):
        """Prose."""
        return data.update({"x": data.x + self.amounts[0]})

@dataclass(slots=True)
class Slotted:
    power: int

    def __call__(self, data):
        return data.update({"x": data.x ** self.power})
'''
EDITS = [
    ("partial(scale, factor=2)", "factor=2", "factor=3"),
    ("partial(scale, factor=2)", "x * factor", "x / factor"),
    ("Shift([2])", "x + self", "x - self"),
    ("Shift([2])", "[2]", "[3]"),
    ("Shift(torch.tensor([2.0]))", "[2.0]", "[2.5]"),
    ("Shift([2]).forward", "[2]", "[3]"),
    ("Slotted(2)", "Slotted(2)", "Slotted(3)"),
    ("Compose([AddRandomWalkPE(4), scale])", "PE(4)", "PE(5)"),
    ("Compose([AddRandomWalkPE(4), scale])", "x * factor", "x / factor"),
]


def digest(transform, old="", new=""):
    """The definitions are in a file of their own, which an edit to the arguments leaves as it is."""
    Path("definitions.py").write_text(DEFINITIONS.replace(old, new) + 'register_transform("scale")(scale)')
    load_plugins(["definitions.py"])
    return function_digest(eval(transform.replace(old, new), TRANSFORMS["scale"].__globals__))


@pytest.mark.parametrize(("transform", "old", "new"), EDITS)
def test_an_edit_to_the_code_or_the_arguments_is_seen(transform, old, new):
    assert digest(transform) != digest(transform, old, new)


@pytest.mark.parametrize("transform", sorted({transform for transform, _, _ in EDITS}))
def test_loading_it_again_with_other_prose_changes_nothing(transform):
    assert digest(transform) == digest(transform, "Prose.", "Other words.")


def test_a_function_and_a_class_keep_the_digests_that_saved_runs_hold():
    assert digest("scale")[:16] == "f6373479442d4e51"
    assert source_digest(TRANSFORMS["scale"].__globals__["Slotted"]) == "f6373479442d4e51"
