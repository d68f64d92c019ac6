"""Receptive fields give what the whole graph gives, and sampled ones do not depend on the batch."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from graphprompt_bench.benchmark import BenchmarkError, Method, Task, predict, register_method, run
from graphprompt_bench.benchmark.core import graphs
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS, OBJECTIVES
from graphprompt_bench.benchmark.input_kinds import one_graph
from graphprompt_bench.datasets.graphs.edges import pair_keys, undirected
from support.graphs import WIDTH, communities, encoder
from support.prompts import give_pretext
from support.records import records
from support.samples import backbone_for, build, training_data

NODES = 600
LOCAL_ENCODERS = ["gcn", "graphsage", "gat", "gin", "fagcn"]
ON_NODES = [
    name
    for name in METHODS.names()
    if issubclass(METHODS[name], Method)
    and "node" in METHODS[name].levels
    and not METHODS[name].missing_sites(BACKBONES["gcn"])
]
READ_THE_WHOLE_GRAPH = {"vgp", "vpt", "e2vpt", "vfpt", "supt_hard", "gpromptshield", "psp", "uniprompt"}


@pytest.fixture(autouse=True)
def fields_in_small_graphs(monkeypatch):
    monkeypatch.setattr(one_graph, "LEAST_NODES_FOR_FIELDS", 0)
    monkeypatch.setattr(one_graph, "MOST_NODES_WITH_WHOLE_DROPOUT", 0)


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_WHOLE_NODES", 100)


def network(seed, ends=1, reach=4, degree=3):
    """Edges join near numbers, so fields stay small. Odd seeds have weights. Node 0 has no edge."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(1, NODES - reach, degree * NODES // 2)
    edges = undirected(np.column_stack([starts, starts + rng.integers(1, reach, len(starts))]), NODES)
    weights = (0.2 + pair_keys(edges, NODES) % 7 / 3).astype(np.float32) if seed % 2 else None
    targets = rng.integers(NODES, size=(6, ends))
    targets[:2, 0] = 0, targets[2, 0]
    return SingleGraph(rng.normal(size=(NODES, WIDTH)).astype(np.float32), edges, targets, None, weights)


def prepared(name, backbone, graph, **options):
    """A method away from its initial values, at which many prompts do nothing, and its training data."""
    backbone = encoder(backbone)
    if objective := METHODS[name].needs_objective:
        give_pretext(backbone, objective)
    level = "node" if graph.targets.shape[1] == 1 else "link"
    method = build(name, backbone, Task("multiclass", ("a", "b", "c"), level), **options)
    data = training_data(method, graph, torch.arange(len(graph)) % 3)
    data.kind.configure_for(method)
    method.prepare(data)
    with torch.no_grad():
        for parameter in method.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.05)
    return method, data


def outputs_and_gradients(method, batch):
    outputs = method(batch)
    trained = [parameter for parameter in method.parameters() if parameter.requires_grad]
    if not trained:
        return [outputs]
    loss = (outputs * torch.arange(outputs.numel()).view_as(outputs).cos()).sum()
    return [outputs, *torch.autograd.grad(loss, trained, materialize_grads=True)]


def assert_close(found, expected):
    for own, other in zip(found, expected, strict=True):
        torch.testing.assert_close(own, other, rtol=0, atol=1e-5 + 2e-4 * float(other.detach().abs().max()))


def whole(graph):
    return graph.copied()._replace(targets=torch.tensor(graph.targets))


@pytest.mark.parametrize("backbone", LOCAL_ENCODERS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ON_NODES if name not in READ_THE_WHOLE_GRAPH),
        ("gpf", {"layers": "all"}),
        ("vgp", {"selo_graph": False}),
    ],
)
def test_a_field_gives_the_whole_graphs_outputs_and_gradients(name, options, backbone):
    for seed, ends in ((0, 1), (1, 1), (3, 2)):
        graph = network(seed, ends)
        method, data = prepared(name, backbone, graph, **options)
        expected = outputs_and_gradients(method, whole(graph))
        for _ in range(2):  # the second time, from what was kept
            ((field, _),) = data.batches()
            assert len(field.x) < NODES / 2
            assert_close(outputs_and_gradients(method, field), expected)


@pytest.mark.parametrize(
    ("name", "backbone"),
    [*((name, "gcn") for name in sorted(READ_THE_WHOLE_GRAPH)), ("gpf", "graph_transformer")],
)
def test_a_model_that_reads_the_whole_graph_is_given_it(name, backbone):
    _, data = prepared(name, backbone, network(0))
    assert len(next(data.batches())[0].x) == NODES


def test_a_subclass_that_declares_nothing_is_given_the_whole_graph():
    register_method("mine")(type("Mine", (METHODS["gpf"],), {}))
    _, data = prepared("mine", "gcn", network(0))
    assert len(next(data.batches())[0].x) == NODES


def test_batch_norm_takes_its_statistics_from_the_whole_graph():
    method, data = prepared("full", "gin", network(0))
    method.train()
    assert len(next(data.batches())[0].x) == NODES


@pytest.mark.parametrize("name", ["gpf", "edgeprompt_plus", "all_in_one", "supt_soft", "graphprompt", "full"])
def test_a_run_on_fields_has_the_curve_and_the_probes_of_one_on_the_whole_graph(name, monkeypatch):
    values = {"dropout": 0, "noise_rate": 0.2}
    for out, least in (("fields", 0), ("whole", 10**6)):
        monkeypatch.setattr(one_graph, "LEAST_NODES_FOR_FIELDS", least)
        run(name, "gcn", {"made": communities(300)}, weights="random", shots=3, epochs=4, set=values, out=out)
    on_fields, on_whole = (records(out)[0].result for out in ("fields", "whole"))
    for key in ("loss", "val_loss"):
        assert on_fields.curve[key] == pytest.approx(on_whole.curve[key], rel=1e-3)
    assert on_fields.robustness == on_whole.robustness
    assert (on_fields.apm or 0) == pytest.approx(on_whole.apm or 0, rel=1e-3)


def test_a_write_into_a_field_does_not_reach_the_next_step():
    method, data = prepared("gpf", "gcn", network(0))
    before = data.apply(method)
    next(data.batches())[0].x.add_(1)
    torch.testing.assert_close(data.apply(method), before)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_false_promise_of_a_local_field_is_withdrawn(is_sampled, request, capsys):
    if is_sampled:
        request.getfixturevalue("sampled")

    @register_method("centred")
    class Centred(Method):
        extra_hops = 0

        def embedded(self, features):
            return features - 9 * features.mean(0)

    run("centred", "gcn", communities(600), weights="random", shots=2, epochs=1, verbose=True, debug=True)
    assert "promises `extra_hops`, which does not hold" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("name", "backbone"),
    [
        *((name, "gcn") for name in ON_NODES if name not in ("psp", "uniprompt")),
        *(("edgeprompt_plus", backbone) for backbone in ("graphsage", "gat", "gin")),
        *(("vnt", backbone) for backbone in ("graph_transformer", "graphormer", "sat")),
    ],
)
def test_in_a_sampled_graph_an_output_does_not_depend_on_the_batch(name, backbone, sampled):
    for seed, ends in ((0, 1), (1, 2)):
        method, data = prepared(name, backbone, network(seed, ends, reach=200, degree=40))
        with torch.no_grad():
            alone = torch.cat([method(batch) for batch in data.load(np.arange(len(data))[:, None])])
        assert_close([data.apply(method)], [alone])


@pytest.mark.parametrize("backbone", ["gcn", "graphsage", "gat"])
def test_sampling_changes_nothing_where_no_node_has_too_many_neighbours(backbone, sampled):
    graph = network(1)
    method, data = prepared("edgeprompt_plus", backbone, graph)
    assert_close([data.apply(method)], [method(whole(graph))])


def test_a_hub_has_a_bounded_field_and_keeps_its_degree(sampled):
    spokes = np.arange(1, NODES)
    star = undirected(np.column_stack([0 * spokes, spokes]), NODES)
    _, data = prepared("gpf", "gcn", replace(network(0), edges=star, targets=np.array([[0]])))
    ((field, _),) = data.batches()
    assert len(field.x) == 21
    assert float((field.adjacency @ torch.ones(21, 1))[field.targets]) == pytest.approx(NODES - 1)


@pytest.mark.parametrize("level", ["auto", "link"])
def test_a_sampled_graph_pretrains_tunes_and_predicts_and_its_table_says_so(level, sampled):
    values = {"level": level, "pretrain.epochs": 20, "pretrain.lr": 0.02, "lr": 0.02}
    shots = 30 if level == "link" else 8
    (result,) = run("gpf", "gcn", {"made": communities(300)}, shots=shots, epochs=20, set=values).itertuples()
    assert result.test > 70
    assert "a fixed sample of its neighbours" in records()[0].data.caveats[0]
    assert len(predict("results/local", "made")) == result.n_test


@pytest.mark.parametrize(
    "objective", [name for name in OBJECTIVES.names() if "graph" in OBJECTIVES[name].modalities]
)
def test_every_objective_pretrains_on_a_sampled_graph(objective, sampled):
    values = {"pretrain.epochs": 1, "pretrain.width": 8}
    backbone = backbone_for(objective, "gcn")
    runs = run("linear", backbone, communities(120), weights=f"pretrain:{objective}", epochs=1, set=values)
    assert runs.status[0] == "ok"


def test_a_run_on_a_sampled_graph_does_not_depend_on_which_runs_came_before(sampled):
    register_method("mine")(type("Mine", (Method,), {}))
    data = {"made": communities(300)}
    data["made"].edge_index = torch.from_numpy(network(0, reach=200, degree=40).edges.T // 2).long()
    run(["mine", "linear"], "gcn", data, weights="random", shots=2, epochs=2, out="after")
    run("linear", "gcn", data, weights="random", shots=2, epochs=2, out="alone")
    (after,) = (record for record in records("after") if record.spec.method.name == "linear")
    assert after.result.curve == records("alone")[0].result.curve


def test_damage_is_refused_on_a_sampled_graph(sampled):
    with pytest.raises(BenchmarkError, match="too large to be a batch"):
        run("gpf", "gcn", communities(120), weights="random", set={"noise_rate": 0.1})
