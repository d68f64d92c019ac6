"""GFT's codebook and pre-training."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.backbones.objectives.gft.codebook import Codebook
from graphprompt_bench.benchmark import create_backbone
from graphprompt_bench.benchmark.core.registry import OBJECTIVES
from support.graphs import encoder, graphs
from support.samples import CLASSES, batch_of

WEIGHTS = ("feature_weight", "link_weight", "teacher_weight", "commitment_weight")


def objective(backbone=None, **options):
    backbone = (backbone or encoder("graphsage")).requires_grad_(True)
    backbone.dropout = 0
    torch.manual_seed(0)
    return OBJECTIVES["gft"](backbone, CLASSES, OBJECTIVES["gft"].Options.parse(options)).train()


def only(weight):
    return dict.fromkeys(WEIGHTS, 0) | {weight: 1}


def test_each_head_gives_the_row_of_its_own_codebook_that_is_nearest_by_cosine_at_any_scale():
    torch.manual_seed(0)
    codebook, embeddings = Codebook(8, heads=3, size=5), torch.randn(40, 8)
    codebook.codes.data *= 10 * torch.rand(3, 5, 1)
    inputs = codebook.projection(embeddings).view(40, 3, 8)
    chosen = F.cosine_similarity(inputs[:, :, None], codebook.codes, dim=-1).argmax(-1)
    expected = F.normalize(codebook.codes[torch.arange(3), chosen], dim=-1)
    assert_close(codebook.nearest(codebook.queries(embeddings)), expected)
    assert_close(codebook.nearest(inputs * 100 * torch.rand(40, 3, 1)), expected)


def test_the_penalty_is_zero_for_orthogonal_codes_and_largest_for_parallel_ones():
    codebook = Codebook(40, heads=2, size=40)
    codebook.codes.data = 3 * torch.eye(40).repeat(2, 1, 1)
    assert codebook.overlap().item() == pytest.approx(0, abs=1e-6)
    codebook.codes.data.fill_(1)
    assert codebook.overlap().item() == pytest.approx(1 - 1 / 32)


def test_the_decoders_see_nothing_but_the_codes_and_are_scored_on_the_clean_graph():
    criterion, batch, seen = objective(heads=2, codes=2), graphs(60), []
    criterion.reconstruction_loss = lambda *given: seen.extend(given) or 0
    criterion(batch, None)
    assert 1 < len(seen[0].round(decimals=4).unique(dim=0)) <= 4 and seen[1] is batch


@pytest.mark.parametrize("weight", WEIGHTS)
def test_each_term_reaches_the_encoder_and_only_the_commitment_moves_the_codes(weight):
    criterion = objective(**only(weight))
    criterion.codebook.overlap = lambda: 0
    criterion(graphs(60), None).backward()
    assert all(tensor.grad.any() for tensor in criterion.backbone.parameters() if tensor.ndim == 2)
    assert criterion.codebook.codes.grad.any() == (weight == "commitment_weight")


def test_the_encoder_sees_a_graph_without_some_columns_and_some_edges_in_both_directions():
    batch = graphs(200)
    damaged = objective(drop_rate=0.5).corrupt(batch)
    edges = {*map(tuple, damaged.edge_index.T.tolist())}
    assert edges == {edge[::-1] for edge in edges} and 0.4 < len(edges) / batch.edge_index.shape[1] < 0.6
    kept = damaged.x.any(0)
    assert not kept.all() and torch.equal(damaged.x[:, kept], batch.x[:, kept])


def test_the_teacher_has_no_gradient_and_follows_the_moving_average():
    criterion = objective(target_decay=0.9)
    before = [tensor.clone() for tensor in criterion.teacher.parameters()]
    for tensor in criterion.backbone.parameters():
        tensor.data += 1
    criterion(graphs(12), None).backward()
    assert_close([*criterion.teacher.parameters()], [tensor + 0.1 for tensor in before])
    assert all(tensor.grad is None for tensor in criterion.teacher.parameters())


def test_a_molecules_bonds_are_reconstructed_too(tmp_path):
    criterion = objective(create_backbone("gin", "random"), **only("feature_weight"))
    criterion(batch_of(["CC=O", "c1ccccc1"], tmp_path), None).backward()
    assert criterion.bond_decoder.weight.grad.any()


def test_the_saved_codebook_reads_the_backbones_own_output():
    criterion, batch = objective(), graphs(60)
    criterion(batch, None)
    nodes = criterion.eval().nodes(batch)
    saved = Codebook.from_state(criterion.pretext())
    assert_close(saved.queries(nodes), criterion.codebook.queries(criterion.standardise(nodes)))
