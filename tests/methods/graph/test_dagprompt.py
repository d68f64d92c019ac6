import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.benchmark.core.method import Batch
from support.graphs import WIDTH, encoder, graphs, path, together
from support.prompts import NODES, at, prepared_on_nodes, without_edges
from support.samples import build, randomise


def on_graphs(**options):
    method = build("dagprompt", encoder("gcn"), **options)
    method.means = torch.randn_like(method.offsets)
    return method, Batch(graphs(5, 6, 7), torch.arange(3))


def test_the_encoder_starts_as_the_frozen_one_and_its_adapters_then_move():
    method, batch = on_graphs()
    frozen = method.backbone(batch.inputs)
    assert_close(method.represent(batch.inputs)[:, -128:], frozen)
    method.training_step(batch).backward()
    torch.optim.Adam(method.parameters(), 0.01).step()
    assert all(factors.up.any() for factors in method.factors)
    assert not torch.allclose(method.represent(batch.inputs)[:, -128:], frozen, atol=1e-4)


@pytest.mark.parametrize("decay", [1, 0.5])
def test_a_subgraphs_edges_are_ignored_only_at_a_decay_of_one(decay):
    method, batch = on_graphs(layer_decay=decay)
    randomise(method)
    assert torch.allclose(method(batch.inputs), method(without_edges(batch.inputs))) == (decay == 1)


def test_each_layer_has_its_own_loss_and_the_mixtures_loss_trains_only_gamma():
    method, batch = on_graphs()
    logits = method.layer_logits(method.represent(batch.inputs))
    by_layer = sum(F.cross_entropy(logits[..., layer], batch.labels) for layer in range(3))
    method.training_step(batch).backward()
    assert_close(method.prompts.grad, *torch.autograd.grad(by_layer, method.prompts))
    assert method.log_gamma_factors.grad.all()
    assert_close(method(batch.inputs), logits @ torch.tensor([0.5, 0.25, 0.125]))


def test_a_node_is_read_out_from_two_hops():
    method, batch = build("dagprompt", encoder("gcn"), NODES), at(together(path(6)), 0)
    batch.x.requires_grad_()
    method.represent(batch)[:, :WIDTH].sum().backward()
    assert batch.x.grad.any(1).tolist() == [True] * 3 + [False] * 3


def test_learned_edge_weights_train_and_follow_their_edges_in_a_changed_graph():
    method, _, batch = prepared_on_nodes("dagprompt", encoder("gcn"), edge_weights=True)
    method.training_step(batch).backward()
    assert method.edge_weights.factors.grad.any()
    method.edge_weights.factors.data.uniform_(2, 3)
    graph = batch.inputs
    kept = torch.arange(graph.edge_index.shape[1]) % 2 == 0
    changed = graph.keep_edges(kept).add_edges(torch.tensor([[0], [30]]))
    expected = F.pad(method.edge_weights(graph).weights[kept], (0, 1), value=1)
    assert_close(method.edge_weights(changed).weights, expected)
