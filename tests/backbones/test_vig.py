from argparse import Namespace

import numpy as np
import pytest
import torch

from graphprompt_bench.benchmark import BenchmarkError, Task, create_backbone
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.training.predictor import configured
from support.oracles import assert_matches, known_outputs, load, oracle_images, oracle_state
from support.samples import build, images, randomise


@pytest.mark.parametrize("name", ["vig_ti", "vig_m", "vig_iso_ti", "mobilevig_ti", "greedyvig_s"])
def test_matches_the_authors_outputs_and_gradients(name, tmp_path):
    vig = load(name, oracle_state(name), tmp_path)
    assert_matches(known_outputs(name), vig, lambda images: vig.pretrained_logits(vig.features(images)))


def test_float32_differs_only_by_a_few_flipped_neighbours(tmp_path):
    features = load("vig_ti", oracle_state("vig_ti"), tmp_path, torch.float32).features(
        oracle_images().float()
    )
    assert np.abs(features.numpy() - known_outputs("vig_ti")["backbone.14"]).mean() < 0.007


def test_released_vgp_matches_the_authors(tmp_path):
    state = oracle_state("vgp_released_vig_m")
    vig = load("vig_m", {k: v for k, v in state.items() if "prompt" not in k and "head" not in k}, tmp_path)
    method = METHODS["vgp_released"](vig, Task("multiclass", tuple("0123456789"))).double().eval()
    theirs = {
        "seeds": "0.node_prompts",
        "graph": "0.graph_prompt",
        "node": "0.node_prompt",
        "edge": "0.edge_prompt",
        "semantic.weight": "0.node_prompter.project_down.weight",
        "semantic.bias": "0.node_prompter.project_down.bias",
        "feed_forward": "1.node_prompt",
        "feed_forward_semantic.weight": "1.node_prompter.project_down.weight",
        "feed_forward_semantic.bias": "1.node_prompter.project_down.bias",
    }
    blocks = [index for index in range(25) if index not in (2, 5, 22)]
    for prompts, block in zip(method.prompts, blocks, strict=True):
        prompts.load_state_dict({k: state[f"backbone.{block}.{v}"].squeeze() for k, v in theirs.items()})
    method.head.load_state_dict(
        {k: state[f"downstream_head.{k.replace('3.', '4.')}"].squeeze() for k in method.head.state_dict()}
    )
    assert_matches(known_outputs("vgp_released_vig_m"), vig, method)


def test_a_wrapped_checkpoint_without_position_tables_gets_the_architectures(tmp_path):
    state = {f"module.{k}": v for k, v in oracle_state("vig_ti").items() if "relative_pos" not in k}
    loaded = load("vig_ti", {"state_dict": state, "epoch": 90}, tmp_path).state_dict()
    known = known_outputs("vig_ti")
    keys = [key.removeprefix("default:") for key in known if key.startswith("default:")]
    assert keys
    for key in keys:
        rows, columns = (max(1, size // 7) for size in loaded[key].shape[1:])
        np.testing.assert_allclose(loaded[key][0, ::rows, ::columns], known[f"default:{key}"], atol=1e-6)


def test_a_missing_tensor_or_another_size_is_refused(tmp_path):
    state = oracle_state("vig_ti")
    with pytest.raises(BenchmarkError, match="does not fit vig_s"):
        load("vig_s", state, tmp_path)
    del state["backbone.3.0.fc1.0.bias"]
    with pytest.raises(BenchmarkError, match=r"1 missing, such as backbone\.3\.0\.fc1\.0\.bias"):
        load("vig_ti", state, tmp_path)


PUBLISHED_COUNTS = {
    **{"vig_ti": 10_714_376, "vig_s": 27_251_912, "vig_b": 92_980_328},
    **{"vig_iso_ti": 7_184_744, "vig_iso_s": 22_747_752, "vig_iso_b": 86_841_832},
    **{"mobilevig_ti": 5_271_074, "mobilevig_s": 7_276_538, "mobilevig_m": 14_075_786},
    **{"mobilevig_b": 26_868_506, "greedyvig_s": 11_983_376, "greedyvig_m": 21_928_112},
    **{"greedyvig_b": 30_905_296, "vihgnn_ti": 10_555_988, "vihgnn_iso_ti": 7_081_076},
}
FAMILIES = ["vig_ti", "vig_iso_ti", "mobilevig_ti", "greedyvig_s", "vihgnn_ti"]


@pytest.mark.parametrize(("name", "count"), PUBLISHED_COUNTS.items())
def test_parameter_counts(name, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in BACKBONES[name]().parameters()) == count


@pytest.mark.parametrize("name", FAMILIES)
def test_at_any_size_an_images_features_are_those_that_it_has_alone(name):
    vig = create_backbone(name, "random", dtype=torch.float64)
    for size in [(16, 16), (32, 32), (50, 50), (96, 160), (256, 256)]:
        images = torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
        together = vig.features(images)
        assert together.shape == (2, vig.width)
        torch.testing.assert_close(together[1:], vig.features(images[1:]))


@pytest.mark.parametrize("name", FAMILIES[1:])
@pytest.mark.parametrize("method", ["vgp", "e2vpt", "lora"])
def test_a_prompts_gradient_agrees_with_finite_differences(name, method):
    vig = create_backbone(name, "random", dtype=torch.float64)
    model = randomise(build(method, vig, size=96)).double()
    batch = images(1, size=96).double()
    prompt = [tensor for key, tensor in model.named_parameters() if not key.startswith("head.")]
    before = model(batch).sum()
    gradients = torch.autograd.grad(before, prompt)
    assert all(gradient.any() for gradient in gradients)
    step = 1e-8 / torch.nn.utils.get_total_norm(gradients)
    with torch.no_grad():
        for tensor, gradient in zip(prompt, gradients, strict=True):
            tensor += step * gradient
        slope = (model(batch).sum() - before) / 1e-8
    torch.testing.assert_close(slope, torch.nn.utils.get_total_norm(gradients), rtol=1e-4, atol=0)


def test_a_training_scripts_checkpoint_gives_its_trained_weights_and_imagenets_preprocessing(tmp_path):
    state = oracle_state("mobilevig_ti")
    average = {key: torch.zeros_like(tensor) for key, tensor in state.items()}
    checkpoint = {"state_dict_ema": average, "state_dict": state, "args": Namespace(lr=0.1)}
    vig = load("mobilevig_ti", checkpoint, tmp_path)
    torch.testing.assert_close(vig.state_dict(), state)
    assert vig.weights.mean == (0.485, 0.456, 0.406)
    assert round(224 / vig.weights.crop_fraction) == 248


def test_a_hybrid_loads_without_its_second_head_and_then_has_no_classifier(tmp_path):
    state = {key: tensor for key, tensor in oracle_state("mobilevig_ti").items() if "dist_head" not in key}
    assert load("mobilevig_ti", state, tmp_path).pretrained_classes == 0


def test_a_tag_names_its_released_file(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHPROMPT_CACHE", str(tmp_path))
    folder = tmp_path / "weights" / "greedyvig_s" / "in1k"
    folder.mkdir(parents=True)
    torch.save({"state_dict": oracle_state("greedyvig_s")}, folder / "S_GreedyViG_81_1.pth")
    weights = create_backbone("greedyvig_s").weights
    assert (weights.name, weights.std) == ("in1k", (0.229, 0.224, 0.225))


def test_positions_cannot_be_trained_where_there_are_none():
    with pytest.raises(BenchmarkError, match="no position embedding"):
        configured(create_backbone("mobilevig_ti", "random"), {"train_positions": True})
