from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn

from graphprompt_bench.benchmark import predict, register_metric, run
from graphprompt_bench.benchmark.core.registry import METRICS
from support.records import OUT, record_of
from support.samples import PARTS, SMILES, write_molecules

IS_TEST = np.array(PARTS) == "test"
IS_TRAIN = np.array(PARTS) == "train"


@pytest.mark.parametrize("seed", range(20))
def test_the_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(4, 60)
    logits = rng.normal(size=(size, 5))
    classes = rng.integers(4, size=size)
    scores = rng.normal(size=size).round(seed % 3)  # with ties
    binary = np.append([0, 1], rng.random(size - 2) < 0.3)
    amounts = rng.normal(3, 2, size)
    expected = {
        "accuracy": (logits, classes, 100 * sklearn.accuracy_score(classes, logits.argmax(1))),
        "macro_f1": (logits, classes, 100 * sklearn.f1_score(classes, logits.argmax(1), average="macro")),
        "roc_auc": (scores, binary, 100 * sklearn.roc_auc_score(binary, scores)),
        "pr_auc": (scores, binary, 100 * sklearn.average_precision_score(binary, scores)),
        "rmse": (scores, amounts, sklearn.root_mean_squared_error(amounts, scores)),
        "relative_rmse": (scores, amounts, sklearn.root_mean_squared_error(amounts, scores) / amounts.std()),
        "mae": (scores, amounts, sklearn.mean_absolute_error(amounts, scores)),
        "r2": (scores, amounts, sklearn.r2_score(amounts, scores)),
    }
    measured = {name: METRICS[name].func(*expected[name][:2]) for name in METRICS.names()}
    assert measured == pytest.approx({name: score for name, (*_, score) in expected.items()})


def test_regression_reports_mae_r2_and_what_the_training_mean_scores():
    labels = np.array([len(smiles) / 7 for smiles in SMILES])
    path = write_molecules(Path("amounts.csv"), labels)
    (row,) = run("linear", "gin", path, epochs=2).itertuples()
    predicted = predict(OUT, path).y[IS_TEST]
    scores = {score.metric.name: score.value for score in record_of(row).result.test_scores}
    assert scores["mae"] == pytest.approx(sklearn.mean_absolute_error(labels[IS_TEST], predicted), rel=1e-4)
    assert scores["r2"] == pytest.approx(sklearn.r2_score(labels[IS_TEST], predicted), rel=1e-4)
    of_the_mean = np.sqrt(np.mean((labels[IS_TEST] - labels[IS_TRAIN].mean()) ** 2))
    assert record_of(row).data.constant_score == pytest.approx(of_the_mean, rel=1e-5)
    assert "Training mean" in (OUT / "leaderboard.md").read_text()


def test_each_endpoint_has_a_score():
    table = pd.DataFrame({"smiles": SMILES, "split": PARTS})
    table = table.assign(nitrogen=table.smiles.str.contains("N") * 1, long=(np.arange(48) % 3 == 0) * 1)
    table.to_csv("two.csv", index=False)
    run("linear", "gin", "two.csv", epochs=2)
    predicted = predict(OUT, "two.csv")[IS_TEST]
    targets = pd.read_csv(OUT / "targets.csv").set_index("target")
    for name in ("nitrogen", "long"):
        expected = 100 * sklearn.average_precision_score(table[name][IS_TEST], predicted[name])
        assert targets.pr_auc[name] == pytest.approx(expected, rel=1e-4)


def test_one_targets_unit_decides_no_summary():
    def row_with(scale):
        table = pd.DataFrame({"smiles": SMILES, "split": PARTS, "a": [len(smiles) / 7 for smiles in SMILES]})
        table.assign(b=scale * np.sin(np.arange(48))).to_csv("two.csv", index=False)
        # At a fitted head the gradient is only rounding, which Adam would turn into whole steps.
        settings = ["label_columns=a,b", "head_start=random"]
        return run("linear", "gin", "two.csv", epochs=2, set=settings).filter(regex="^test").iloc[0]

    pd.testing.assert_series_equal(row_with(1), row_with(1000), rtol=1e-3)


def test_a_prediction_on_the_right_side_of_a_bound_costs_nothing():
    def result(bound):
        labels = [f"<{bound}" if index % 4 == 0 else len(smiles) for index, smiles in enumerate(SMILES)]
        path = write_molecules(Path(f"under_{bound}.csv"), labels)
        (row,) = run("linear", "gin", path, epochs=30, set="lr=0.01").itertuples()
        return row.test, predict(f"{OUT}/prompts/{row.run}.safetensors", path).y

    score, predicted = result(40)
    is_exact = np.arange(48) % 4 > 0
    errors = np.where(is_exact, predicted - [*map(len, SMILES)], (predicted - 40).clip(lower=0))
    assert score == pytest.approx(np.sqrt(np.mean(errors[IS_TEST] ** 2)), rel=1e-4)
    # Taken as exact values, the bounds would pull these towards 40.
    assert predicted[~is_exact & IS_TRAIN].mean() < 25


def test_a_registered_metric_joins_every_record(molecules):
    @register_metric("positives", tasks=("multilabel",))
    def positives(logits, labels):
        return labels.sum()

    (row,) = run("linear", "gin", molecules, epochs=1).itertuples()
    assert row.test_positives == sum("N" in smiles for smiles in np.array(SMILES)[IS_TEST])
