import pytest
import torch
from sklearn.neighbors import kneighbors_graph
from torch.testing import assert_close

from graphprompt_bench.benchmark import run
from graphprompt_bench.methods.graph import uniprompt
from support.graphs import communities, encoder
from support.prompts import prepared_on_nodes
from support.samples import count_prompt


def dense(batch):
    """Rows are senders."""
    return torch.zeros(60, 60).index_put((*batch.edge_index,), batch.weights, accumulate=True)


@pytest.mark.parametrize("backbone", ["gcn", "gat", "graphsage", "gin"])
def test_with_full_retention_it_is_the_linear_probe(backbone):
    method, data, batch = prepared_on_nodes("uniprompt", encoder(backbone), retention=1)
    method.before_epoch(0, 1, data)
    assert_close(method.represent(batch.inputs), data.features())


def test_it_has_a_parameter_for_each_of_scikit_learns_nearest_neighbours(monkeypatch):
    monkeypatch.setattr(uniprompt, "SIMILARITIES_AT_ONCE", 7 * 60)
    method, _, batch = prepared_on_nodes("uniprompt", encoder("gcn"), neighbours=4)
    expected = kneighbors_graph(batch.inputs.x, 4, metric="cosine").nonzero()
    assert {*map(tuple, method.prompt_edges.T.tolist())} == {*zip(*expected, strict=True)}
    assert count_prompt(method) == 60 * 4


def test_fusion_accumulates_over_epochs_and_only_the_newest_share_has_a_gradient():
    method, data, batch = prepared_on_nodes("uniprompt", encoder("gcn"), neighbours=4, retention=0.8)
    degrees = 1 + dense(batch.inputs).sum(0)
    scale = (degrees * degrees[:, None]).sqrt()
    expected = dense(batch.inputs) / scale
    for epoch in range(3):
        method.edge_scores.data.normal_(1, 0.2)
        method.before_epoch(epoch, 3, data)
        weights = torch.nn.functional.elu(6 * method.edge_scores - 6) + 1
        expected = 0.8 * expected.detach() + 0.2 * torch.zeros(60, 60).index_put(
            (*method.prompt_edges,), weights
        )
    found = dense(method.input_graph(batch.inputs)) / scale
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(own.square().sum(), method.edge_scores) for own in (found, expected)))


def test_too_many_nodes_are_refused_before_training(monkeypatch):
    monkeypatch.setattr(uniprompt, "MOST_NODES", 59)
    runs = run(["uniprompt", "linear"], "gcn", communities(), weights="random", epochs=1)
    assert runs.status[0] == "unsupported"
    assert "at most 59, not 60" in runs.error[0]
