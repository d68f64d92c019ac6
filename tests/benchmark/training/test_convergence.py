"""Under the standard protocol a head starts converged, and validation says when to stop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from graphprompt_bench.benchmark import Method, Task, load_run, register_dataset, register_method, run
from graphprompt_bench.benchmark.core.data import Split
from graphprompt_bench.benchmark.training.loader import LabelledLoader
from graphprompt_bench.benchmark.training.probe import regressions
from graphprompt_bench.datasets.sources import load_dataset, register_objects
from support.graphs import communities
from support.records import record_of

NODES = 300
TOWN = {"town": communities(NODES)}


def trained(method="gpf", dataset=TOWN, **values):
    (row,) = run(method, "gcn", dataset, weights="random", set=values, debug=True).itertuples()
    return record_of(row).result


def fitted(task, features, labels, penalty, bounds=None):
    train = LabelledLoader(None, labels, None, task=task, labels=torch.tensor(labels), bounds=bounds)
    weight, bias = next(regressions(torch.tensor(features), train, [penalty]))
    return features @ weight.numpy().T + bias.numpy()


def awkward_features(seed, count):
    """Correlated, far from the origin, on different scales, and one of them constant."""
    rng = np.random.default_rng(seed)
    features = (rng.normal(size=(count, 30)) @ rng.normal(size=(30, 30)) + 20) * rng.uniform(0.1, 2, 30)
    features[:, 0] = 3
    standardised = StandardScaler().fit_transform(features)
    return features, standardised, standardised[:, 1:4] + rng.normal(size=(count, 3))


@pytest.mark.parametrize("count", [12, 200])
@pytest.mark.parametrize("penalty", [0.1, 100])
def test_the_probe_is_scikit_learns_logistic_regression(count, penalty):
    features, standardised, signal = awkward_features(1, count)
    labels = signal.argmax(1)
    expected = LogisticRegression(alpha=penalty, tol=1e-9, max_iter=5000).fit(standardised, labels)
    logits = torch.tensor(fitted(Task("multiclass", tuple("abc")), features, labels, penalty))
    np.testing.assert_allclose(logits.softmax(1), expected.predict_proba(standardised), atol=5e-3)


@pytest.mark.parametrize("kind", ["multilabel", "regression"])
def test_each_target_is_fitted_to_the_samples_that_it_labels(kind):
    features, standardised, signal = awkward_features(2, 150)
    labels = (signal > 0 if kind == "multilabel" else signal).astype(np.float32)
    labels[:90, 1] = np.nan
    outputs = fitted(Task(kind, tuple("abc")), features, labels, 10)
    if kind == "multilabel":
        model = LogisticRegression(alpha=10, tol=1e-9).fit(standardised[90:], labels[90:, 1])
        expected = model.decision_function(standardised)
    else:
        expected = Ridge(5).fit(standardised[90:], labels[90:, 1]).predict(standardised)
    np.testing.assert_allclose(outputs[:, 1], expected, atol=0.02)


@pytest.mark.parametrize("method", ["linear", "gpf", "mlp_probe", "lora"])
def test_one_tiny_step_is_enough_for_a_converged_head(method):
    tiny = {"epochs": 1, "lr": 1e-9, "prompt_lr": 1e-9}
    assert trained(method, **tiny).test > 90
    assert trained(method, head_start="random", **tiny).test < 60


def test_the_start_is_kept_and_saved_when_training_only_does_harm():
    result = trained(epochs=2, lr=100)
    assert (result.best_epoch, result.val) == (0, result.val_at_start)
    assert result.val > max(result.curve["val"])
    assert len(load_run("results/local").predict(TOWN["town"])) == NODES


def test_choose_from_1_insists_on_a_trained_prompt():
    assert trained(epochs=2, lr=100, choose_from=1).best_epoch > 0


def test_training_stops_once_neither_the_score_nor_the_loss_improves():
    values = {"epochs": 60, "head_start": "random", "lr": 0.3, "prompt_lr": 0.3}
    whole, stopped = trained(patience=None, **values).curve, trained(patience=4, **values).curve
    length = len(stopped["val"])
    assert length < len(whole["val"]) == 60
    assert stopped["val"] == whole["val"][:length]
    assert length - 1 - max(np.argmax(stopped["val"]), np.argmin(stopped["val_loss"])) == 4


def test_patience_counts_only_epochs_that_may_be_chosen():
    assert trained(epochs=12, patience=1, choose_from=10, lr=100).best_epoch >= 10


def test_a_run_that_ends_while_its_score_climbs_is_marked():
    slow = {"head_start": "random", "lr": 3e-3}
    assert trained("linear", epochs=4, **slow).still_rising
    assert not trained("linear", epochs=300, **slow).still_rising


def test_a_few_validation_samples_choose_nothing():
    @register_dataset("misleading")
    def misleading(request):
        dataset = load_dataset(register_objects(TOWN)[0], request)
        train, val, test = dataset.split.train, dataset.split.val[:4], dataset.split.test
        labels = dataset.labels.copy()
        labels[val] = (labels[val] + 1) % 3
        return replace(dataset, labels=labels, split=Split("given", train, val, test), digest="misleading")

    values = {"head_start": "random", "lr": 0.01, "epochs": 40}
    assert trained(dataset="misleading", least_validation=1, **values).best_epoch < 5
    assert trained(dataset="misleading", **values).best_epoch == 40


def test_a_method_with_its_own_classifier_keeps_its_own_start():
    @register_method("doubled")
    class Doubled(Method):
        def classify(self, features):
            return 2 * self.head(features)

    assert trained("doubled", epochs=1).val_at_start is None


def test_training_from_scratch_starts_at_the_loss_of_a_guess(molecules):
    (row,) = run("scratch", "gin", molecules, epochs=1, set="prompt_lr=1e-4", debug=True).itertuples()
    assert record_of(row).result.curve["loss"][0] < 1
