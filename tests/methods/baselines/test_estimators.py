"""What holds for every baseline that fits itself."""

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from graphprompt_bench.benchmark import Task, load_run, run
from graphprompt_bench.benchmark.core.baselines import WITHOUT_A_BACKBONE
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.registry import METHODS
from support.graphs import collection, communities
from support.records import saved
from support.samples import SMILES, pack

ON_MOLECULES = ("forest", "wl_kernel")
KINDS = ("multiclass", "multilabel", "regression")


def problem(method, kind, folder):
    """Inputs with three classes to find, as a task of some kind. Its last class or target has no label."""
    if method in ON_MOLECULES:
        inputs = pack(SMILES, folder)
        classes = np.array([1 if "N" in smiles else 2 if "Cl" in smiles else 0 for smiles in SMILES])
    else:
        data = communities(120)
        inputs = SingleGraph(data.x.numpy(), data.edge_index.T.numpy(), np.arange(120)[:, None])
        classes = data.y.numpy()
    level = "graph" if method in ON_MOLECULES else "node"
    if kind == "multiclass":
        return Task(kind, tuple("abcd"), level), inputs, classes
    labels = np.column_stack([classes == 0, classes == 1, classes * np.nan]).astype(np.float32)
    labels[::5, 0] = np.nan
    return Task(kind, tuple("xyz"), level), inputs, 1000 + 50 * labels if kind == "regression" else labels


def build(method, task):
    options = {"trees": 30} if method == "forest" else {}
    return METHODS[method](task, METHODS[method].Options.parse(options), seed=0)


def test_the_baselines_without_a_backbone_are_the_estimators_that_need_none():
    assert {*WITHOUT_A_BACKBONE} == {name for name in METHODS.names() if not METHODS[name].needs_backbone}


@pytest.mark.parametrize("validation_size", [0, 1, 12])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", WITHOUT_A_BACKBONE)
def test_it_learns_each_kind_of_task_and_reloads(method, kind, validation_size, tmp_path):
    task, inputs, labels = problem(method, kind, tmp_path)
    test, val, train = np.split(np.random.default_rng(0).permutation(len(labels)), [12, 12 + validation_size])
    torch.manual_seed(0)
    fitted = build(method, task)
    fitted.fit(Samples(inputs, train, labels[train]), Samples(inputs, val, labels[val]))
    outputs = fitted.predict(Samples(inputs, test))
    assert np.isfinite(outputs).all()

    if kind == "multiclass":
        is_right = outputs.argmax(1) == labels[test]
    else:
        middle, label_middle = (1025, 1025) if kind == "regression" else (0, 0.5)
        is_right = ((outputs > middle) == (labels[test] > label_middle))[~np.isnan(labels[test])]
    assert is_right.mean() >= 0.75

    loaded = build(method, task)
    loaded.load(fitted.save())
    np.testing.assert_array_equal(loaded.predict(Samples(inputs, test)), outputs)


def with_masks(data, seed=0):
    split = np.random.default_rng(seed).permutation(len(data.y)) % 3
    data.train_mask, data.val_mask, data.test_mask = (torch.tensor(split == own) for own in range(3))
    return data


@pytest.mark.parametrize("method", ["mlp", "sgc", "h2gcn", "label_propagation"])
def test_the_test_labels_of_nodes_reach_nothing(method):
    data, changed = with_masks(communities()), with_masks(communities())
    changed.y[changed.test_mask] = (changed.y[changed.test_mask] + 1) % 3
    first, second = run(method, dataset={"town": data, "changed": changed}).itertuples()
    assert first.test > second.test
    arrays = [load_file(saved(row)) for row in (first, second)]
    for own in arrays:
        del own["samples_seen"]
    np.testing.assert_equal(*arrays)


@pytest.mark.parametrize(
    ("shape", "methods"),
    [
        ({}, ["mlp", "sgc", "h2gcn", "label_propagation"]),
        (
            {"feature_width": 4, "redraw_shots": True, "shot_rule": "per_class_of_all"},
            ["mlp", "sgc", "h2gcn", "label_propagation"],
        ),
        ({"level": "link"}, ["mlp", "sgc"]),
        ({"ego_hops": 1}, ["wl_kernel", "mlp"]),
        (None, ["wl_kernel", "mlp"]),
    ],
)
def test_those_that_fit_run_and_their_files_repeat_their_scores(shape, methods):
    data = {"made": collection() if shape is None else communities()}
    rows = run("baselines", dataset=data, shots=4, set=shape)
    assert rows.method.tolist() == methods
    for row in rows.itertuples():
        assert load_run(saved(row)).evaluate("made")["mean"][0] == pytest.approx(row.test), row.error
