import numpy as np
import pytest
from scipy.stats import ttest_1samp

from graphprompt_bench.benchmark import Task, register_metric
from graphprompt_bench.benchmark.evaluation.intervals import Uncertainty
from graphprompt_bench.benchmark.evaluation.jackknife import GROUPS, groups_of, jackknife
from graphprompt_bench.benchmark.evaluation.scoring import Scorer
from support.simulation import BINARY, CLASSES, SCENARIOS, error_rates


def jackknife_of(task, outputs, labels, bounds=None):
    groups = groups_of(np.arange(len(labels)), len(labels))
    return np.array(jackknife(Scorer(task, labels, bounds), outputs, groups))


def variance_of(changes):
    return Uncertainty.paired(np.zeros(2), np.array([changes, changes])).from_samples[0].value


@pytest.fixture(scope="module")
def equal_methods():
    rng = np.random.default_rng(0)
    return [SCENARIOS["ROC-AUC, 204 samples"].runs(rng, methods=3, seeds=5) for _ in range(150)]


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_equal_methods_are_seldom_told_apart_on_a_small_test_set(equal_methods, seeds):
    rates = error_rates(equal_methods, seeds)
    allowed = 7  # 5%, and the simulation's own error
    assert rates["one interval"] < allowed
    assert rates["any interval"] < allowed
    assert rates["any mark"] < allowed


def test_seeds_alone_would_tell_them_apart_often(equal_methods):
    assert error_rates(equal_methods, seeds=5)["seeds alone"] > 20


def test_the_intervals_are_not_needlessly_wide(equal_methods):
    assert error_rates(equal_methods, seeds=5)["one interval"] > 1.5


def test_the_variance_of_accuracy_is_the_binomial_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=(50, 500))
    variances = [variance_of(jackknife_of(CLASSES, rng.normal(size=(500, 3)), own)) for own in labels]
    assert np.mean(variances) == pytest.approx(100**2 * (1 / 3) * (2 / 3) / 500, rel=0.1)


def test_the_variance_of_roc_auc_over_targets_with_missing_labels_is_mann_and_whitneys():
    rng = np.random.default_rng(0)
    labels = rng.permuted(np.tile(np.repeat([1, 0, np.nan], [20, 80, 200]), (3, 1)), axis=1).T
    task = Task("multilabel", ("a", "b", "c"))
    variances = [variance_of(jackknife_of(task, rng.normal(size=(300, 3)), labels)) for _ in range(50)]
    assert np.mean(variances) == pytest.approx(100**2 * 101 / (12 * 20 * 80) / 3, rel=0.15)


def test_without_variance_from_the_samples_the_interval_is_students():
    gains = np.array([1.0, 2.5, 1.7])
    margin = Uncertainty.paired(gains, np.zeros((3, GROUPS))).margin(comparisons=5)
    assert gains.mean() + margin == pytest.approx(ttest_1samp(gains, 0).confidence_interval(0.99).high)


def test_a_sample_keeps_its_group_in_every_split_and_release():
    assert groups_of(np.array([7, 0, 99]), 100).tolist() == [33, 26, 4]


def test_a_prediction_within_its_bound_adds_no_variance():
    labels = np.arange(50.0)[:, None]
    changes = jackknife_of(Task("regression", ("y",)), labels + 3, labels, bounds=np.ones((50, 1), np.int8))
    assert changes.tolist() == [0] * GROUPS


@pytest.mark.parametrize(("samples", "positives"), [(19, 9), (100, 1)])
def test_too_few_labels_give_no_jackknife(samples, positives):
    outputs = np.arange(samples)[:, None]
    assert jackknife_of(BINARY, outputs, (outputs < positives).astype(float)).size == 0


def test_a_metric_that_raises_without_a_class_gives_no_jackknife():
    @register_metric("worst_logit", tasks=("multiclass",))
    def worst_logit(logits, labels):
        return min(logits[labels == label, label].min() for label in range(3))

    task = Task("multiclass", CLASSES.names, main_metric="worst_logit")
    assert jackknife_of(task, np.ones((41, 3)), np.repeat([0, 1, 2], [20, 20, 1])).size == 0
