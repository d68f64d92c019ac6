import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.benchmark import create_backbone, pretrain
from graphprompt_bench.benchmark.core.weights import read_tensors
from support.graphs import communities, encoder, write_network
from support.prompts import NODES, give_pretext, prepared_on_nodes, without_edges
from support.samples import build


def prepared(**options):
    return prepared_on_nodes("selfpro", give_pretext(encoder("gcn"), "graphacl"), **options)


def test_all_that_trains_is_the_checkpoints_projector(tmp_path):
    network = write_network(tmp_path / "town", communities())
    path = pretrain("gcn", network, "w.safetensors", objective="graphacl", epochs=2)
    saved, _ = read_tensors(path)
    method = build("selfpro", create_backbone("gcn", path), NODES)
    assert_close([*method.parameters()], [saved["pretext.weight"], saved["pretext.bias"]])


@pytest.mark.parametrize("share", [1, 0.9])
def test_edges_have_no_effect_only_at_a_share_of_one(share):
    method, _, batch = prepared(edgeless_share=share)
    assert torch.allclose(method(batch.inputs), method(without_edges(batch.inputs)), atol=1e-6) == (
        share == 1
    )


def test_the_projector_acts_on_the_mixed_embeddings_and_on_their_class_means():
    method, _, batch = prepared(edgeless_share=0.3)
    mixed = 0.7 * method.backbone(batch.inputs) + 0.3 * method.backbone(without_edges(batch.inputs))
    prototypes = method.projector(mixed.view(3, 3, -1).mean(0))
    expected = F.cosine_similarity(method.projector(mixed)[:, None], prototypes, dim=-1) / 0.8
    assert_close(method(batch.inputs), expected)
