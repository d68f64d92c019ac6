"""Prodigy's task graph, its episodes, and GraphPrompter's choice of examples."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphprompt_bench.backbones.objectives.prodigy.neighbour_matching import sample_classes
from graphprompt_bench.backbones.objectives.prodigy.task_graph import HEADS, TaskGraph
from graphprompt_bench.benchmark import Task, load_run, predict, run
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.registry import METHODS, OBJECTIVES
from support.graphs import collection, communities, encoder, graph, path, together
from support.prompts import NODES
from support.records import saved

DATA = communities()
TOWN = SingleGraph(DATA.x.numpy(), DATA.edge_index.T.numpy(), np.arange(60)[:, None])
CLASSES = DATA.y.numpy()
TRAIN, VAL, TEST = np.split(np.arange(60), [18, 33])
SMALL = {"pretrain.epochs": 60, "pretrain.width": 16, "pretrain.lr": 0.01, "pretrain.ways": 6}


def objective(**options):
    torch.manual_seed(0)
    kind = OBJECTIVES["prodigy"]
    return kind(encoder("gcn"), NODES, kind.Options.parse(options))


def fitted(train=TRAIN, labels=CLASSES, val=VAL, task=NODES, importance=False, **options):
    """On untrained weights, where only the mechanism can make a property hold."""
    built = objective(importance=importance)
    built.backbone.pretext = built.pretext()
    method = METHODS["prodigy"](task, METHODS["prodigy"].Options.parse(options), 0, built.backbone)
    method.fit(Samples(TOWN, train, labels[train]), Samples(TOWN, val, labels[val]))
    return method


def logits(method, samples=TEST):
    return method.predict(Samples(TOWN, samples))


def edge_by_edge(layer, examples, classes, queries):
    """The task graph as message passing, with an MLP's score for each edge."""
    labels = torch.zeros(3, examples.shape[1])

    def updated(node, senders, attributes):
        senders, attributes = torch.cat([senders, node[None]]), torch.tensor([*attributes, (0.0, 0.0)])
        keys, asked, values = layer.key_query_value(senders).view(len(senders), 3, HEADS, -1).unbind(1)
        edges = layer.edge(attributes).view_as(keys).relu()
        joined = torch.cat([keys / math.sqrt(keys.shape[-1]), asked[-1].expand_as(keys), edges], dim=-1)
        return node + layer.output((layer.score(joined).softmax(0) * values).sum(0).flatten())

    examples, queries = (own * layer.importance(own) for own in (examples, queries))
    signs = [[(0, 1 if own == label else -1) for own in classes] for label in range(3)]
    label_nodes = torch.stack([updated(labels[0], examples, own) for own in signs])
    examples, queries = (
        torch.stack([updated(node, labels, [(1, 0)] * 3) for node in own]) for own in (examples, queries)
    )
    variance, mean = torch.var_mean(torch.cat([examples, label_nodes]), dim=0, correction=0)
    queries, label_nodes = (
        F.batch_norm(own, mean.detach(), variance.detach(), layer.gain, layer.shift)
        for own in (queries, label_nodes)
    )
    return layer.log_scale.exp() * F.cosine_similarity(queries[:, None], label_nodes, dim=-1)


@pytest.mark.parametrize("importance", [False, True])
def test_the_task_graph_is_attention_along_each_of_its_edges(importance):
    torch.manual_seed(0)
    layer = TaskGraph(20, importance)
    for parameter in layer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    examples, queries, classes = torch.randn(7, 20), torch.randn(4, 20), torch.tensor([0, 0, 0, 0, 1, 2, 2])
    found = layer(queries, layer.context(examples, torch.arange(3)[:, None] == classes))
    assert_close(found, edge_by_edge(layer, examples, classes, queries), atol=1e-4, rtol=1e-4)


def test_a_new_task_changes_no_parameter():
    method = fitted(importance=True, selected=2, cached=2)
    untouched = objective(importance=True)
    assert_close(method.backbone.state_dict(), untouched.backbone.state_dict(), atol=0, rtol=0)
    assert_close(method.task_graph.state_dict(), untouched.pretext(), atol=0, rtol=0)


def test_swapping_two_classes_labels_swaps_their_logits():
    swap = np.array([1, 0, 2])
    before, after = logits(fitted()), logits(fitted(labels=swap[CLASSES]))
    assert_close(after, before[:, swap], atol=1e-4, rtol=0)
    assert abs(after - before).max() > 1e-3


@pytest.mark.parametrize("options", [{}, {"selected": 2, "cached": 2}])
def test_queries_do_not_affect_each_other(options):
    method = fitted(**options)
    alone = np.concatenate([logits(method, TEST[[place]]) for place in (5, 0, 3)])
    assert_close(alone, logits(method)[[5, 0, 3]], atol=1e-4, rtol=0)


def test_selecting_every_candidate_is_prodigy():
    assert_close(logits(fitted(selected=6)), logits(fitted()))


@pytest.mark.parametrize("importance", [False, True])
@pytest.mark.parametrize("val", [VAL, VAL[:0]])
def test_each_class_keeps_its_most_voted_examples_and_the_others_have_no_effect(val, importance):
    method = fitted(val=val, selected=2, importance=importance)
    vectors = method.embed(Samples(TOWN, np.arange(60)))
    weights = method.task_graph.importance(vectors)[:, 0]
    votes = torch.zeros(len(TRAIN))
    for query in val if len(val) else TRAIN:
        scores = F.cosine_similarity(vectors[query], vectors[TRAIN]) + weights[query] * weights[TRAIN]
        votes[scores.topk(2).indices] += scores.topk(2).values
    ranked = np.argsort(-votes.numpy(), kind="stable")
    kept = np.concatenate([ranked[CLASSES[ranked] == label][:2] for label in range(3)])
    assert_close(logits(method), logits(fitted(kept, importance=importance)), atol=1e-4, rtol=0)


def test_the_surest_query_of_each_predicted_class_joins_the_examples_in_each_round():
    examples, waiting, labels = TRAIN, VAL, CLASSES.copy()
    for _ in range(2):
        scores = logits(fitted(examples, labels), waiting)
        labels[waiting] = scores.argmax(1)
        ranked = waiting[np.argsort(-scores.max(1))]
        surest = ranked[np.unique(labels[ranked], return_index=True)[1]]
        examples, waiting = np.concatenate([examples, surest]), np.setdiff1d(waiting, surest)
    assert_close(logits(fitted(cached=2)), logits(fitted(examples, labels)), atol=1e-4, rtol=0)


def test_the_queries_true_labels_change_nothing():
    changed = np.concatenate([CLASSES[TRAIN], (CLASSES[len(TRAIN) :] + 1) % 3])
    options = {"selected": 2, "cached": 2}
    np.testing.assert_array_equal(logits(fitted(labels=changed, **options)), logits(fitted(**options)))


def test_a_class_without_examples_is_never_predicted():
    assert 1 not in logits(fitted(TRAIN[CLASSES[TRAIN] != 1])).argmax(1)


@pytest.mark.parametrize("options", [{}, {"selected": 2, "cached": 1}])
def test_a_binary_target_is_a_task_of_two_classes_among_the_samples_that_have_its_label(options):
    labels = np.column_stack([CLASSES == 0, CLASSES * np.nan]).astype(np.float32)
    labels[:4] = np.nan
    found = logits(fitted(labels=labels, task=Task("multilabel", ("y", "unknown"), "node"), **options))
    two_classes = Task("multiclass", ("no", "yes"), "node")
    no, yes = logits(fitted(TRAIN[4:], (CLASSES == 0).astype(int), task=two_classes, **options)).T
    assert_close(found[:, 0], yes - no, atol=1e-4, rtol=0)
    assert not found[:, 1].any()


def test_a_class_of_an_episode_is_distinct_nodes_two_steps_from_a_centre():
    torch.manual_seed(0)
    members = sample_classes(together(path(200)), 40, 3).sort().values
    assert (members.diff() == 2).all()
    assert len(members[:, 1].unique()) == 40
    assert sample_classes(together(graph(1)), 1, 3).tolist() == [[0, 0, 0]]


def test_an_episodes_members_keep_their_edges_to_each_other_while_other_nodes_are_dropped():
    torch.manual_seed(0)
    batch = together(path(400))
    shown = objective()._damaged(batch, torch.arange(100))
    assert (shown.edge_index < 100).all(0).sum() == 2 * 99
    assert 0.15 < (shown.edge_index >= 100).all(0).sum() / (2 * 299) < 0.35
    assert 0.4 < (shown.x == 0).all(1).float().mean() < 0.6


def test_by_default_it_is_pretrained_on_the_graph_which_is_what_makes_it_work():
    data = {"town": communities(150)}
    options = {"backbone": "gcn", "dataset": data, "shots": 3}
    (trained,) = run("prodigy", **options, set=SMALL).itertuples()
    (untrained,) = run(
        "prodigy", **options, set=SMALL | {"pretrain.epochs": 1, "pretrain.lr": 1e-9}
    ).itertuples()
    assert trained.test > 85 and trained.test > untrained.test + 20
    assert load_run(saved(trained)).evaluate("town")["mean"][0] == pytest.approx(trained.test)


@pytest.mark.parametrize("shape", [None, {"ego_hops": 1}])
def test_graphprompter_runs_on_graphs_and_its_file_repeats_its_score(shape):
    values = SMALL | {"pretrain.epochs": 2, "pretrain.importance": True, "selected": 2, "cached": 1}
    data = {"made": communities() if shape else collection()}
    (row,) = run("prodigy", "gin", data, shots=4, set=values | (shape or {})).itertuples()
    assert load_run(saved(row)).evaluate("made")["mean"][0] == pytest.approx(row.test), row.error


def test_the_test_labels_reach_neither_the_pretraining_nor_the_prompt():
    data = communities()
    data.train_mask, data.val_mask, data.test_mask = (torch.arange(60) // 20 == own for own in range(3))
    changed = deepcopy(data)
    changed.y[40:] = (changed.y[40:] + 1) % 3
    values = SMALL | {"pretrain.epochs": 2, "selected": 2, "cached": 1}
    first, second = run("prodigy", "gcn", {"town": data, "changed": changed}, set=values).itertuples()
    assert predict(saved(first), "town").equals(predict(saved(second), "town"))


def test_other_weights_are_refused(cli, molecules):
    status, _, messages = cli(f"--method prodigy --backbone gin --dataset {molecules}")
    assert (status, messages.splitlines()[-1]) == (
        2,
        "error: prodigy needs its own pre-training: --weights pretrain:prodigy.",
    )
