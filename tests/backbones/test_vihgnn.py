from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.backbones.vig import clustering, vihgnn
from graphprompt_bench.benchmark.core.sites import VirtualNodes
from support.oracles import assert_matches, known_outputs, load, oracle_state
from support.samples import images


def start_of(nodes, hyperedges, seed):
    return torch.from_numpy(np.random.default_rng([0, seed]).random((*nodes.shape[:2], hyperedges)))


def padded_with_the_last(counts, axis):
    """The authors pad each list of indices to the batch's longest with -1, which then counts as a member."""
    lengths = counts.sum(axis)
    counts.select(axis, -1).add_(lengths.max() - lengths)
    return counts


@torch.no_grad()
def authors_memberships(nodes, hyperedges, seed):
    """Our rounds, from the authors' draw, until the whole batch has converged."""
    refine = partial(clustering.refine, points=nodes, squared_lengths=nodes.square().sum(2, keepdim=True))
    memberships = refine(F.normalize(start_of(nodes, hyperedges, seed), p=1, dim=2))
    for _ in range(14):
        earlier, memberships = memberships, refine(memberships)
        if (memberships - earlier).norm() < 1e-3:
            break
    return memberships


def authors_incidence(nodes, hyperedges, seed):
    memberships = authors_memberships(nodes, hyperedges, seed)
    as_one_image = clustering.assign(memberships.flatten(0, 1)[None])
    sends, receives = (mask.view_as(memberships).double() for mask in as_one_image)
    return padded_with_the_last(sends, 1), padded_with_the_last(receives, 2)


@pytest.mark.parametrize("name", ["vihgnn_ti", "vihgnn_iso_ti"])
def test_under_the_authors_rules_it_matches_their_outputs_and_gradients(name, tmp_path, monkeypatch):
    monkeypatch.setattr(vihgnn, "incidence", authors_incidence)
    monkeypatch.setattr(clustering, "TIED_WITHIN", 0)
    model = load(name, oracle_state(name), tmp_path)
    assert_matches(known_outputs(name), model, lambda batch: model.pretrained_logits(model.features(batch)))


def test_clustering_matches_the_authors_up_to_where_it_stops():
    known = known_outputs("vihgnn_ti")
    nodes = torch.from_numpy(known["clustering:nodes"])
    np.testing.assert_allclose(authors_memberships(nodes, 4, 0), known["clustering:memberships"], atol=1e-8)
    memberships = clustering.fuzzy_c_means(nodes, start_of(nodes, 4, seed=0))
    np.testing.assert_allclose(memberships, known["clustering:memberships"], atol=1e-3)
    np.testing.assert_array_equal(clustering.assign(memberships)[0], known["clustering:members"])


def test_each_image_stops_and_sets_its_threshold_alone():
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(2, 60, 40, generator=generator)
    clusters = 10 * torch.randn(3, 40, generator=generator).repeat(20, 1)
    nodes = torch.stack([noise[0], noise[1] + clusters])
    together = clustering.incidence(nodes, 25, seed=0)
    alone = zip(*(clustering.incidence(image[None], 25, seed=0) for image in nodes), strict=True)
    assert_close(together, tuple(map(torch.cat, alone)), rtol=0, atol=0)


def test_collapsed_clusters_are_not_decided_by_rounding():
    nodes = torch.randn(1, 196, 192, generator=torch.Generator().manual_seed(0))
    rounded_otherwise = nodes.nextafter(nodes.roll(1))
    assert_close(*(clustering.incidence(own, 25, seed=0) for own in (nodes, rounded_otherwise)))


@pytest.mark.parametrize("name", ["vihgnn_ti", "vihgnn_iso_ti"])
def test_in_float32_features_depend_neither_on_the_batch_nor_on_the_seed(name, tmp_path):
    model = load(name, oracle_state(name), tmp_path, torch.float32)
    batch = images(4, size=96)
    torch.manual_seed(0)
    together = model.features(batch)
    torch.manual_seed(1)
    alone = torch.cat([model.features(image[None]) for image in batch])
    assert_close(alone, together, rtol=1e-4, atol=1e-4)


def test_a_virtual_node_joins_the_hyperedge_of_its_most_similar_node():
    nodes = torch.tensor([[[1.0, 0], [3, 1], [0, 5]]])
    graph = vihgnn.Hypergraph(0, {}, (1, 3))
    graph.sends = graph.receives = torch.tensor([[[1.0, 0, 0], [1, 0, 0], [0, 1, 0]]])
    virtual = torch.tensor([[8.0, -1]])
    means = graph.hyperedge_means(nodes, *graph.link(nodes, VirtualNodes(virtual, links=1)))
    assert means.tolist() == [[[4, 0], [0, 5], [0, 0]]]
    assert graph.neighbour_mean(nodes, virtual).tolist() == [[[4, 0], [4, 0], [0, 5]]]
