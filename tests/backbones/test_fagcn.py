"""FAGCN's signed messages."""

import torch
from torch.testing import assert_close
from torch_geometric.nn import FAConv

from graphprompt_bench.benchmark import create_backbone
from support.graphs import encoder, graph, graphs
from support.samples import batch_of


def test_it_equals_pygs_layers_with_the_same_weights():
    backbone, batch = encoder("fagcn"), graphs(7, 1, 12)
    batch.x.requires_grad_()
    expected = first = backbone.embedding(batch.x).relu()
    for block in backbone.blocks:
        theirs = FAConv(128, eps=0.3, add_self_loops=False)
        theirs.att_r.weight.data, theirs.att_l.weight.data = block.gate.weight.split(1)
        block.gate.bias.zero_()  # PyG's has none
        expected = theirs(expected, first, batch.edge_index)
    actual = backbone.encode_nodes(batch)[0]
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(own.square().sum(), batch.x) for own in (actual, expected)))


def test_an_edge_can_weigh_negatively():
    backbone, pair = encoder("fagcn"), graph(2, edges=[(0, 1)])
    backbone.blocks = backbone.blocks[:1]
    backbone.blocks[0].gate.bias.fill_(-100)
    first = backbone.embedding(pair.x).relu()
    assert_close(backbone.encode_nodes(pair)[0], 0.3 * first - first.flip(0))


def test_it_reads_a_molecules_bonds(tmp_path):
    single, double = create_backbone("fagcn", "random").features(batch_of(["CCO", "CC=O"], tmp_path))
    assert not torch.allclose(single, double, atol=1e-3)
