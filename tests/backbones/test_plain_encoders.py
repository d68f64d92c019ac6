import copy
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg

from graphprompt_bench.backbones.kernels.dropout import dropout, linear_norm_dropout
from graphprompt_bench.backbones.kernels.messages import rectified_sum
from graphprompt_bench.benchmark import BenchmarkError, DataRequest, EdgeOffsets, create_backbone
from graphprompt_bench.benchmark.core.architecture import statement
from graphprompt_bench.benchmark.core.sites import Prompt
from graphprompt_bench.datasets.shots import few_shot
from graphprompt_bench.datasets.sources import load_dataset
from support.graphs import WIDTH, encoder, graph, graphs, path, together
from support.oracles import known_outputs
from support.samples import SMILES, batch_of, build, randomise

TRANSFORMERS = ["graph_transformer", "graphormer", "sat", "sat_subgraph"]
NAMES = ["gin", "gcn", "graphsage", "gat", "fagcn", *TRANSFORMERS]
PYG_LAYERS = {
    "gcn": lambda width: pyg.GCNConv(width, 128),
    "graphsage": lambda width: pyg.SAGEConv(width, 128),
    "gat": lambda width: pyg.GATConv(width, 32, heads=4),
}


@pytest.mark.parametrize("looped", [[], [0, 3, 3, 7]], ids=["no loops", "self-loops"])
@pytest.mark.parametrize("name", PYG_LAYERS)
def test_layers_equal_pygs_with_the_same_weights(name, looped):
    backbone, batch = encoder(name), graphs(7, 1, 12)
    batch = batch.add_edges(torch.tensor([looped, looped], dtype=torch.long))
    first, second = PYG_LAYERS[name](WIDTH), PYG_LAYERS[name](128)
    for theirs, ours in zip((first, second), backbone.convs, strict=True):
        theirs.load_state_dict(ours.state_dict())
    batch.x.requires_grad_()
    expected = second(first(batch.x, batch.edge_index).relu(), batch.edge_index)
    actual = backbone.encode_nodes(batch)[0]
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(own.square().sum(), batch.x) for own in (actual, expected))
    )


def test_edgeprompts_gin_and_split_match_the_authors(real_data):
    known, nci1 = known_outputs("nci1"), load_dataset("nci1", DataRequest(real_data))
    by_path = create_backbone("gin", real_data / "checkpoints/edgeprompt/NCI1_GraphCL_GIN_5.pth")
    by_tag = create_backbone("gin", "NCI1-GraphCL", search=real_data / "checkpoints")
    assert by_path.weights.name == "nci1_graphcl" and by_tag.weights.digest == by_path.weights.digest
    np.testing.assert_allclose(
        by_tag.features(nci1.inputs.batch(np.arange(8))), known["embeddings"], atol=1e-4
    )
    split = few_shot(nci1, 50, 0, "per_class_of_all").split
    assert split.train.tolist() == known["train_seed0"].tolist()
    assert split.test.tolist() == known["test_seed0"].tolist()


def test_edgeprompts_gcn_loads_and_is_not_taken_for_another_encoder(real_data):
    file = real_data / "checkpoints/edgeprompt/Cora_GraphCL_GCN_0.pth"
    backbone = create_backbone("gcn", file)
    assert (backbone.weights.name, backbone.feature_width, len(backbone.layers)) == ("cora_graphcl", 1433, 2)
    with pytest.raises(BenchmarkError, match="gcn's released"):
        create_backbone("gat", file)


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("gcn", "gat"),
        ("gin", "gcn"),
        ("gat", "graph_transformer"),
        ("sat", "graphormer"),
        ("sat_subgraph", "sat"),
        ("gcn", "fagcn"),
    ],
)
def test_another_architectures_file_is_refused(saved, asked, tmp_path):
    torch.save(encoder(saved).state_dict(), tmp_path / "w.pth")
    assert create_backbone(saved, f"w.pth:{statement(encoder(saved).computes)}").feature_width == WIDTH
    with pytest.raises(BenchmarkError, match=f"does not fit {asked}"):
        create_backbone(asked, tmp_path / "w.pth")


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_is_encoded_alike_in_any_batch_and_with_weightless_edges(name):
    backbone, first = encoder(name), graph(9)
    alone = backbone.features(first)
    torch.testing.assert_close(backbone.features(together(graph(30, 1), first, graph(1)))[1:2], alone)
    padded = together(first).add_edges(torch.tensor([[0, 5], [5, 0]]), torch.zeros(2))
    torch.testing.assert_close(backbone.features(padded), alone)


def test_only_transformers_pass_messages_between_unconnected_nodes():
    before = graph(4, edges=[(0, 1)])
    after = before.clone()
    after.x[0] += 1
    for name in NAMES:
        changed = encoder(name).encode_nodes(before)[0][3] != encoder(name).encode_nodes(after)[0][3]
        assert changed.any() == (name in TRANSFORMERS)


@pytest.mark.parametrize("kind", ["plain gin", "gin", "gcn", "graphsage"])
@pytest.mark.parametrize(
    "name", ["gpf_plus", "edgeprompt", "edgeprompt_plus", "adapter", "vgp", "lora", "full"]
)
def test_merging_equal_nodes_changes_no_value_or_gradient(name, kind, tmp_path):
    if kind == "plain gin":
        backbone, batch = encoder(), together(*map(path, (30, 31, 1)), graph(9))
        batch = batch._replace(x=F.one_hot((batch.x[:, 0] > 1).long(), WIDTH).double())
    else:
        # The first three differ in their bonds alone.
        molecules = ["CCCC", "C/C=C/C", "C/C=C\\C", "C", "CC(C)CC", *SMILES[:6]]
        backbone, batch = create_backbone(kind, "random"), batch_of(molecules, tmp_path)
    method = randomise(build(name, backbone.double()).double()).eval()
    results = []
    for method.backbone.merges in (True, False):
        outputs = method(batch)
        results.append([outputs, torch.autograd.grad(outputs.square().sum(), [*method.parameters()])])
    torch.testing.assert_close(*results)


def test_one_graphs_topology_is_built_once_and_follows_its_edges(monkeypatch):
    backbone, batch = encoder("gcn"), together(graph(9))._replace(targets=torch.arange(9)[:, None])
    built, topology = [], backbone.topology
    monkeypatch.setattr(backbone, "topology", lambda batch: built.append(1) or topology(batch))
    backbone.features(batch)
    backbone.features(batch._replace(x=batch.x + 1, targets=batch.targets[:2]))
    assert len(built) == 1
    batch.edge_index[0, 0] = (batch.edge_index[0, 0] + 1) % 9
    fresh = batch._replace(edge_index=batch.edge_index.clone())
    torch.testing.assert_close(backbone.features(batch), backbone.features(fresh))
    edges = weakref.ref(fresh.edge_index)
    del fresh
    assert edges() is None


def test_an_edge_to_a_missing_node_is_an_error(tmp_path):
    batch = batch_of(SMILES[:2], tmp_path)
    batch.edge_index[0, 0] = 10**9
    with pytest.raises(IndexError):
        create_backbone("gin", "random").features(batch)


class FirstLayerOffset(Prompt):
    def __init__(self, vector):
        super().__init__()
        self.vector = vector

    def messages(self, features, layer):
        return EdgeOffsets(self.vector) if layer.index == 0 else None


@pytest.mark.parametrize("name", ["gin", "gcn", "graphsage"])
def test_on_molecules_an_offset_on_every_edge_equals_one_on_every_atom(name, tmp_path):
    backbone, vector = create_backbone(name, "random"), torch.randn(1, 300) / 10
    batch = backbone.embed(batch_of(SMILES[:3], tmp_path))
    shifted = backbone.features(batch._replace(x=batch.x + vector))
    torch.testing.assert_close(backbone.encode(batch, FirstLayerOffset(vector)), shifted)


@pytest.mark.parametrize(("seed", "size", "anchors"), [(0, 1, 1), (1, 2, 5), (2, 25, 5), (3, 25, 1)])
def test_the_message_kernel_follows_its_equation(seed, size, anchors):
    torch.manual_seed(seed)
    batch = together(graph(size, seed))
    senders, receivers = batch.edge_index
    shapes = (size, WIDTH), (len(senders), anchors), (anchors, WIDTH)
    nodes, shares, vectors = inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    ours = rectified_sum(nodes, torch.tensor([1.3]), batch.adjacency, EdgeOffsets(vectors, shares))
    plain = (1.3 * nodes).index_add(0, receivers, (nodes[senders] + shares @ vectors).relu())
    push = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(total, inputs, push) for total in (ours, plain)))


@pytest.mark.parametrize("rows", [2, 200])
@pytest.mark.parametrize(("probability", "rectify"), [(0, False), (0, True), (0.5, False), (0.5, True)])
def test_the_norm_kernel_equals_torchs_layers(rows, probability, rectify):
    torch.manual_seed(rows)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 12), torch.nn.BatchNorm1d(12)).double()
    torch.nn.init.normal_(ours[1].weight), torch.nn.init.normal_(ours[1].bias)
    theirs, x = copy.deepcopy(ours), (100 + torch.randn(rows, 5).double()).requires_grad_()
    torch.manual_seed(0)
    fused = linear_norm_dropout(x, *ours, probability, rectify)
    torch.manual_seed(0)
    plain, push = dropout(theirs(x), probability, rectify), torch.randn_like(fused)
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    torch.testing.assert_close(
        torch.autograd.grad(fused, [x, *ours.parameters()], push),
        torch.autograd.grad(plain, [x, *theirs.parameters()], push),
    )


def test_dropout_keeps_half_of_every_column_at_twice_the_size():
    torch.manual_seed(0)
    kept = dropout(torch.ones(4000, 16), 0.5, rectify=False)
    assert kept.unique().tolist() == [0, 2] and (kept.mean(0) - 1).abs().max() < 0.07
    assert (kept.T.corrcoef() - torch.eye(16)).abs().max() < 0.07
