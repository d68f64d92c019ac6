import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array, save_npz

from graphprompt_bench.benchmark import BenchmarkError, predict, run
from graphprompt_bench.benchmark.core.data import DataRequest
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.storage import file_digest
from graphprompt_bench.datasets.graphs import metattack
from graphprompt_bench.datasets.sources import load_dataset
from support.server import serve

# Nodes 0 and 3 lie outside the largest component, and each clean edge is listed in one direction.
CLEAN = [(0, 3), (1, 2), (4, 2), (4, 5), (5, 6), (6, 7), (7, 7)]
POISONED = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 5)]
SPLIT = {"idx_train": [0, 1], "idx_val": [2, 3], "idx_test": [5, 4]}


def adjacency(pairs, size):
    return csr_array((np.ones(len(pairs)), np.array(pairs).T), shape=(size, size))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "data" / "metattack"
    folder.mkdir(parents=True)
    arrays = {
        f"{name}_{field}": getattr(matrix, field)
        for name, matrix in {"adj": adjacency(CLEAN, 8), "attr": csr_array(np.eye(8))}.items()
        for field in ("data", "indices", "indptr", "shape")
    }
    np.savez(folder / "cora.npz", labels=[0, 0, 1, 0, 0, 1, 0, 1], idx_to_node=np.array({0: "a"}), **arrays)
    save_npz(folder / "cora_meta_adj_0.2.npz", adjacency(POISONED, 6))
    (folder / "cora_prognn_splits.json").write_text(json.dumps(SPLIT))
    return folder


def load(name, root, offline=True, **options):
    return load_dataset(f"metattack:{name}", DataRequest(root, offline, DataOptions.parse(options)))


def edges_of(dataset):
    return {(low, high) for low, high in dataset.inputs.edges.tolist() if low < high}


def test_the_poisoned_graph_has_the_clean_components_nodes_and_split_and_the_attackers_edges(folder):
    clean, poisoned = load("cora_0", folder.parent), load("Cora-20", folder.parent)
    assert edges_of(clean) == {(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)}
    assert edges_of(poisoned) == {*POISONED}
    for dataset in (clean, poisoned):
        assert dataset.inputs.x.argmax(1).tolist() == [1, 2, 4, 5, 6, 7]
        assert dataset.labels.tolist() == [0, 1, 0, 1, 0, 1]
        assert dataset.split.test.tolist() == [4, 5]


def test_a_prompt_trains_on_the_poisoned_graph_with_weights_from_the_clean_one(folder):
    options = {"weights": "pretrain:dgi@metattack:cora_0", "data_root": folder.parent, "epochs": 2}
    (result,) = run("gpf", "gcn", "metattack:cora_20", set={"pretrain.epochs": 1}, **options).itertuples()
    assert "cora_metattack_0" in result.weights
    assert len(predict("results/local", "metattack:cora_20", data_root=folder.parent)) == 2


def test_missing_files_are_downloaded_once_and_checked(folder, tmp_path, monkeypatch):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.delenv("GRAPHPROMPT_OFFLINE", raising=False)
    with serve(files) as (url, requested):
        monkeypatch.setattr(metattack, "CLEAN_URL", url)
        monkeypatch.setattr(metattack, "PRO_GNN_URL", url)
        with pytest.raises(BenchmarkError, match="hash differs"):
            load("cora_20", tmp_path / "new", offline=False)
        requested.clear()
        monkeypatch.setattr(
            metattack, "GIT_BLOBS", {name: file_digest(folder / name, "git-blob") for name in files}
        )
        for _ in range(2):
            assert edges_of(load("cora_20", tmp_path / "new", offline=False)) == {*POISONED}
    assert sorted(requested) == sorted(files)


def saved(matrix):
    file = io.BytesIO()
    save_npz(file, matrix)
    return file.getvalue()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("cora_meta_adj_0.2.npz", saved(adjacency(POISONED, 8)), "has 8 nodes, and the graph 6"),
        ("cora.npz", saved(adjacency(CLEAN, 8)), "has no labels"),
        (
            "cora_prognn_splits.json",
            json.dumps(SPLIT | {"idx_test": [6]}).encode(),
            "splits.json .*from 0 to 5",
        ),
        ("cora_prognn_splits.json", json.dumps(SPLIT | {"idx_test": [0]}).encode(), "shares nodes"),
    ],
    ids=["size", "labels", "range", "overlap"],
)
def test_files_that_do_not_fit_together_are_refused(file, content, message, folder):
    (folder / file).write_bytes(content)
    with pytest.raises(BenchmarkError, match=message):
        load("cora_20", folder.parent)


def test_an_unknown_rate_and_a_link_task_are_refused(folder):
    with pytest.raises(BenchmarkError, match="cora_2"):
        load("cora_21", folder.parent)
    with pytest.raises(BenchmarkError, match="no link task"):
        load("cora_20", folder.parent, level="link")


@pytest.mark.parametrize(
    ("graph", "nodes", "edges"), [("cora", 2485, 5069), ("citeseer", 2110, 3668), ("cora_ml", 2810, 7981)]
)
def test_the_real_graphs_have_a_fifth_of_their_edges_flipped(graph, nodes, edges, real_data):
    with zipfile.ZipFile(real_data / "metattack.zip") as archive:
        archive.extractall()
    Path("attacked").rename("metattack")
    clean, poisoned = (load(f"{graph}_{percent}", Path()) for percent in (0, 20))
    assert (len(clean.labels), len(edges_of(clean))) == (nodes, edges)
    assert len(edges_of(clean) ^ edges_of(poisoned)) == edges // 5
