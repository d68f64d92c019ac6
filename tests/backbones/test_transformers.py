"""Graphormer and SAT, by the properties that a look-alike would lack."""

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch_geometric.utils import k_hop_subgraph

from graphprompt_bench.backbones.gnn.transformers import attention, graphormer, subgraphs
from graphprompt_bench.backbones.gnn.transformers.sat import SAT, SubgraphSAT
from graphprompt_bench.benchmark import BenchmarkError, DataRequest, create_backbone, run
from graphprompt_bench.benchmark.core.sites import EdgeOffsets, Prompt, VirtualNodes
from graphprompt_bench.datasets.sources import load_dataset
from support.graphs import WIDTH, collection, encoder, graph, graphs, path, together
from support.oracles import known_outputs
from support.samples import batch_of, build, randomise

NAMES = ["graphormer", "sat", "sat_subgraph"]
RELEASED = "checkpoints/sat/sat_mutagenicity.pth"
HEXAGON = [(node, (node + 1) % 6) for node in range(6)]
TRIANGLES = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)]


def with_large_biases(backbone):
    """Graphormer's start too small to move an output by much."""
    torch.manual_seed(0)
    if hasattr(backbone, "pair_bias"):
        randomise(backbone.pair_bias, 1)
    return backbone


def ignores_edges(backbone):
    first, second = graph(9), graph(9, edges=HEXAGON)
    second.x = first.x
    return torch.allclose(backbone.features(first), backbone.features(second), atol=1e-5)


def tells_a_hexagon_from_two_triangles(backbone):
    batch = together(graph(6, edges=HEXAGON), graph(6, edges=TRIANGLES))
    hexagon, triangles = backbone.eval().features(batch._replace(x=torch.ones(12, WIDTH)))
    return not torch.allclose(hexagon, triangles, atol=1e-4)


def test_graphormer_tells_apart_what_message_passing_cannot():
    assert tells_a_hexagon_from_two_triangles(with_large_biases(encoder("graphormer")))
    assert not tells_a_hexagon_from_two_triangles(encoder("gcn"))


def test_of_sats_forms_only_the_subgraphs_tell_apart_what_message_passing_cannot():
    """Among equal values no attention weights can matter, so it takes the class token's other value."""
    torch.manual_seed(0)
    assert tells_a_hexagon_from_two_triangles(SubgraphSAT(WIDTH, 16, 2, class_token=True))
    assert not tells_a_hexagon_from_two_triangles(SAT(WIDTH, 16, 2, class_token=True))


def test_graphormer_sees_edges_only_through_its_biases_and_degrees():
    backbone = encoder("graphormer")
    backbone.degrees.zero_()
    assert not ignores_edges(with_large_biases(backbone))
    backbone.pair_bias.distances.zero_()
    assert ignores_edges(backbone)


def test_graphormers_layer_is_its_equations(tmp_path):
    backbone = with_large_biases(create_backbone("graphormer", "random"))
    backbone.blocks = backbone.blocks[:1]
    (block,), tables = backbone.blocks, backbone.pair_bias
    batch = batch_of(["C/C=C/CC#CCC(=O)N.O"], tmp_path)
    network = nx.Graph()
    network.add_nodes_from(range(11))
    bonds = dict(zip(map(tuple, batch.edge_index.T.tolist()), batch.edge_attr, strict=True))
    network.add_edges_from(bonds)

    bias = tables.token.repeat(12, 12, 1)
    bias[1:, 1:] = tables.distances[-1]
    for source, paths in nx.all_pairs_shortest_path(network):
        for target, nodes in paths.items():
            steps = [
                matrix @ (tables.bond_types[bonds[edge][0]] + tables.bond_directions[bonds[edge][1]]) / 2
                for edge, matrix in zip(
                    nx.utils.pairwise(nodes), tables.steps.weight.split(8, 1), strict=False
                )
            ]
            bias[1 + source, 1 + target] = tables.distances[len(nodes) - 1] + sum(steps) / max(1, len(steps))
    atoms = backbone.embed(batch).x + backbone.degrees[[degree for _, degree in network.degree]]
    rows = backbone.input_norm(torch.cat([backbone.cls_token, atoms]))
    queries, keys, values = block.self_attn.qkv(rows).view(12, 3, 8, 16).unbind(1)
    weights = (torch.einsum("ihc,jhc->ijh", queries, keys) / 4 + bias).softmax(1)
    attended = torch.einsum("ijh,jhc->ihc", weights, values).flatten(1)
    rows = block.norm1(rows + block.self_attn.out_proj(attended))
    rows = block.norm2(rows + block.linear2(F.gelu(block.linear1(rows))))

    assert_close(backbone.features(batch), rows[:1], atol=1e-4, rtol=0)
    assert_close(backbone.encode_nodes(batch)[0], rows[1:], atol=1e-4, rtol=0)


def test_graphormer_does_not_break_ties_between_paths_by_the_atoms_order(tmp_path):
    backbone = with_large_biases(create_backbone("graphormer", "random"))
    first, second = backbone.features(batch_of(["C1=CCCNC1", "N1CCC=CC1"], tmp_path))
    assert_close(first, second)


def test_graphormers_queries_taken_in_pieces_give_the_same_outputs_and_gradients(monkeypatch):
    backbone, batch = with_large_biases(encoder("graphormer")).requires_grad_(), graphs(9, 40, 12)

    def outputs_and_gradients():
        outputs = backbone.features(batch)
        return outputs, torch.autograd.grad(outputs.sin().sum(), list(backbone.parameters()))

    whole = outputs_and_gradients()
    for module in attention, graphormer:
        monkeypatch.setattr(module, "PAIRS_AT_ONCE", 300)
    assert_close(outputs_and_gradients(), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_keeps_no_matrix_of_scores(name, monkeypatch):
    monkeypatch.setattr(graphormer, "PAIRS_AT_ONCE", 2**16)
    backbone = encoder(name).train().requires_grad_()
    backbone.blocks = backbone.blocks[:1]
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda own: sizes.append(own.numel()) or own, lambda own: own
    ):
        backbone.features(path(700))
    assert max(sizes) < 700**2


def test_sat_sees_edges_only_through_its_queries_and_keys():
    backbone = SAT(WIDTH, 16, 2, class_token=True).requires_grad_(False).eval()
    assert not ignores_edges(backbone)
    for block in backbone.blocks:
        block.self_attn.to_qk.weight[16:] = 0
    assert ignores_edges(backbone)


@pytest.mark.parametrize("class_token", [True, False])
def test_sat_without_hops_sees_edges_only_through_its_degree_factor(class_token):
    assert ignores_edges(SAT(WIDTH, 16, 2, hops=0, class_token=class_token).eval()) == class_token


def test_sats_released_checkpoint_matches_the_authors_code(real_data):
    backbone = create_backbone("sat", real_data / RELEASED)
    molecules = load_dataset("mutagenicity", DataRequest(real_data)).inputs.batch(np.arange(8))
    np.testing.assert_allclose(backbone.features(molecules), known_outputs("sat")["embeddings"], atol=1e-4)


def test_sats_released_checkpoint_is_not_scored_on_the_labels_that_it_learned(real_data):
    with pytest.raises(BenchmarkError, match="learned labels of mutagenicity"):
        run("linear", "sat", "mutagenicity", weights=real_data / RELEASED, data_root=real_data, epochs=1)


@pytest.mark.parametrize("seed", range(3))
def test_subgraphs_are_pygs(seed):
    data = graph(30, seed)
    copies = subgraphs.induced_subgraphs(together(data), 2)
    centres = copies.batch.graph_of_node[copies.batch.edge_index[0]]
    for centre in range(30):
        nodes, edges, _, _ = k_hop_subgraph(centre, 2, data.edge_index, num_nodes=30)
        assert copies.nodes[copies.batch.graph_of_node == centre].equal(nodes)
        own_edges = copies.nodes[copies.batch.edge_index[:, centres == centre]]
        assert sorted(own_edges.T.tolist()) == sorted(edges.T.tolist())


class Everywhere(Prompt):
    """Virtual nodes that the second layer carries on, and edge offsets that depend on their edges."""

    def virtual_nodes(self, layer):
        count = {0: 2, 2: 3}.get(layer.index)
        return count and VirtualNodes(torch.eye(count, layer.peers.shape[1]))

    def messages(self, features, layer):
        senders, receivers = layer.edges
        return EdgeOffsets(
            torch.eye(2, features.shape[1]), features[senders, :2] - features[receivers, 2:4] / 2
        )


@pytest.mark.parametrize("prompt", [Prompt(), Everywhere()], ids=["plain", "prompted"])
@pytest.mark.parametrize("name", NAMES)
def test_padding_changes_nothing(name, prompt):
    backbone = with_large_biases(encoder(name))
    members = [graph(size, size) for size in (9, 40, 1, 12, 33)]
    alone = torch.cat([backbone.encode(member, prompt) for member in members])
    assert_close(backbone.encode(together(*members), prompt), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_without_nodes_changes_no_other_and_no_gradient_is_nan(name):
    backbone, batch = encoder(name), graphs(5, 7, 30)
    x = batch.x.requires_grad_()
    kept = batch.graph_of_node != 1
    nodes = backbone.encode_nodes(batch.keep_nodes(kept))[0]
    assert_close(nodes, backbone.encode_nodes(batch)[0][kept], atol=1e-4, rtol=0)
    assert torch.autograd.grad(nodes.sin().sum(), x)[0].isfinite().all()


@pytest.mark.parametrize(("name", "size"), [("graphormer", 6_001), ("sat", 20_001)])
def test_a_graph_too_large_for_full_attention_is_refused(name, size):
    with pytest.raises(BenchmarkError, match=f"at most {size - 1:,}, and one has {size:,}"):
        encoder(name).features(graph(size))


def test_the_subgraphs_of_a_large_hub_are_refused(monkeypatch):
    monkeypatch.setattr(subgraphs, "MOST_NODE_COPIES", 1000)
    with pytest.raises(BenchmarkError, match="Use sat"):
        encoder("sat_subgraph").features(graph(40, edges=[(0, node) for node in range(1, 40)]))


def test_a_width_that_the_heads_do_not_divide_is_refused():
    with pytest.raises(BenchmarkError, match="8 heads"):
        run("linear", "sat", collection(), set={"pretrain.width": 12})


@pytest.mark.parametrize("name", ["graphormer", "sat"])
def test_accelerate_trains_their_seeds_one_by_one(name, molecules):
    runs = run("gpf", name, molecules, weights="random", seeds=[0, 1], epochs=1, set="accelerate=true")
    assert runs.status.tolist() == ["ok", "ok"]


@pytest.mark.parametrize("name", ["relief", "gpromptshield"])
def test_a_method_that_trains_on_pooled_nodes_predicts_from_them_too(name):
    method, batch = build(name, encoder("graphormer")), graphs(3, 4)
    nodes, prompted = method.backbone.encode_nodes(batch, method)
    assert_close(method.represent(batch), method.backbone.read_out(nodes, prompted))
