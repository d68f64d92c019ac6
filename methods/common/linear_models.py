"""Logistic and ridge regression for every kind of task, as plain arrays."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.estimator import Samples
from graphprompt_bench.methods.common.validation import values_to_try

# Scikit-learn's alpha, for rows whose length is about 1. Each fit starts from the one before.
PENALTIES = (10.0, 1.0, 0.1, 0.01, 0.001)
DEFAULT_PENALTY = 0.1
MOST_ITERATIONS = 300
ABSENT_CLASS_LOGIT = -30.0


class LinearModel(NamedTuple):
    weight: np.ndarray  # (F, K)
    bias: np.ndarray  # (K,)

    def outputs(self, features: Any) -> np.ndarray:
        return features @ self.weight + self.bias


def penalties_to_try(stated: float | None, val: Samples) -> list[float]:
    return values_to_try(stated, DEFAULT_PENALTY, PENALTIES, val)


def fit_linear_models(
    task: Task, features: Any, labels: Any, penalties: Sequence[float]
) -> list[LinearModel]:
    """A model for each L2 penalty. `features` may be sparse. A target learns from the rows that it labels."""
    weights = np.zeros((len(penalties), features.shape[1], task.outputs), np.float32)
    biases = np.zeros((len(penalties), task.outputs), np.float32)
    if task.kind == "multiclass":
        classes = np.unique(labels)
        biases[:] = ABSENT_CLASS_LOGIT
        for index, (weight, bias) in enumerate(_logistic(features, labels, penalties)):
            weights[index][:, classes] = weight
            biases[index][classes] = bias
        return [*map(LinearModel, weights, biases, strict=True)]

    fit = _ridge if task.kind == "regression" else _binary
    for target, column in enumerate(labels.T):
        known = np.flatnonzero(~np.isnan(column))
        if not len(known):
            continue
        for index, (weight, bias) in enumerate(fit(features[known], column[known], penalties)):
            weights[index, :, target] = weight
            biases[index, target] = bias
    return [*map(LinearModel, weights, biases, strict=True)]


def _logistic(features: Any, labels: np.ndarray, penalties: Sequence[float]) -> Iterator[tuple[Any, Any]]:
    """Weights and biases, with a column for each class that `labels` has."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    classes = len(np.unique(labels))
    # The default tolerance is of the mean loss, and stops a weakly penalised fit where the last one ended.
    model = LogisticRegression(max_iter=MOST_ITERATIONS, tol=1e-6, warm_start=True)
    features = features.astype(np.float64)
    for penalty in penalties:
        if classes == 1:
            yield np.zeros((features.shape[1], 1)), np.zeros(1)
            continue
        with warnings.catch_warnings():  # validation judges a fit that stopped early like any other
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")  # as it is with one shot
            model.set_params(alpha=penalty).fit(features, labels)
        if classes == 2:  # scikit-learn gives only the second class's logit
            yield np.pad(model.coef_.T, [(0, 0), (1, 0)]), np.pad(model.intercept_, (1, 0))
        else:
            yield model.coef_.T, model.intercept_


def _binary(features: Any, labels: np.ndarray, penalties: Sequence[float]) -> Iterator[tuple[Any, Any]]:
    if labels.min() == labels.max():  # the log-odds, with one more sample of each class
        logit = np.log(len(labels) + 1)
        return iter([(0, logit if labels[0] else -logit)] * len(penalties))
    return ((weight[:, 1], bias[1]) for weight, bias in _logistic(features, labels, penalties))


def _ridge(features: Any, labels: np.ndarray, penalties: Sequence[float]) -> Iterator[tuple[Any, Any]]:
    from sklearn.linear_model import Ridge

    features = features.astype(np.float64)
    for penalty in penalties:
        # An iterative solver never forms a matrix of all pairs of rows or columns.
        model = Ridge(penalty, solver="lsqr", tol=1e-6).fit(features, labels.astype(np.float64))
        yield model.coef_, model.intercept_
