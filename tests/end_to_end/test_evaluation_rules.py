from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

from graphprompt_bench.benchmark import (
    BenchmarkError,
    Dataset,
    Split,
    Task,
    predict,
    pretrain,
    register_dataset,
    run,
)
from graphprompt_bench.benchmark.core.graphs import PackedGraphs
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from support.records import record_of, saved
from support.samples import SMILES, prompt_methods, write_molecules

ON_GIN = [
    name
    for name in prompt_methods()
    if not METHODS[name].missing_sites(BACKBONES["gin"]) and "graph" in METHODS[name].levels
]


@pytest.mark.parametrize("method", ON_GIN)
def test_changing_test_labels_changes_no_prediction(method, molecules, tmp_path):
    flipped = write_molecules(
        tmp_path / "flipped.csv", [int(("N" in s) != (i >= 40)) for i, s in enumerate(SMILES)]
    )
    weights, values = None, {"most_steps": 3} if method == "relief" else {}
    if objective := METHODS[method].needs_objective:
        weights = pretrain("gin", molecules, "w.safetensors", objective=objective, epochs=1)
    first, second = run(
        method, "gin", [molecules, flipped], weights=weights, epochs=3, set=values
    ).itertuples()
    assert predict(saved(first), molecules).equals(predict(saved(second), molecules))
    assert first.test == pytest.approx(100 - second.test)


def test_the_saved_model_is_the_best_validation_epochs(tmp_path):
    labels = np.random.default_rng(0).integers(2, size=len(SMILES))
    noise = write_molecules(tmp_path / "noise.csv", labels)
    settings = {"lr": 0.01, "head_start": "random", "least_validation": 1}
    (row,) = run("mlp_probe", "gin", noise, weights="zinc_edgepred", epochs=30, set=settings).itertuples()
    curve = record_of(row).result.curve["val"]
    assert curve[-1] < max(curve) == curve[row.best_epoch - 1] == pytest.approx(row.val, abs=1e-3)
    assert 100 * roc_auc_score(labels[33:40], predict(saved(row), noise).y[33:40]) == pytest.approx(row.val)


def test_a_seed_decides_the_result_and_leaves_the_callers_random_state_alone(molecules):
    state = torch.get_rng_state()
    first, other = run("vgp", "gin", molecules, seeds=[1, 2], epochs=2).itertuples()
    (again,) = run("vgp", "gin", molecules, seeds=1, epochs=2, out="again").itertuples()
    assert (
        record_of(first).result.curve
        == record_of(again, "again").result.curve
        != record_of(other).result.curve
    )
    assert torch.equal(torch.get_rng_state(), state)


def test_encoding_once_gives_what_encoding_at_every_step_does(molecules):
    methods = ["linear", "vgp"]
    off = {"selo_graph": False, "selo_edge": False, "selo_node": False}
    once, always = (
        record_of(row).result.curve for row in run(methods, "gin", molecules, epochs=4, set=off).itertuples()
    )
    assert once["val_loss"] == pytest.approx(always["val_loss"], rel=1e-3)


def test_train_mode_adapts_the_statistics_and_saves_them(molecules):
    (row,) = run("gpf", "gin", molecules, epochs=2, set=["encoder_mode=train"]).itertuples()
    assert "backbone.batch_norms.0.running_mean" in load_file(saved(row))
    outputs = torch.tensor(predict(saved(row), molecules).y[33:40].to_numpy())
    labels = torch.tensor(["N" in smiles for smiles in SMILES[33:40]]).double()
    loss = torch.nn.functional.binary_cross_entropy(outputs, labels)
    assert loss == pytest.approx(record_of(row).result.curve["val_loss"][row.best_epoch - 1], rel=1e-3)


def test_regression_is_scored_and_predicted_in_the_labels_units(tmp_path):
    labels = np.array([1000 + 50.5 * ("N" in smiles) for smiles in SMILES])
    table = write_molecules(tmp_path / "numbers.csv", labels)
    settings = {"head_start": "random", "least_validation": 1}
    fitted, refused = run(
        ["mlp_probe", "gppt"], "gin", table, weights="zinc_edgepred", epochs=60, set=settings
    ).itertuples()
    errors = predict(saved(fitted), table).y[40:] - labels[40:]
    assert (fitted.metric, refused.status) == ("rmse", "unsupported")
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(fitted.test, rel=1e-3)
    assert fitted.test < labels.std()
    assert fitted.val == pytest.approx(min(record_of(fitted).result.curve["val"]), rel=1e-4)


def test_shots_are_per_class_and_the_same_for_every_seed(pictures):
    runs = run(
        "linear", "vit_ti", pictures, weights="random", shots=2, seeds=[0, 1], epochs=1, set=["image_size=32"]
    )
    assert runs[["n_train", "n_val", "n_test"]].to_numpy().tolist() == [[6, 3, 6]] * 2
    assert len({record_of(row).data.split_digest for row in runs.itertuples()}) == 1


def test_tasks_that_cannot_be_scored_are_counted(molecules):
    header, *rows = molecules.read_text().splitlines()
    molecules.write_text(
        "\n".join([f"{header},rare", *(f"{row},{int(i < 3)}" for i, row in enumerate(rows))])
    )
    (row,) = run("linear", "gin", molecules, epochs=1).itertuples()
    assert record_of(row).data.unscored_tasks == {"train": 0, "val": 1, "test": 1}


def test_a_test_part_that_cannot_be_scored_is_refused_before_training(tmp_path):
    table = write_molecules(tmp_path / "lopsided.csv", [index % 2 * (index < 40) for index in range(48)])
    with pytest.raises(BenchmarkError, match="test split"):
        run("linear", "gin", table)
    assert not Path("results").exists()


@pytest.mark.parametrize("backbone", ["gin", "gcn", "graphsage", "gat"])
def test_a_registered_protein_dataset_runs_and_its_test_part_is_predicted(backbone):
    rng, count = np.random.default_rng(0), 24
    edges, relations = rng.integers(5, size=(count * 8, 2)), rng.integers(2, size=(count * 8, 9))
    ptr = np.arange(count + 1)
    graphs = PackedGraphs("protein", np.ones((count * 5, 1)), edges, relations, ptr * 5, ptr * 8, ptr[1:] % 5)
    labels, split = (ptr[1:, None] % 2).astype("f4"), Split("fixed", ptr[:12], ptr[12:18], ptr[18:24])
    register_dataset("egos")(
        lambda request: Dataset("egos", Task("multilabel", ("y",)), graphs, labels, split, "1")
    )
    for row in run(["vgp", "gpf_plus", "full"], backbone, "egos", weights="random", epochs=2).itertuples():
        assert 100 * roc_auc_score(labels[18:], predict(saved(row), "egos").y) == pytest.approx(row.test)
