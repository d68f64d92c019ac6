"""Node, link and graph tasks on plain features, through the interfaces that users call."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from graphprompt_bench.benchmark import BenchmarkError, create_backbone, predict, pretrain, report, run
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.core.weights import read_tensors
from graphprompt_bench.benchmark.evaluation.robustness import edge_attack, edge_noise, feature_noise
from graphprompt_bench.benchmark.training.pretraining import Pretraining
from support.graphs import collection, communities, encoder, graphs, write_network
from support.records import flat, records
from support.samples import build, prompt_methods

ON_GRAPHS = [
    name for name in prompt_methods() if not METHODS[name].missing_sites(BACKBONES["graph_transformer"])
]
BRIEFLY = {"pretrain.epochs": 2, "pretrain.width": 16}
TASKS = {"graph": {}, "node": {}, "ego": {"ego_hops": 1}, "link": {"level": "link"}}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHPROMPT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "town", communities())


def edges_of(batch):
    return {*map(tuple, batch.edge_index.T.tolist())}


@pytest.mark.parametrize(
    ("backbone", "task"),
    [
        *(("graph_transformer", task) for task in TASKS),
        ("gin", "graph"),
        ("gcn", "link"),
        ("gat", "node"),
        ("graphsage", "ego"),
        ("graphormer", "node"),
    ],
)
def test_every_graph_method_runs_and_its_saved_prompt_repeats_its_score(backbone, task):
    data = {"made": collection() if task == "graph" else communities()}
    values = (
        BRIEFLY | TASKS[task] | {"most_steps": 2, "attack_budget": 0.2 if task in ("graph", "node") else None}
    )
    if backbone == "graphormer":
        values["pretrain.depth"] = 2
    runs = run(ON_GRAPHS, backbone, data, weights="pretrain:multigprompt", shots=2, epochs=2, set=values)
    level = "graph" if task == "ego" else task
    refused = {"gft", "psp", "selfpro", *(name for name in ON_GRAPHS if level not in METHODS[name].levels)}
    refused |= {name for name in ON_GRAPHS if METHODS[name].missing_sites(BACKBONES[backbone])}
    assert {*runs.method[runs.status != "ok"]} == refused, runs.error.dropna().tolist()
    for result in runs[runs.status == "ok"].itertuples():
        table = predict(f"results/local/prompts/{result.run}.safetensors", "made")
        if task == "link":
            linked, apart = table.link.to_numpy().reshape(-1, 2).T
            score = np.mean((linked[:, None] > apart) + (linked[:, None] == apart) / 2)
        else:
            score = np.mean(
                table.prediction.astype(int) == table["sample"].astype(int) % (2 if task == "graph" else 3)
            )
        assert 100 * score == pytest.approx(result.test), result.method


@pytest.mark.parametrize("backbone", ["sat", "fagcn"])
def test_a_method_that_needs_its_own_objective_gets_it_and_its_file_repeats_its_score(backbone):
    methods = [name for name in METHODS.names() if METHODS[name].needs_objective]
    runs = run(methods, backbone, {"made": communities()}, epochs=2, set=BRIEFLY | {"pretrain.depth": 2})
    for result in runs.itertuples():
        assert result.weights == f"{METHODS[result.method].needs_objective} on made", result.error
        table = predict(f"results/local/prompts/{result.run}.safetensors", "made")
        is_right = table.prediction.astype(int) == table["sample"].astype(int) % 3
        assert 100 * is_right.mean() == pytest.approx(result.test), result.method


@pytest.mark.parametrize(
    ("task", "most_whole_nodes", "objective"),
    [
        ("graph", 1000, "attr_mask"),
        ("node", 1000, "gca"),
        ("ego", 1000, "gca"),
        ("link", 1000, "edge_pred_gppt"),
        ("node", 10, "edge_pred_gppt"),
    ],
)
def test_the_default_objective_follows_the_kind_of_data(monkeypatch, task, most_whole_nodes, objective):
    monkeypatch.setattr("graphprompt_bench.benchmark.core.graphs.MOST_WHOLE_NODES", most_whole_nodes)
    data = {"made": collection() if task == "graph" else communities()}
    runs = run("linear", "gcn", data, epochs=1, set=BRIEFLY | TASKS[task], debug=True)
    assert runs.weights.item().startswith(f"{objective} on made")


def test_own_csvs_train_by_default_on_an_encoder_pretrained_once_and_predict_by_id(cli, network):
    line = "--method linear edgeprompt --backbone gcn --dataset town --epochs 20 --set pretrain.epochs=5"
    status, printed, messages = cli(line)
    assert status == 0 and "gca on town" in flat(printed) and "Majority class" in printed
    assert messages.count("epoch 5 of 5") == 1 and "Pre-training" not in cli(f"{line} --seeds 1")[2]
    table = predict("results/local", network)
    assert table.node[:2].tolist() == ["n0", "n1"] and np.mean(table.prediction == [*"abc"] * 20) > 0.8

    nodes = pd.read_csv(network / "nodes.csv")
    nodes[["id", "label", "f1", "f0", *nodes.columns[4:]]].to_csv(network / "nodes.csv", index=False)
    assert "The run reads 6 features, columns 'f0', 'f1'" in cli("predict results/local town")[2]


@pytest.mark.parametrize(
    "method", ["prototypes", "graphprompt_plus", "pronog", "gppt", "relief", "vnt", "dagprompt", "uniprompt"]
)
def test_test_labels_change_no_prediction(method):
    tables = []
    for shift in (0, 1):
        data, nodes = communities(), torch.arange(60)
        data.train_mask, data.val_mask, data.test_mask = nodes < 9, nodes.div(9).floor() == 1, nodes >= 50
        data.y[50:] = (data.y[50:] + shift) % 3
        values = {"ego_hops": 1, "most_steps": 2} if method == "relief" else {}
        run(
            method,
            "graph_transformer",
            {"made": data},
            weights="random",
            epochs=2,
            set=values,
            out=f"{shift}",
        )
        tables.append(predict(f"{shift}", "made"))
    pd.testing.assert_frame_equal(*tables)


def test_redrawn_shots_differ_by_seed_are_shared_by_methods_and_fill_one_column():
    run(
        ["linear", "gpf"],
        "gcn",
        communities(),
        weights="random",
        shots=2,
        seeds=[0, 1],
        epochs=1,
        set={"redraw_shots": True},
    )
    splits = {(record.spec.seed, record.data.split_digest) for record in records()}
    assert len(splits) == len({digest for _, digest in splits}) == 2
    cells = pd.read_csv("results/local/leaderboard.csv")
    assert cells.seeds.tolist() == [2, 2] and cells.majority_class[0] == pytest.approx(100 / 3)


def test_edgeprompts_protocol_has_ego_graphs_no_validation_and_the_last_epoch():
    (result,) = run(
        "edgeprompt_plus",
        "gcn",
        communities(),
        weights="random",
        protocol="paper",
        shots=5,
        epochs=5,
        set={"test_every": 2},
    ).itertuples()
    (record,) = records()
    assert (result.n_train, result.n_val, result.n_test, result.best_epoch) == (15, 0, 12, 5)
    assert (
        record.spec.data.options["shot_rule"] == "per_class_of_all"
        and record.spec.data.options["ego_hops"] == 2
    )
    assert [score is not None for score in record.result.curve["test"]] == [False, True, False, True, True]
    assert record.spec.method.options["anchors"] == 10 and "last epoch" in report().read_text()


def test_pretraining_for_links_never_sees_held_out_edges_and_other_weights_are_refused(network, monkeypatch):
    seen, train = [], Pretraining.train
    monkeypatch.setattr(
        Pretraining,
        "train",
        lambda plan, *rest, **named: seen.append(plan.dataset.inputs) or train(plan, *rest, **named),
    )
    for weights in (None, f"pretrain:simgrace@{network}"):
        run("linear", "gcn", network, weights=weights, epochs=1, set=BRIEFLY | {"level": "link"}, out="links")
    held = predict(next(Path("links/prompts").iterdir()), network)["sample"][::2]
    assert len(seen) == 2 and len(held) > 10
    for edges in (seen[0].edges, seen[1].network.edges):
        assert not {*held} & {f"n{a} n{b}" for a, b in edges}
    whole = pretrain("gcn", network, "whole.safetensors", epochs=1)
    with pytest.raises(BenchmarkError, match="edges that town links holds out"):
        run("linear", "gcn", network, weights=whole, set={"level": "link"})


def test_weights_record_how_they_were_made_and_move_to_other_data_once_aligned(cli, network):
    line = "pretrain --backbone gat --dataset town --objective grace --out w.safetensors --epochs 2 --seed 3"
    assert "not for pre-training" in cli(f"{line} --set head_depth=2")[2]
    assert cli(f"{line} --set width=8 depth=3 feature_width=4 temperature=0.5")[0] == 0
    backbone, made = (
        create_backbone("gat", "w.safetensors"),
        read_tensors(Path("w.safetensors"))[1]["training"],
    )
    assert (backbone.width, len(backbone.layers), backbone.weights.data, backbone.weights.objective) == (
        8,
        3,
        "town",
        "grace",
    )
    assert (made["seed"], made["options"]["temperature"], made["architecture"]) == (
        3,
        0.5,
        {"width": 8, "depth": 3},
    )
    with pytest.raises(BenchmarkError, match="--set feature_width=4"):
        run("gpf", "gat", collection(), weights="w.safetensors")
    assert (
        run("gpf", "gat", collection(), weights="w.safetensors", epochs=1, set={"feature_width": 4}).status[0]
        == "ok"
    )
    with pytest.raises(BenchmarkError, match="only on its own dataset"):
        predict("results/local", network)


def test_supervised_weights_are_refused_on_a_split_whose_test_labels_they_learned(network):
    weights = pretrain("gcn", network, "w.safetensors", objective="supervised", epochs=1)
    assert run("linear", "gcn", network, weights=weights, shots=2, epochs=1).status[0] == "ok"
    for values in ({"split_seed": 1}, {"shot_rule": "per_class_of_all"}):
        with pytest.raises(BenchmarkError, match="in this test split"):
            run("linear", "gcn", network, weights=weights, shots=2, set=values)


def test_an_objective_refuses_inputs_that_it_cannot_learn_from(cli, pictures):
    status, _, message = cli(
        "pretrain --backbone vit_ti --dataset colours --objective grace --out w.safetensors"
    )
    assert status == 2 and "grace takes no image inputs: it works on a graph's" in message


def test_a_suite_of_objectives_is_one_table_whose_missing_cells_have_working_commands(cli, network):
    columns = {
        "control": {"weights": "random"},
        "DGI": {"objective": "dgi"},
        "links": {"objective": "dgi", "set": {"level": "link"}},
    }
    suite = {
        "backbone": "gcn",
        "transposed": True,
        "set": BRIEFLY | {"epochs": 1, "split_seed": 2},
        "columns": {label: {"dataset": "town", **rest} for label, rest in columns.items()},
        "rows": [{"label": "Linear", "method": "linear"}, {"label": "GPF", "method": "gpf"}],
    }
    Path("mine.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))
    assert (
        "must first be pre-trained" in flat(cli("--suite mine.yaml --dry-run")[1])
        and not Path("cache/pretrained").exists()
    )
    assert cli("--suite mine.yaml --method linear")[0] == cli("leaderboard --suite mine.yaml")[0] == 0
    for command in pd.read_csv("results/local/leaderboard.csv").query("status == 'not run'").command:
        assert main(shlex.split(command)[1:]) == 0
    cells = pd.read_csv("results/local/leaderboard.csv")
    assert cells.status.tolist() == ["ok"] * 6 and cells.weights[:3].tolist() == [
        "random",
        "dgi on town",
        "dgi on town links 2",
    ]
    assert "\n| DGI, " in Path("results/local/leaderboard.md").read_text()
    assert cli("--suite mine.yaml")[2].count("already done") == 6


def test_noise_stays_within_each_graph_at_its_rate():
    torch.manual_seed(0)
    batch = graphs(400, 300)
    noisy, swapped = edge_noise(batch, 0.4), feature_noise(batch, 0.3)
    assert len(edges_of(noisy) ^ edges_of(batch)) / len(edges_of(batch)) == pytest.approx(0.4, abs=0.05)
    assert edges_of(noisy) == {(b, a) for a, b in edges_of(noisy)} and all(
        (a < 400) == (b < 400) for a, b in edges_of(noisy)
    )
    assert (swapped.x != batch.x).any(1).float().mean() == pytest.approx(0.3, abs=0.06)
    assert torch.isin(swapped.x[:400], batch.x[:400]).all()


@pytest.mark.parametrize("backbone", ["gin", "gcn", "gat", "graphsage"])
def test_the_attack_keeps_to_each_graphs_budget(backbone):
    batch = graphs(30, 10, 1)
    with torch.no_grad():
        flips = edges_of(edge_attack(build("edgeprompt_plus", encoder(backbone)), batch, 0.25)) ^ edges_of(
            batch
        )
    for start, end in ((0, 30), (30, 40)):
        flipped, present = (
            sum(start <= a < end for a, _ in edges) // 2 for edges in (flips, edges_of(batch))
        )
        assert 0 < flipped <= present // 4


def test_the_attack_hurts_more_than_noise_and_the_report_plots_both():
    values = {"noise_rate": 0.2, "attack_budget": 0.2}
    for out in ("again", "results/local"):
        run("gpf", "gcn", communities(300), weights="random", epochs=30, set=values, out=out)
    (record,) = records()
    curves = record.result.robustness
    assert [rate for rate, _ in curves["edge_noise"]] == [0.05, 0.1, 0.15, 0.2] and curves == records(
        "again"
    )[0].result.robustness
    assert curves["edge_attack"][-1][1] < curves["edge_noise"][-1][1] - 20 and record.result.test > 90
    assert all(f"Robustness: {kind}" in report().read_text() for kind in ("edge noise", "edge attack"))
