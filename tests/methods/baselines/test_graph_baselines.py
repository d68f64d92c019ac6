"""Each baseline on graphs against its definition."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from torch_geometric.nn import LabelPropagation, SGConv

from graphprompt_bench.benchmark import BenchmarkError, Task, predict, run
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.benchmark.core.graphs import PackedGraphs, SingleGraph, pointers
from graphprompt_bench.benchmark.core.registry import METHODS
from graphprompt_bench.methods.baselines import h2gcn
from support.graphs import communities, write_network
from support.records import saved

NODE_CLASSES = Task("multiclass", tuple("abc"), "node")


def fit(method, task, inputs, labels, train, val=(), **options):
    torch.manual_seed(0)
    estimator = METHODS[method](task, METHODS[method].Options.parse(options), seed=0)
    estimator.fit(*(Samples(inputs, own, labels[own]) for own in (np.array(train), np.array(val, int))))
    return estimator


def outputs(estimator, inputs):
    return estimator.predict(Samples(inputs, np.arange(len(inputs))))


def network(data, weights=None):
    nodes = np.arange(len(data.x))[:, None]
    return SingleGraph(data.x.numpy(), data.edge_index.T.numpy(), nodes, edge_weight=weights)


def test_sgc_is_a_linear_model_on_pygs_propagated_features():
    data = communities()
    weights = 1 + data.edge_index.sum(0) % 3.0
    graph, labels = network(data, weights.numpy()), data.y.float().numpy()[:, None]
    fitted = fit("sgc", Task("regression", ("y",), "node"), graph, labels, range(30), hops=3, l2_penalty=0.5)

    convolution = SGConv(6, 6, K=3)
    convolution.lin = torch.nn.Identity()
    scaled = (data.x - data.x.mean(0)) / (data.x.amax(0) - data.x.amin(0))
    features = convolution(scaled, data.edge_index, weights).numpy()
    features /= np.linalg.norm(features[:30], axis=1).mean()
    expected = Ridge(0.5).fit(features[:30], labels[:30, 0]).predict(features)
    np.testing.assert_allclose(outputs(fitted, graph)[:, 0], expected, atol=1e-3)


@pytest.mark.parametrize(("validation_size", "is_chosen"), [(60, True), (9, False)])
def test_sgc_chooses_its_hops_only_on_enough_validation_nodes(validation_size, is_chosen):
    data = communities(150)
    features = data.x.numpy()
    graph = network(data)
    labels = np.zeros((150, 1), np.float32)
    np.add.at(labels[:, 0], graph.edges[:, 1], features[graph.edges[:, 0], 5])  # a sum over one hop
    val = range(90, 90 + validation_size)
    fitted = fit("sgc", Task("regression", ("y",), "node"), graph, labels + features[:, 5:], range(90), val)
    assert fitted.save()["hops"] == (1 if is_chosen else 2)


def test_label_propagation_is_pygs():
    data = communities()
    fitted = fit(
        "label_propagation", NODE_CLASSES, network(data), data.y.numpy(), range(9), range(9, 30), spread=0.8
    )
    spread = LabelPropagation(50, 0.8)(
        data.y, data.edge_index, torch.arange(60) < 9, post_step=lambda own: own
    )
    expected = spread / spread.sum(1, keepdim=True)
    np.testing.assert_allclose(np.exp(outputs(fitted, network(data))), expected, atol=1e-4)


def test_a_node_that_no_label_reaches_gets_the_training_frequencies():
    graph = SingleGraph(np.zeros((5, 1)), np.array([[0, 1], [1, 0]]), np.arange(5)[:, None])
    fitted = fit("label_propagation", NODE_CLASSES, graph, np.array([0, 0, 0, 1, 2]), range(4))
    np.testing.assert_allclose(np.exp(outputs(fitted, graph)[4]), [0.75, 0.25, 0], atol=1e-4)


def test_only_label_propagation_refuses_another_graph(tmp_path):
    town = write_network(tmp_path / "town", communities())
    other = write_network(tmp_path / "other", communities(seed=1))
    sgc, mlp, propagation = run(["sgc", "mlp", "label_propagation"], dataset=town).itertuples()
    for row, source in ((sgc, other), (mlp, other), (propagation, town)):
        assert np.mean(predict(saved(row), source).prediction == [*"abc" * 20]) > 0.75
    with pytest.raises(BenchmarkError, match="only on the graph that it was trained on"):
        predict(saved(propagation), other)


def test_the_mlp_learns_what_no_linear_model_can_in_any_units_and_reads_no_edges():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (200, 2))
    features = (signs + rng.normal(0, 0.2, (200, 2))) * [1e4, 1e-3] + [1e6, 0]
    labels, nodes = (signs.prod(1) > 0).astype(np.int64), np.arange(200)[:, None]
    graph, rewired = (SingleGraph(features, rng.integers(200, size=(400, 2)), nodes) for _ in range(2))
    fitted = fit("mlp", NODE_CLASSES, graph, labels, range(100))
    assert np.mean(outputs(fitted, graph).argmax(1) == labels) > 0.95
    np.testing.assert_array_equal(outputs(fitted, graph), outputs(fitted, rewired))


def packed(graphs, features):
    edges = [np.array(graph.to_directed().edges) for graph in graphs]
    sizes = pointers([*map(len, graphs)]), pointers([*map(len, edges)])
    return PackedGraphs("graph", features, np.concatenate(edges), np.zeros((sizes[1][-1], 0)), *sizes)


def test_wl_kernel_is_kernel_ridge_regression_on_the_normalised_subtree_kernel():
    rng = np.random.default_rng(0)
    graphs = [nx.gnm_random_graph(7, 8, seed=seed) for seed in range(30)]
    kinds, labels = rng.integers(2, size=(30, 7)), rng.normal(size=(30, 1))
    counts = []
    for graph, own in zip(graphs, kinds, strict=True):
        colours = [str(kind) for kind in own]
        counts.append(Counter(colours))
        for _ in range(2):
            colours = [(colours[node], *sorted(colours[other] for other in graph[node])) for node in graph]
            counts[-1].update(colours)
    kernel = np.array(
        [[sum(one[key] * other[key] for key in one) for other in counts] for one in counts], float
    )
    kernel /= np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))
    kernel += 1e6  # an intercept that is all but free
    expected = kernel[:, :20] @ np.linalg.solve(kernel[:20, :20] + 0.1 * np.eye(20), labels[:20])

    inputs = packed(graphs, np.eye(2)[kinds.flatten()])
    fitted = fit("wl_kernel", Task("regression", ("y",)), inputs, labels, range(20), rounds=2, l2_penalty=0.1)
    np.testing.assert_allclose(outputs(fitted, inputs), expected, atol=1e-3)


def test_wl_kernel_reads_structure_alone_where_features_are_continuous():
    graphs = [nx.path_graph(6), nx.star_graph(5)] * 10
    inputs, labels = packed(graphs, np.random.default_rng(0).normal(size=(120, 2))), np.arange(20) % 2
    fitted = fit("wl_kernel", Task("multiclass", tuple("ab")), inputs, labels, range(10))
    assert outputs(fitted, inputs).argmax(1).tolist() == labels.tolist()


def test_h2gcn_joins_two_rounds_over_the_nodes_exactly_one_and_two_hops_away():
    data = communities()
    data.edge_index = data.edge_index[:, (data.edge_index != 7).all(0)]  # one node is isolated
    graph = network(data, weights=np.full(data.num_edges, 3.0))
    fitted = fit("h2gcn", NODE_CLASSES, graph, data.y.numpy(), range(30), hidden_units=4)

    links = nx.empty_graph(len(data.x))
    links.add_edges_from(graph.edges.tolist())
    distances = nx.floyd_warshall_numpy(links)
    rings = []
    for hops in (1, 2):
        scales = (distances == hops).sum(1).clip(min=1) ** -0.5
        rings.append(scales[:, None] * (distances == hops) * scales)
    first_weight, first_bias, last_weight, last_bias = map(np.asarray, fitted.network.state_dict().values())
    rounds = [np.maximum(fitted.scaling.apply(graph.x) @ first_weight.T + first_bias, 0)]
    for _ in range(2):
        rounds.append(np.hstack([ring @ rounds[-1] for ring in rings]))
    np.testing.assert_allclose(
        outputs(fitted, graph), np.hstack(rounds) @ last_weight.T + last_bias, atol=1e-4
    )


def test_h2gcn_refuses_a_graph_with_too_many_two_hop_pairs(monkeypatch):
    monkeypatch.setattr(h2gcn, "MOST_TWO_HOP_PAIRS", 100)
    with pytest.raises(BenchmarkError, match="two hops apart"):
        run("h2gcn", dataset=communities())
