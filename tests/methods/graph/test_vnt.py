"""VNT's virtual nodes."""

import pytest
import torch
from torch.testing import assert_close

from support.graphs import communities, encoder, graph, together
from support.prompts import NODES, at, node_data
from support.samples import build


@pytest.mark.parametrize("name", ["graph_transformer", "graphormer", "sat", "sat_subgraph"])
def test_vnts_tokens_start_at_class_means_reach_isolated_nodes_and_have_no_order(name):
    backbone, batch = encoder(name), at(together(graph(4, edges=[(0, 1)])), 3)
    method, empty = build("vnt", backbone, NODES), build("vnt", backbone, NODES, tokens=0)
    method.prepare(data := node_data(method))
    empty.prepare(data)
    assert_close(method.tokens[:3].data, communities().x[:9].view(3, 3, -1).mean(0), atol=0.05, rtol=0)
    plain, prompted = backbone.features(batch), method.represent(batch)
    assert_close(empty.represent(batch), plain)
    assert len(method.tokens) == 9
    assert not torch.allclose(prompted, plain, atol=1e-2)
    method.tokens.data = method.tokens.data.flip(0)
    assert_close(method.represent(batch), prompted)
