import json

import numpy as np
import pytest
import torch
from PIL import Image

from graphprompt_bench.backbones.vig import patch_graph
from graphprompt_bench.benchmark.commands.analyze import command
from graphprompt_bench.benchmark.commands.analyze.command import analyze
from graphprompt_bench.benchmark.commands.analyze.components import fit_components
from graphprompt_bench.benchmark.commands.analyze.figures import draw_patches
from graphprompt_bench.benchmark.commands.analyze.neighbourhood import Neighbourhood, typical_patch
from graphprompt_bench.benchmark.commands.analyze.probe import read_patches
from graphprompt_bench.benchmark.core.backbone_loading import create_backbone
from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError

SMALL = {"backbone": "vig_ti", "weights": "random", "image_size": 64, "device": "cpu"}


def noise(seed=0):
    return np.random.default_rng(seed).integers(0, 256, (64, 64, 3), np.uint8)


def test_rank_is_the_planted_one_however_many_images():
    rng = np.random.default_rng(0)
    spreads = np.array([1, 0.8, 0.6, 0.4, 0.35] + [0.1] * 27)
    rotation = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    images = list(rng.normal(size=(40, 49, 32)) * spreads @ rotation + 3)
    components = fit_components(images)
    assert components.eigenvalues[:5] == pytest.approx(spreads[:5] ** 2, rel=0.15)
    assert (components.rank(0.25), components.rank(0.5), fit_components(images[:8]).rank(0.25)) == (5, 3, 5)


@pytest.mark.parametrize("sign", [1, -1])
def test_foreground_is_the_object_even_when_it_fills_most_of_the_image(sign):
    inside = np.pad(np.ones((8, 8), bool), 1).ravel()
    features = np.random.default_rng(0).normal(0, 0.05, (100, 8)) + sign * inside[:, None]
    (foreground,) = fit_components([features]).foreground
    assert (foreground == inside).all()
    assert inside[typical_patch(features, foreground)]


def test_vig_neighbours_are_those_the_block_used(tmp_path, monkeypatch):
    used, max_relative = [], patch_graph.max_relative

    def spy(*arguments):
        messages, neighbours = max_relative(*arguments)
        used.append(neighbours)
        return messages, neighbours

    monkeypatch.setattr(patch_graph, "max_relative", spy)
    Image.fromarray(noise()).save(tmp_path / "one.png")
    result = analyze(tmp_path / "one.png", out=tmp_path, layer=2, patch=(1, 6), **SMALL)
    numbers = json.loads(result.paths[2].read_text())
    assert (numbers["grid"], numbers["key_pooling"], numbers["rank"]) == (8, 2, result.rank)
    assert numbers["drawn"][0]["neighbours"] == [list(divmod(key, 4)) for key in used[2][0, 14].tolist()]


def test_vit_marks_a_patchs_copy_where_it_lies_and_claims_no_graph():
    pixels = noise()
    pixels[48:, 16:32] = pixels[:16, 32:48]
    patches = read_patches(create_backbone("vit_ti", "random"), torch.from_numpy(pixels).permute(2, 0, 1), 0)
    figure = draw_patches([Neighbourhood("a", patches, 2)], fit_components([patches.features]), "")
    star, dots = (marks.get_offsets() * 64 for marks in figure.axes[0].collections)
    assert (star.tolist(), dots[0].tolist(), len(dots)) == ([[40, 8]], [24, 56], 9)
    assert "most similar" in figure.legends[0].texts[1].get_text()


def test_a_large_folder_is_sampled_openly_without_its_own_figures(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "MAX_ANALYSED", 2)
    monkeypatch.setattr(command, "MAX_DRAWN", 1)
    names = ["$_^$.png", "b.png", "c.png", "d.png", "spectrum.png"]
    for seed, name in enumerate(names):
        Image.fromarray(noise(seed)).save(tmp_path / name)
    *figures, record = analyze(tmp_path, out=tmp_path, overwrite=True, **SMALL).paths
    numbers = json.loads(record.read_text())
    assert (numbers["images"], numbers["layer"], len(numbers["drawn"])) == (["$_^$.png", "c.png"], 11, 1)
    assert "Of 4 images, analysing 2 and drawing 1" in capsys.readouterr().err
    assert all(Image.open(figure).height > 400 for figure in figures)
    assert all(figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for figure in figures)


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("good.png", {"backbone": "gin"}, "gin reads graphs"),
        ("good.png", {"layer": 12}, "layers 0 to 11"),
        ("good.png", {"patch": (0, 2)}, "rows and columns 0 to 1"),
        ("good.png", {"image_size": 100}, "multiple of 32"),
        ("good.png", {"epsilon": 0}, "epsilon"),
        ("cut.png", {}, "cut.png"),
        ("absent.png", {}, "No file or folder"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, file, options, message):
    Image.fromarray(noise()).save(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:200])
    with pytest.raises(BenchmarkError, match=message) as raised:
        analyze(tmp_path / file, out=tmp_path / "out", **SMALL | options)
    assert "\n" not in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_missing_weights_are_not_replaced(tmp_path):
    Image.fromarray(noise()).save(tmp_path / "good.png")
    with pytest.raises(UnavailableError):
        analyze(tmp_path / "good.png", out=tmp_path, offline=True)
