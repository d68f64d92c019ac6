import pytest
import torch
from torch.testing import assert_close

from graphprompt_bench.benchmark import create_backbone
from graphprompt_bench.benchmark.commands.speed.plain_gin import plain_gin
from graphprompt_bench.benchmark.commands.speed.plain_vig import plain_vig
from graphprompt_bench.benchmark.commands.speed.products import counting_flops
from graphprompt_bench.benchmark.core.ops.linear import linear
from support.samples import SMILES, batch_of, build, images, randomise


def assert_same_values_and_gradients(method, fast, plain):
    assert_close(fast, plain)
    prompt = [tensor for name, tensor in method.named_parameters() if not name.startswith("head.")]
    if prompt:
        assert_close(*(torch.autograd.grad(output.square().sum(), prompt) for output in (fast, plain)))


@pytest.mark.parametrize(("backbone", "size"), [("vig_ti", 32), ("vig_ti", 96), ("vig_iso_ti", 96)])
@pytest.mark.parametrize("name", ["linear", "vgp"])
def test_vig_agrees_with_its_plain_form(name, backbone, size):
    vig = create_backbone(backbone, "random", dtype=torch.float64)
    method, batch = randomise(build(name, vig, size=size)).double(), images(size=size).double()
    plain = plain_vig(vig, batch, method if name == "vgp" else None)
    assert_same_values_and_gradients(method, vig.encode(batch, method), plain)


@pytest.mark.parametrize(
    "smiles", [["C"], ["[Na+].[Cl-]", "O"], [*SMILES, "F/C=C/F", "C[C@H](N)O", *SMILES[:5]]]
)
@pytest.mark.parametrize("name", ["linear", "gpf", "vgp"])
def test_gin_agrees_with_its_plain_form(name, smiles, tmp_path):
    gin = create_backbone("gin", dtype=torch.float64)
    method, batch = randomise(build(name, gin)).double(), batch_of(smiles, tmp_path)
    plain = plain_gin(gin, batch, **({} if name == "linear" else {name: method}))
    assert_same_values_and_gradients(method, gin.encode(batch, method), plain)


def test_the_speed_command_reports_all_three_implementations(cli, molecules):
    status, printed, _ = cli("speed --method gpf --backbone gin --dataset assay.csv --seconds 0")
    training = next(line for line in printed.splitlines() if line.startswith("gpf on gin, assay, training"))
    ours, plain, products, speed_up, overhead, *memory = (
        float(word.replace(",", "")) for word in training.split()[5:]
    )
    assert status == 0 and len(memory) == 2
    assert (speed_up, overhead) == pytest.approx((ours / plain, products / ours), abs=0.01)


def test_products_are_counted_whichever_library_would_run_them():
    layer, x = torch.nn.Linear(200, 300).requires_grad_(False), torch.randn(400, 200, requires_grad=True)
    with counting_flops() as counter:
        linear(x, layer).sum().backward()
    assert counter.flops == 2 * (2 * 400 * 200 * 300)


NOTING_METHOD = """
import torch
from graphprompt_bench.benchmark import Method, register_method

@register_method("noting")
class Noting(Method):
    def setup(self):
        self.shift = torch.nn.Parameter(torch.zeros(()))

    def embedded(self, features):
        return features + self.shift

    def before_epoch(self, done, epochs, data):
        self.note("before", done, data)

    def after_epoch(self, done, epochs, data):
        self.note("after", done, data)

    def note(self, hook, done, data):
        with open({path!r}, "a") as notes:
            print(hook, done, len(data.labels), self.backbone.weights.objective, file=notes)
"""


def test_the_timed_work_includes_a_methods_own_on_the_weights_and_shots_asked_for(cli, molecules, tmp_path):
    notes = tmp_path / "notes.txt"
    (tmp_path / "noting.py").write_text(NOTING_METHOD.format(path=str(notes)))
    options = "--dataset assay.csv --weights zinc_edgepred --shots 2 --seconds 0"
    assert cli(f"speed --plugin noting.py --method noting --backbone gin {options}")[0] == 0
    hooks = ["before 0", "after 1", "before 1", "after 2"]
    assert notes.read_text().splitlines()[:4] == [f"{hook} 4 edge_pred" for hook in hooks]
