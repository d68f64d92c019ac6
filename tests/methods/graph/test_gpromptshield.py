import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.benchmark import BenchmarkError, run
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.methods.graph.gpromptshield import gpromptshield
from support.graphs import WIDTH, collection, communities, encoder, graph, graphs, path, together
from support.prompts import NODES, at, prepared_on_nodes
from support.samples import build

NO_PENALTIES = {"smoothness_weight": 0, "alignment_weight": 0, "overlap_weight": 0}


def shield(**options):
    return build("gpromptshield", encoder("gcn"), NODES, **options)


def test_an_edge_moves_a_node_between_groups_and_a_node_gets_the_mean_of_its_groups_prompts():
    method = shield()
    unlike, low_degree, others = (offset.vector[0] for offset in method.offsets)
    x = torch.eye(WIDTH)[[0, 0, 0, 0, 1]]

    def offsets(*edges):
        return method.input_offsets(together(graph(5, edges=[(0, 1), (0, 2), *edges]))._replace(x=x))

    assert_close(offsets()[[0, 4]], torch.stack([low_degree, low_degree]))
    assert_close(offsets((0, 4))[[0, 4]], torch.stack([others, (unlike + low_degree) / 2]))


@pytest.mark.parametrize(("plain", "options"), [("gpf", {}), ("gpf_plus", {"bases": 4})])
def test_one_group_without_pruning_or_penalties_is_gpf(plain, options):
    method = shield(low_similarity=None, low_degree=None, prune_below=-1, **NO_PENALTIES, **options)
    reference = build(plain, method.backbone, NODES, **options)
    reference.load_state_dict(method.state_dict())
    batch = Batch(at(graphs(20), 0, 1, 2), torch.arange(3))
    assert_close(method(batch.inputs), reference(batch.inputs))
    assert_close(method.training_step(batch), reference.training_step(batch))


@pytest.mark.parametrize("threshold", [0, -1])
def test_a_pruned_edge_carries_no_message_in_evaluation(threshold):
    batch = at(together(path(3)), 0)._replace(x=(10 * torch.tensor([[1.0], [1], [-1]])).repeat(1, WIDTH))
    batch.x.requires_grad_()
    shield(prune_below=threshold)(batch).sum().backward()
    assert batch.x.grad.any(1).tolist() == [True, True, threshold == -1]


def test_the_penalties_are_the_sources_with_a_row_for_each_edge(monkeypatch):
    monkeypatch.setattr(gpromptshield, "VALUES_AT_ONCE", 5 * WIDTH)
    method, batch = shield(), Batch(at(graphs(30), 0, 1, 2), torch.arange(3))
    edges = batch.inputs.edge_index
    x = batch.inputs.x + method.input_offsets(batch.inputs)
    pruned = batch.inputs._replace(x=x).keep_edges(F.cosine_similarity(*x[edges]) >= 0.15)
    nodes, _ = method.backbone.encode_nodes(pruned)
    groups = method.groups(batch.inputs).T.bool()
    alignment = sum(
        F.kl_div(nodes[own].mean(0).log_softmax(0), nodes[~own].mean(0).softmax(0), reduction="sum") / 128
        for own in groups[:2]
    )
    jaccard = (groups[:, None] & groups).sum(-1) / (groups[:, None] | groups).sum(-1)
    prompts = F.normalize(torch.cat([offset.vector for offset in method.offsets]))
    penalties = (
        0.1 * F.mse_loss(*nodes[edges]) + 0.3 * alignment + 0.2 * (prompts @ prompts.T - jaccard).norm()
    )
    expected = F.cross_entropy(method.head(nodes[:3]), batch.labels) + penalties
    assert_close(method.training_step(batch), expected, rtol=0, atol=1e-6)


def test_pseudo_labels_go_to_sure_unlabelled_nodes_and_join_the_loss():
    method, _, batch = prepared_on_nodes("gpromptshield", encoder("gcn"), pseudo_labels=4, **NO_PENALTIES)
    nodes = method.pseudo_nodes
    assert nodes.min() >= 9
    assert method.pseudo_classes.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert (nodes % 3 == method.pseudo_classes).sum() >= 10
    logits = method(at(batch.inputs, *range(9), *nodes))
    labels = torch.cat([batch.labels, method.pseudo_classes])
    assert_close(method.training_step(batch), F.cross_entropy(logits, labels))


@pytest.mark.parametrize("bases", [1, 4])
def test_its_random_start_does_not_swamp_small_features(bases):
    def accuracy(scale):
        data = communities(300)
        data.x = scale * data.x
        values = {"bases": bases, "epochs": 1, "lr": 1e-9, "prompt_lr": 1e-9}
        return run("gpromptshield", "gcn", {"made": data}, weights="random", set=values).test.item()

    assert accuracy(0.001) == pytest.approx(accuracy(0.5), abs=3)


def test_pseudo_labels_are_refused_on_many_graphs():
    with pytest.raises(BenchmarkError, match="one class for each node"):
        run("gpromptshield", "gcn", collection(), weights="random", set={"pseudo_labels": 2}, debug=True)


def test_it_beats_gpf_on_a_graph_poisoned_with_edges_between_classes():
    data = communities(150)
    data.x = 3 * data.x
    starts = torch.arange(150).repeat(6)
    ends = torch.randint(150, (900,), generator=torch.Generator().manual_seed(0))
    data.edge_index = torch.cat(
        [data.edge_index, torch.stack([starts, ends])[:, starts % 3 != ends % 3]], dim=1
    )
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(150) // 50 == part for part in range(3))
    plain, shielded = run(["gpf", "gpromptshield"], "gcn", data, weights="random", epochs=30).test
    assert shielded > plain + 10
