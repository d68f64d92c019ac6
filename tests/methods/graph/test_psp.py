import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.benchmark import BenchmarkError
from graphprompt_bench.methods.graph import psp
from support.graphs import encoder
from support.prompts import at, give_pretext, prepared_on_nodes


def prepared(backbone="gcn"):
    return prepared_on_nodes("psp", give_pretext(encoder(backbone), "psp"))


@pytest.mark.parametrize("backbone", ["gcn", "gat", "graphsage", "gin"])
def test_class_nodes_change_no_real_nodes_embedding(backbone):
    method, _, batch = prepared(backbone)
    prompted, _ = method.backbone.encode_nodes(batch.inputs, method)
    assert len(prompted) == 63
    assert_close(prompted[:60], method.backbone.encode_nodes(batch.inputs)[0])


def test_an_unlabelled_nodes_edges_move_the_prototypes():
    method, _, batch = prepared()
    before = method.prototypes(batch.inputs)
    method.edge_scores.data[50, 0] += 10
    assert not torch.allclose(method.prototypes(batch.inputs), before, atol=1e-4)


def test_nodes_with_equal_features_get_equal_logits_wherever_they_are_even_in_train_mode():
    method, _, batch = prepared()
    x = batch.inputs.x.clone()
    x[40] = x[20]
    first, second, other = method.train()(at(batch.inputs._replace(x=x), 20, 40, 41))
    assert_close(first, second)
    assert not torch.allclose(first, other)


def test_only_the_edges_train_and_they_start_as_similarities_to_the_classes():
    method, _, batch = prepared()
    unit = F.normalize(method.backbone.encode_nodes(batch.inputs)[0])
    (scores,) = (parameter for parameter in method.parameters() if parameter.requires_grad)
    assert_close(scores.detach(), unit @ unit[:9].view(3, 3, -1).mean(0).T)


def test_too_many_class_edges_are_refused(monkeypatch):
    monkeypatch.setattr(psp, "MOST_CLASS_EDGES", 179)
    with pytest.raises(BenchmarkError, match="at most 179 such edges, not 180"):
        prepared()
