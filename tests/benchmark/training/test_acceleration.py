"""`accelerate` changes how runs are computed, never what. These run on a GPU where there is one."""

import numpy as np
import pytest
import torch

from graphprompt_bench.backbones.gnn.encoder import GraphEncoder
from graphprompt_bench.benchmark import predict, run
from graphprompt_bench.benchmark.core.registry import METHODS
from graphprompt_bench.benchmark.input_kinds import images
from support.records import record_of
from support.samples import prompt_methods, write_molecules

STACKABLE = [name for name in prompt_methods() if METHODS[name].stackable]


def losses(*arguments, out, seeds=(0, 1), weights=None, **settings):
    settings = {"batch_size": 11, "schedule": "cosine", "weight_decay": 0.1, "prompt_lr": 1e-4} | settings
    runs = run(*arguments, seeds=seeds, weights=weights, epochs=3, set=settings, out=out)
    assert runs.status.eq("ok").all(), runs.error[0]
    curves = [record_of(row, out).result.curve for row in runs.itertuples()]
    return np.array([curve["loss"] + curve["val_loss"] for curve in curves])


@pytest.fixture(autouse=True)
def no_dropout(monkeypatch):
    monkeypatch.setattr(GraphEncoder, "dropout", 0.0)


@pytest.mark.parametrize(
    ("method", "backbone", "settings"),
    [
        *((method, "gin", {}) for method in STACKABLE),
        *(("vgp", backbone, {"batch_size": 32}) for backbone in ("gcn", "graphsage", "gat", "fagcn")),
        ("gpf", "gin", {"encoder_mode": "train", "batch_size": 16}),
        ("full", "gcn", {"encoder_mode": "train"}),
    ],
)
def test_stacked_seeds_learn_what_they_learn_one_by_one(method, backbone, settings, molecules, capsys):
    # A fitted head's large weights would magnify the rounding that Adam turns into steps.
    settings = settings | {
        "weights": "zinc_edgepred" if backbone == "gin" else "random",
        "head_start": "random",
    }
    alone = losses(method, backbone, molecules, out="alone", **settings)
    stacked = losses(method, backbone, molecules, out="stacked", accelerate=True, **settings)
    assert "each seed alone" not in capsys.readouterr().err
    assert not np.allclose(alone[0], alone[1], rtol=1e-5)
    np.testing.assert_allclose(stacked, alone, rtol=0.02 if method in ("full", "scratch") else 2e-3)


@pytest.mark.parametrize("method", [name for name in prompt_methods() if METHODS[name].separable])
def test_images_taken_in_pieces_train_as_the_whole_batch_does(method, pictures, monkeypatch):
    settings = {"weights": "random", "image_size": 32, "seeds": [0], "lr": 1e-3, "label_smoothing": 0.1}
    whole = losses(method, "vit_ti", pictures, out="whole", **settings)
    monkeypatch.setattr(images, "PIXELS_A_THREAD", 4 * 32**2 // max(2, torch.get_num_threads()))
    np.testing.assert_allclose(losses(method, "vit_ti", pictures, out="pieces", **settings), whole, rtol=1e-3)


def test_a_seed_does_not_depend_on_those_stacked_with_it(tmp_path):
    table = write_molecules(tmp_path / "classes.csv", ["ab"[i % 2] if i % 3 else "c" for i in range(48)])
    alone = losses("vgp", "gin", table, out="alone", seeds=[3])
    for out, seeds in {"pair": [3, 0], "trio": [3, 1, 2]}.items():
        stacked = losses("vgp", "gin", table, out=out, seeds=seeds, accelerate=True)
        np.testing.assert_allclose(stacked[0], alone[0], rtol=2e-3)


@pytest.mark.parametrize("method", ["vgp", "vgp_released", "insvp"])
def test_bfloat16_stays_near_float32_and_its_runs_predict(method, pictures):
    settings = {"weights": "random", "image_size": 32, "lr": 1e-3, "seeds": [0]}
    exact = losses(method, "vig_ti", pictures, out="exact", **settings)
    rough = losses(method, "vig_ti", pictures, out="rough", accelerate=True, **settings)
    assert not np.array_equal(rough, exact)
    np.testing.assert_allclose(rough, exact, atol=0.1)
    assert len(predict("rough", pictures / "test").dropna()) == 6
