import pytest
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.benchmark import Task, predict, run
from support.graphs import communities, encoder, write_network
from support.prompts import BINARY, give_pretext, prepared, prepared_on_nodes


def on_nodes(**options):
    return prepared_on_nodes("gft", give_pretext(encoder("gcn"), "gft"), **options)


@pytest.mark.parametrize("query", ["projection", "embedding"])
def test_it_trains_each_head_apart_and_predicts_by_a_mixture_of_their_probabilities(query):
    method, _, batch = on_nodes(query=query, linear_weight=0.3, linear_share=0.2)
    embeddings = method.backbone(batch.inputs)
    projected = method.codebook.queries(embeddings)
    codes = method.codebook.nearest(projected)
    prototypes = codes.view(3, 3, 4, -1).mean(0).transpose(0, 1)
    compared = projected if query == "projection" else embeddings[:, None]
    scores = 2 * F.cosine_similarity(compared[:, :, None], prototypes, dim=-1) - 2
    linear = method.head(codes.flatten(1))
    assert_close(method(batch.inputs).exp(), 0.8 * scores.mean(1).softmax(1) + 0.2 * linear.softmax(1))
    by_head = sum(F.cross_entropy(scores[:, head], batch.labels) for head in range(4)) / 4
    assert_close(method.training_step(batch), by_head + 0.3 * F.cross_entropy(linear, batch.labels))


def test_binary_targets_mix_their_probabilities_too(gin, tmp_path, monkeypatch):
    monkeypatch.setattr(gin, "pretext", {})
    task = Task("multilabel", ("a", "b"))
    method, features = prepared("gft", give_pretext(gin, "gft"), task, BINARY, tmp_path)
    by_prototypes, linear = method.logits_of_heads(features)
    expected = 0.9 * by_prototypes.mean(1).sigmoid() + 0.1 * linear.sigmoid()
    assert_close(method.classify(features).sigmoid(), expected)
    assert by_prototypes[..., 0].any() and not by_prototypes[..., 1].any()  # the second has one class


@pytest.mark.parametrize("tune_encoder", [False, True])
def test_the_codes_never_train_and_the_encoder_only_if_asked(tune_encoder):
    method, _, batch = on_nodes(tune_encoder=tune_encoder)
    method.training_step(batch).backward()
    assert method.codebook.projection.weight.grad.any() and method.head.weight.grad.any()
    assert method.codebook.codes.grad is None
    assert {tensor.grad is not None for tensor in method.backbone.parameters()} == {tune_encoder}


@pytest.mark.parametrize("options", [{}, {"tune_encoder": True, "query": "embedding", "prompt_lr": 0.01}])
def test_it_learns_a_graphs_classes_and_its_saved_prompt_predicts_them(options, tmp_path):
    network = write_network(tmp_path / "town", communities(150))
    values = {"pretrain.epochs": 10, "pretrain.width": 32} | options
    runs = run("gft", "gcn", network, weights="pretrain:gft", shots=3, epochs=30, set=values, out="out")
    assert runs.test[0] > 80 and (predict("out", network).prediction == [*"abc"] * 50).mean() > 0.8
