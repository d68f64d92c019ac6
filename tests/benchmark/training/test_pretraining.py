from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from graphprompt_bench.backbones.objectives.augmentations import sample_non_edges
from graphprompt_bench.benchmark import BenchmarkError, create_backbone, pretrain, run
from graphprompt_bench.benchmark.core.weights import read_tensors
from support.graphs import collection, communities
from support.samples import SMILES, batch_of, write_images

UNSEEN = ["CC(=O)Nc1ccc(O)cc1", "CCN(CC)CCOC(=O)c1ccsc1", "OCC1CCCC(Cl)C1CCN"] * 20


def edge_ranking(backbone, folder):
    """How often a bond of an unseen molecule scores above a pair that is not bonded."""
    batch = batch_of(UNSEEN, folder)
    torch.manual_seed(0)
    nodes = backbone.encode_nodes(batch)[0]
    bonded, apart = (
        nodes[pairs].prod(0).sum(1) for pairs in (batch.edge_index, sample_non_edges(batch, batch.edge_index))
    )
    return (bonded[:, None] > apart).float().mean()


def test_edge_prediction_teaches_which_atoms_are_bonded(cli, molecules, tmp_path):
    line = "pretrain --backbone gcn --dataset assay.csv --out mine.safetensors --epochs 15 --set batch_size=8"
    assert cli(line)[0] == 0
    trained = create_backbone("gcn", "mine.safetensors")
    assert (trained.weights.data, trained.weights.objective) == ("assay.csv", "edge_pred")
    assert edge_ranking(trained, tmp_path) > edge_ranking(create_backbone("gcn", "random"), tmp_path) + 0.05
    assert "exists" in cli(line)[2]
    assert "holds gcn weights" in cli("--method linear --backbone graphsage --weights mine.safetensors")[2]


def test_the_edge_prediction_gin_is_small_and_trained(tmp_path):
    gin = create_backbone("gin", "zinc_edgepred")
    assert gin.weights.source.stat().st_size < 4_000_000
    assert edge_ranking(gin, tmp_path) > 0.95


def test_the_default_gin_is_small_and_predicts_solubility_better_than_random_weights(real_data):
    assert create_backbone("gin").weights.source.stat().st_size < 4_000_000
    default, untrained = (
        run("linear", "gin", "esol", weights=weights, seeds=[0], epochs=1, data_root=real_data).val[0]
        for weights in (None, "random")
    )
    assert default < 0.9 * untrained


def test_negative_pairs_are_unbonded_atoms_of_one_molecule(tmp_path):
    batch = batch_of([*SMILES, "C", "CC"], tmp_path)
    pairs = sample_non_edges(batch, batch.edge_index)
    graphs = torch.searchsorted(batch.ptr, pairs, right=True)
    assert pairs.shape[1] > 100 and (graphs[0] == graphs[1]).all() and (pairs[0] != pairs[1]).all()
    assert not {*map(tuple, pairs.T.tolist())} & {*map(tuple, batch.edge_index.T.tolist())}


def test_pretraining_on_a_dataset_never_sees_its_validation_or_test_images(pictures, tmp_path):
    other = write_images(tmp_path / "other" / "colours", seed=1)
    for image in pictures.glob("train/*/*"):
        (other / image.relative_to(pictures)).write_bytes(image.read_bytes())
    settings = {"objective": "supervised", "epochs": 1, "set": {"image_size": 32}}
    first, second = (
        pretrain("vit_ti", data, data.parent / "w.safetensors", **settings) for data in (pictures, other)
    )
    torch.testing.assert_close(load_file(first), load_file(second), rtol=0, atol=0)


@pytest.mark.parametrize(("backbone", "dataset"), [("vig_ti", "digits"), ("gcn", "freewilson")])
def test_the_quick_run_names_its_stand_in_everywhere(cli, backbone, dataset):
    status, printed, messages = cli(f"--method linear --backbone {backbone}")
    name, out = f"stand-in trained on {dataset}", Path("results/local")
    assert status == 0 and name in messages and name in printed and "--dataset" in printed
    assert all(name in path.read_text() for path in [*out.glob("*.*"), *out.glob("records/*")])
    assert pd.read_csv(out / "runs.csv").test[0] > (80 if dataset == "digits" else 60)
    assert cli(f"predict {out} {dataset}")[0] == 0


def test_batch_norm_statistics_count_every_atom_and_not_each_kind_once(molecules):
    values = {"lr": 1e-12, "batch_size": 64}
    path = pretrain("gin", molecules, "w.safetensors", objective="graphcl", epochs=1, set=values)
    backbone = create_backbone("gin", path)
    stored = backbone.batch_norms[0].running_mean.clone()
    backbone.batch_norms[0].momentum = 1
    backbone.train().features(batch_of(SMILES[:33], molecules.parent))
    torch.testing.assert_close(stored, backbone.batch_norms[0].running_mean, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("data", "objective", "samples"),
    [(communities(), "dgi", 60), (collection(), "graphcl", 30), ({"made": collection()}, "supervised", 24)],
)
def test_pyg_objects_give_weights_that_a_run_on_them_takes(data, objective, samples):
    path = pretrain("gcn", data, "w.safetensors", objective=objective, epochs=1, set="width=8")
    assert read_tensors(path)[1]["training"]["samples"] == samples
    assert run("linear", "gcn", data, weights=path, epochs=1).status.tolist() == ["ok"]


@pytest.mark.parametrize(
    ("backbone", "data", "message"),
    [
        ("gcn", 3, "pyg_data"),
        ("gcn", {"one": communities(), "two": communities()}, "one dataset at a time"),
        (torch.nn.Identity(), communities(), "a backbone's name"),
    ],
)
def test_what_cannot_be_pretrained_is_refused(backbone, data, message):
    with pytest.raises(BenchmarkError, match=message):
        pretrain(backbone, data, "w.safetensors")
