"""G2PM's walks, encoder and objective."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from graphprompt_bench.backbones.gnn.g2pm.walks import NO_EDGE, STEPS, Walks, fresh_draws, walk
from graphprompt_bench.benchmark import BenchmarkError, create_backbone, predict, pretrain, run
from graphprompt_bench.benchmark.core.backbone import EncoderSize
from graphprompt_bench.benchmark.core.backbone_loading import untrained_backbone
from graphprompt_bench.benchmark.core.fields import FieldRule, field_batch
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from graphprompt_bench.benchmark.evaluation.robustness import edge_attack
from support.graphs import WIDTH, communities, graph, graphs, path, together, write_network
from support.prompts import at
from support.records import records
from support.samples import CLASSES, batch_of, build

SMALL = {"pretrain.epochs": 2, "pretrain.width": 16, "pretrain.depth": 1}


@pytest.fixture
def backbone():
    torch.manual_seed(0)
    built = untrained_backbone("g2pm", "graph", 0, WIDTH, EncoderSize(width=16, depth=2)).eval()
    for tensor in built.parameters():  # so that no bias is zero, and no norm the identity
        tensor.data += 0.1 * torch.randn_like(tensor)
    return built


def objective(backbone, **options):
    backbone.dropout = 0
    return OBJECTIVES["g2pm"](backbone, CLASSES, OBJECTIVES["g2pm"].Options.parse(options)).train()


def torch_layer(own, heads):
    layer = nn.TransformerEncoderLayer(16, heads, 64, dropout=0, batch_first=True)
    names = {"in_proj.": "self_attn.in_proj_", "out_proj.": "self_attn.out_proj."}
    state = {key: tensor for key, tensor in own.state_dict().items() if not key.startswith("norm.")}
    for ours, theirs in names.items():
        state = {key.replace(ours, theirs): tensor for key, tensor in state.items()}
    layer.load_state_dict(state)
    return layer


def test_a_walk_follows_edges_chosen_evenly_and_stays_at_a_lone_node():
    torch.manual_seed(0)
    batch = at(together(graph(5, edges=[(0, 1), (0, 2), (0, 3), (1, 2)])), 0, 4)
    nodes, edges = walk(batch, fresh_draws(batch, 3000))
    assert nodes.shape == (2, 3000, STEPS + 1) and (nodes[0, :, 0] == 0).all()
    assert_close(batch.edge_index[:, edges[0, :, 1:]], torch.stack([nodes[0, :, 1:], nodes[0, :, :-1]]))
    assert_close(nodes[0, :, 1].bincount() / 1000, torch.tensor([0.0, 1, 1, 1]), rtol=0.1, atol=0)
    assert (nodes[1] == 4).all() and (edges[1] == NO_EDGE).all()


def test_a_graphs_walks_start_evenly_at_its_own_nodes(backbone):
    starts = walk(graphs(4, 8), backbone.draws).nodes[..., 0]
    assert starts[0].bincount().tolist() == [8] * 4 and starts[1].bincount().tolist() == [0] * 4 + [4] * 8


def test_the_encoder_equals_torchs_transformer_layers_on_each_walk_and_then_on_the_tokens(backbone):
    batch = at(graphs(12), 0, 3, 4, 5, 7)
    walks = backbone.embedding(batch.x)[walk(batch, backbone.draws).nodes]
    tokens = torch_layer(backbone.tokeniser, 1)(walks.flatten(0, 1)).mean(1).view(5, -1, 16)
    for block in backbone.blocks:
        tokens = tokens + torch_layer(block, 4)(block.norm(tokens))
    assert_close(backbone(batch), tokens.mean(1))
    with torch.no_grad():  # which takes the walks in groups
        assert_close(backbone(batch), tokens.mean(1))


def test_with_the_walks_fixed_no_other_edge_or_node_has_an_effect(backbone):
    batch = at(together(path(30)), 0)
    walks = walk(batch, backbone.draws)
    edited = batch.add_edges(torch.tensor([[20, 1, 0, 2], [1, 20, 2, 0]]))
    edited = edited._replace(x=batch.x + (torch.arange(30) > walks.nodes.max())[:, None])
    assert_close(*(backbone.encode_walks(*backbone.visits(own, walks)) for own in (batch, edited)))
    assert not torch.allclose(backbone(batch), backbone(edited), atol=1e-3)


def test_the_order_of_the_walks_is_irrelevant(backbone):
    batch = graphs(9, 7)
    before = backbone(batch)
    backbone.draws = backbone.draws.flip(0)
    assert_close(backbone(batch), before)


def test_a_sample_has_the_same_walks_in_any_batch_and_new_ones_only_in_training(backbone):
    assert_close(backbone(graphs(9, 7, 1))[1:2], backbone(together(graph(7, seed=1))))
    whole = together(path(40))
    network = SingleGraph(whole.x.numpy(), whole.edge_index.T.numpy(), torch.tensor([[20], [3]]).numpy())
    field = field_batch(network, network.targets, FieldRule(backbone.hops_per_layer))
    assert len(field.x) < 40
    assert_close(backbone(field), backbone(at(whole, 20, 3)))
    backbone.train().dropout = 0
    assert not torch.allclose(backbone(field), backbone(field))


def test_a_link_is_the_product_of_its_ends(backbone):
    batch = graphs(9)
    link = backbone(batch._replace(targets=torch.tensor([[1, 5], [2, 1]])))
    assert_close(link, backbone(at(batch, 1, 2)) * backbone(at(batch, 5, 1)))


def test_a_visit_to_an_atom_has_the_bond_that_led_there(tmp_path):
    backbone, batch = create_backbone("g2pm", "random"), batch_of(["CC=O", "C"], tmp_path)
    embedded = backbone.embed(batch)
    walks = walk(embedded, backbone.draws)
    table, rows = backbone.visits(embedded, walks)
    types, directions = embedded.edge_attr[walks.edges].unbind(-1)
    bonds = (backbone.bonds(types) + backbone.bonds(6 + directions)) * (walks.edges != NO_EDGE)[..., None]
    assert_close(table[rows], backbone.embedding(embedded.x)[walks.nodes] + bonds)


def test_the_teacher_has_no_gradient_and_follows_the_moving_average(backbone):
    criterion = objective(backbone, target_decay=0.9)
    before = [tensor.clone() for tensor in criterion.teacher.parameters()]
    for tensor in backbone.parameters():
        tensor.data += 1
    criterion(graphs(12), None).backward()
    assert_close([*criterion.teacher.parameters()], [tensor + 0.1 for tensor in before])
    assert all(tensor.grad is None for tensor in criterion.teacher.parameters())
    assert all(tensor.grad.any() for tensor in backbone.parameters() if tensor.ndim == 2)


def test_the_loss_is_that_of_a_decoder_with_a_mask_token_for_each_unseen_walk(backbone):
    criterion = objective(backbone, visible_walks=3, masked_walks=7, feature_rate=0, walk_rate=0)
    batch = graphs(9, 7)
    torch.manual_seed(0)
    table, rows = backbone.visits(batch, walk(batch, fresh_draws(batch, 10)))
    tokens = torch.cat([backbone.encode_walks(table, rows[:, :3]), criterion.mask_token.expand(2, 7, -1)], 1)
    predictions = criterion.projection(criterion.decoder(tokens))
    torch.manual_seed(0)
    assert_close(
        criterion(batch, None), F.mse_loss(predictions[:, 3:], backbone.encode_walks(table, rows)[:, 3:])
    )


def test_corruption_zeroes_rows_or_columns_and_blanks_or_replaces_from_all_nodes(backbone):
    criterion, batch, seen = objective(backbone, feature_rate=0.5), graphs(200), set()
    walks = Walks(*torch.zeros(2, 2, 100, STEPS + 1, dtype=torch.long))
    for _ in range(20):
        damaged, (nodes, _) = criterion.corrupt(batch, walks)
        zeroed, substitutes = damaged.x[:-1] == 0, nodes[nodes != 0]
        by_rows, blanks = (zeroed == zeroed[:, :1]).all(), (substitutes == 200).all()
        assert by_rows or (zeroed == zeroed[:1]).all()
        assert not damaged.x[200].any() and (blanks or len(substitutes.unique()) > 150)
        assert len(substitutes) / nodes.numel() == pytest.approx(0.3, abs=0.05)
        seen.add((bool(by_rows), bool(blanks)))
    assert len(seen) == 4


def test_it_is_its_backbones_default_and_a_prompt_on_it_saves_and_predicts(tmp_path):
    network = write_network(tmp_path / "town", communities())
    (row,) = run("gpf", "g2pm", network, shots=3, epochs=2, set=SMALL, out="out").itertuples()
    assert records("out")[0].spec.weights.objective == "g2pm" and row.test > 60
    assert (predict("out", network).prediction == [*"abc"] * 20).mean() > 0.6


@pytest.mark.parametrize(
    ("name", "objective", "reason"),
    [("gcn", "g2pm", "only the backbone g2pm reads"), ("g2pm", "dgi", "takes the objective g2pm")],
)
def test_a_backbone_and_an_objective_that_do_not_fit_are_refused(name, objective, reason, tmp_path):
    with pytest.raises(BenchmarkError, match=reason):
        pretrain(name, write_network(tmp_path / "town", communities()), "w.safetensors", objective=objective)


def test_an_edge_attack_is_refused(backbone):
    with pytest.raises(BenchmarkError, match="no gradient for an edge attack"):
        edge_attack(build("linear", backbone, CLASSES), graphs(9), 0.5)


def test_a_method_that_reads_out_neighbours_is_unsupported_and_not_a_failure():
    runs = run(["graphprompt", "linear"], "g2pm", communities(), weights="random", epochs=1)
    assert runs.status.tolist() == ["unsupported", "ok"]
    assert "an embedding of each node" in runs.error[0]
