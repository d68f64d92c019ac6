import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.backbones.kernels import axial
from graphprompt_bench.backbones.vig.axial_graph import AxialGraph, GreedyGraph
from graphprompt_bench.benchmark.core.sites import VirtualNodes


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("virtual_count", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_gives_the_portable_values_and_gradients_even_with_ties(sign, virtual_count, seed):
    keys = normal(2, 12 + virtual_count, 19, seed=seed).round().requires_grad_()
    neighbours = torch.randint(12, (2, 12, 4), generator=torch.Generator().manual_seed(seed))
    neighbours[..., 0] = torch.arange(12)
    links = normal(2, 12, virtual_count, seed=seed) > 0
    results = []
    for function in (axial.with_largest_difference, axial.portable_with_largest_difference):
        output = function(keys, neighbours, links, sign)
        results.append((output, torch.autograd.grad(output, keys, normal(*output.shape))))
    assert_close(*results)


def test_the_distance_kernel_gives_the_portable_values():
    nodes = normal(2, 12, 19)
    candidates = torch.randint(12, (12, 5), generator=torch.Generator().manual_seed(0))
    assert_close(axial.l1_distances(nodes, candidates), axial.portable_l1_distances(nodes, candidates))


def test_a_node_hears_every_second_patch_above_it_and_to_its_left():
    graph = AxialGraph(0, {}, (7, 5), step=2)
    graph.aggregate(normal(1, 35, 4), None, sign=-1)
    assert [divmod(node, 5) for node in graph.candidates[0].tolist()] == [
        *[(0, 0), (5, 0), (3, 0), (1, 0)],
        *[(0, 3), (0, 1)],
    ]


@pytest.mark.parametrize(("kind", "sign"), [(AxialGraph, -1), (GreedyGraph, 1)])
def test_messages_and_means_run_over_neighbours_and_linked_virtual_nodes(kind, sign):
    nodes, virtual, extra_keys = normal(2, 30, 6), normal(3, 6, seed=1), normal(2, 6, seed=2)
    graph = kind(0, {}, (5, 6), step=2)
    output = graph.aggregate(nodes, VirtualNodes(virtual, links=4, keys=extra_keys), sign)

    adjacent = (F.one_hot(graph.candidates, 30) * graph.kept[..., None]).any(2)
    similarity = F.normalize(nodes, dim=2) @ virtual.T
    linked = similarity >= similarity.topk(4, dim=1).values[:, -1:]
    hears = torch.cat([adjacent, linked, torch.ones(2, 30, 2, dtype=torch.bool)], dim=2)
    senders = torch.cat([nodes, torch.cat([virtual, extra_keys]).expand(2, -1, -1)], dim=1)
    differences = sign * (senders[:, None] - nodes[:, :, None])
    messages = differences.where(hears[..., None], -torch.inf).amax(2)
    assert_close(output, torch.cat([nodes, messages], dim=2))

    shares = F.normalize(hears[..., :-2].double(), p=1, dim=2)
    assert_close(graph.neighbour_mean(nodes, virtual), shares @ senders[:, :-2])


def test_greedy_edges_are_some_of_the_candidates_and_ignore_a_shift_or_scale():
    nodes = normal(2, 36, 6)
    graphs = [GreedyGraph(0, {}, (6, 6), step=1) for _ in range(2)]
    graphs[0].aggregate(nodes, None, sign=1)
    graphs[1].aggregate(3 * nodes + normal(6), None, sign=1)
    assert 0 < graphs[0].kept[..., 1:].double().mean() < 0.5
    assert torch.equal(graphs[0].kept, graphs[1].kept)
