"""GraphACL, DSSL and PSP's pre-training."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.backbones.objectives.neighbour_prediction import sample_neighbours
from graphprompt_bench.benchmark import run
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from support.graphs import communities, encoder, graph, graphs, together
from support.samples import CLASSES


def objective(name, **options):
    backbone = encoder("gcn").requires_grad_(True)
    backbone.dropout = 0
    torch.manual_seed(0)
    return OBJECTIVES[name](backbone, CLASSES, OBJECTIVES[name].Options.parse(options))


def test_neighbours_are_drawn_evenly_from_a_node_and_those_linked_to_it():
    torch.manual_seed(0)
    drawn = sample_neighbours(together(graph(4, edges=[(0, 1), (1, 2)])), torch.tensor([3, 1, 0]), 3000)
    expected = torch.tensor([[0, 0, 0, 1], [1 / 3, 1 / 3, 1 / 3, 0], [0.5, 0.5, 0, 0]])
    assert_close(F.one_hot(drawn).float().mean(1), expected, rtol=0.1, atol=0)


@pytest.mark.parametrize("name", ["graphacl", "dssl"])
def test_the_target_encoder_has_no_gradient_and_follows_the_moving_average(name):
    criterion = objective(name, target_decay=0.9).train()
    before = [tensor.clone() for tensor in criterion.target_encoder.parameters()]
    for tensor in criterion.backbone.parameters():
        tensor.data += 1
    criterion(graphs(12), None).backward()
    assert_close([*criterion.target_encoder.parameters()], [tensor + 0.1 for tensor in before])
    assert all(tensor.grad is None for tensor in criterion.target_encoder.parameters())


@pytest.mark.parametrize("sampled", [30, 10])
def test_graphacls_samples_estimate_the_loss_over_every_edge_and_every_pair(sampled):
    criterion, batch = objective("graphacl", temperature=0.5, sampled_nodes=sampled).eval(), graphs(30)
    nodes = criterion.nodes(batch)
    unit = F.normalize(nodes)
    positives = (F.normalize(criterion.projector(nodes)) @ unit.T / 0.5).exp()
    losses = -(positives / (positives + (unit @ unit.T / 0.5).exp().sum(1, keepdim=True))).log()
    linked = torch.eye(30).index_put((*batch.edge_index,), torch.tensor(1.0))
    expected = ((losses * linked).sum(1) / linked.sum(1)).mean()
    assert_close(torch.stack([criterion(batch, None) for _ in range(40)]).mean(), expected, rtol=0.03, atol=0)


@pytest.mark.parametrize("shift", [1, 0])
def test_dssls_prediction_of_a_neighbour_goes_through_the_edges_cluster(shift):
    criterion = objective("dssl", cluster_shift=shift, cluster_weight=0).train()
    criterion(graphs(12), None).backward()
    assert criterion.inference[0].weight.grad.any() == bool(shift)


def test_dssl_gains_nothing_from_moving_all_nodes_in_one_direction():
    criterion, found = objective("dssl").train(), []
    nodes, neighbours = torch.randn(20, 128), torch.randn(20, 5, 128)
    for offset in (0, 10):
        torch.manual_seed(0)
        found.append(criterion.loss(nodes + offset, neighbours + offset, 20))
    assert_close(*found)


def test_psp_contrasts_the_encoder_and_an_mlp_in_both_directions():
    criterion, batch = objective("psp").eval(), graphs(12)
    scores = F.normalize(criterion.mlp(batch.x)) @ F.normalize(criterion.nodes(batch)).T / 0.5
    expected = sum(F.cross_entropy(own, torch.arange(12)) for own in (scores, scores.T)) / 2
    assert_close(criterion(batch, None), expected)


def test_selfpro_learns_a_graphs_classes_from_graphacls_weights():
    runs = run(
        "selfpro", "gcn", communities(150), weights="pretrain:graphacl", shots=3, set={"pretrain.epochs": 5}
    )
    assert runs.test[0] > 80
