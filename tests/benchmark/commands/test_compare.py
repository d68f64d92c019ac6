import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphprompt_bench.benchmark import (
    BenchmarkError,
    Estimator,
    compare,
    leaderboard,
    register_method,
    report,
    run,
)
from graphprompt_bench.benchmark.evaluation.jackknife import GROUPS
from graphprompt_bench.benchmark.records.spec import metric_spec
from graphprompt_bench.benchmark.records.store import RecordStore
from support.records import OUT, flat, records
from support.samples import SMILES


def write_assay(path):
    """Half of the molecules are for testing. The label says whether one has nitrogen."""
    splits = np.random.default_rng(0).permutation(["train"] * 16 + ["val"] * 8 + ["test"] * 24)
    labels = [int("N" in smiles) for smiles in SMILES]
    pd.DataFrame({"smiles": SMILES, "y": labels, "split": splits}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def real_record(tmp_path_factory):
    out = tmp_path_factory.mktemp("real")
    run("linear", "gin", write_assay(out / "assay.csv"), epochs=1, out=out)
    return records(out)[0]


@pytest.fixture
def add(real_record):
    """Stores a cell with these scores by seed. `noise` is each run's standard error from the test samples."""
    numbers = itertools.count()
    rng = np.random.default_rng(0)

    def add_cell(
        method, scores, dataset="bbbp", noise=0.1, metric="roc_auc", rule="validation", digest=None, **result
    ):
        real = real_record
        task = real.spec.data.task.replace(metric=metric_spec(metric))
        spec = real.spec.replace(
            method=real.spec.method.replace(name=method),
            data=real.spec.data.replace(name=dataset, origin=dataset, digest=digest or dataset, task=task),
            protocol=real.spec.protocol.replace(epoch_rule=rule),
        )
        changes = rng.normal(0, noise / GROUPS**0.5, GROUPS).tolist()
        for seed, score in enumerate(scores):
            fields = {"test": score, "test_best_on_test": score, "test_scores": (), "jackknife": changes}
            own = real.result.replace(**fields | result)
            RecordStore(OUT).save(
                real.replace(name=str(next(numbers)), spec=spec.replace(seed=seed), result=own)
            )

    return add_cell


def around(mean, seeds=5):
    """Scores that every method shares the ups and downs of, so that their differences agree exactly."""
    return [mean + seed - (seeds - 1) / 2 for seed in range(seeds)]


def standings():
    leaderboard()
    return pd.read_csv(OUT / "leaderboard.csv").set_index("method").standing.fillna("").to_dict()


def verdict(method="mine"):
    (sentence,) = compare(method=method).verdicts
    return sentence


def test_the_verdict_names_who_is_behind_ahead_and_too_close_to_call(add, cli):
    for method, mean in {"mine": 70, "linear": 50, "forest": 90, "gpf": 68, "vgp": 71}.items():
        add(method, around(mean), noise=2)
    status, output, _ = cli(f"compare {OUT} --method MINE")
    assert status == 0
    assert flat(output).endswith(
        "On bbbp, mine is better than linear; it is worse than forest; "
        "it cannot be told apart from vgp and gpf."
    )


@pytest.mark.parametrize(("noise", "standing"), [(0.1, ""), (2, "tied")])
def test_a_lead_that_every_seed_shows_may_still_be_the_test_samples(add, noise, standing):
    add("mine", around(72), noise=noise)
    add("gpf", around(70), noise=noise)
    assert standings() == {"mine": "best", "gpf": standing}


def test_noise_that_both_methods_share_cancels(add):
    shared = np.random.default_rng(0).normal(0, 1, GROUPS).tolist()
    add("mine", around(72), jackknife=shared)
    add("gpf", around(70), jackknife=shared)
    assert verdict() == "On bbbp, mine is better than gpf."


def test_more_rows_widen_an_interval_and_can_bring_a_mark(add):
    add("mine", [72, 73, 74])
    add("gpf", [70, 70.6, 72.4])
    alone = compare(method="mine").differences.low[0]
    assert standings()["gpf"] == ""
    for number in range(5):
        add(f"other{number}", [10, 11, 12])
    assert compare(method="mine").differences.low[0] < alone
    assert standings()["gpf"] == "tied"


def test_a_lower_error_is_a_gain(add):
    add("mine", around(5), metric="rmse")
    add("gpf", around(7), metric="rmse")
    (row,) = compare(method="mine").differences.itertuples()
    assert (row.gain, row.unit, row.outcome) == (2, "RMSE", "better")


def test_small_gains_on_many_datasets_add_up(add):
    for number in range(12):
        add("mine", around(72), f"set{number}", noise=1)
        add("gpf", around(70 if number else 73), f"set{number}", noise=1.5)
    found = compare(method="mine")
    assert found.differences.outcome.tolist() == ["better", *["unclear"] * 12]
    assert "11 (0) 1 (0)" in flat(str(found))
    assert found.verdicts == ["On average over these 12 datasets, mine is better than gpf."]


def test_columns_of_one_dataset_are_no_new_evidence(add):
    changes = np.random.default_rng(0).normal(0, 0.3, GROUPS).tolist()
    for number in range(6):
        add("mine", around(72), f"copy{number}", digest="same", jackknife=changes)
        add("gpf", around(70), f"copy{number}", digest="same", noise=0)
    found = compare(method="mine")
    assert found.differences.low[0] == pytest.approx(found.differences.low[1])
    assert found.verdicts == ["On average over these 6 columns, mine cannot be told apart from gpf."]


def test_unlike_units_are_averaged_as_percentages_of_the_scores(add):
    for method, auc, rmse in [("mine", 55, 900), ("gpf", 45, 1100)]:
        add(method, around(auc))
        add(method, around(rmse), "esol", metric="rmse")
    average = compare(method="mine").differences.iloc[0]
    assert (average.dataset, average.gain, average.unit) == ("Average", pytest.approx(20), "%")


def test_rows_are_compared_on_the_datasets_and_seeds_that_they_share(add):
    add("mine", [72, 72, 0])
    add("mine", around(10), "bace")
    add("gpf", [70, 70])
    add("vgp", around(90), "bace")
    found = compare(method="mine")
    assert found.differences.query("dataset == 'Average'").set_index("against").gain.to_dict() == {
        "gpf": 2,
        "vgp": -80,
    }
    assert "over the seeds that both rows have" in flat(str(found))


def test_one_seed_gives_a_gain_but_no_interval_or_mark(add):
    add("mine", [90])
    add("gpf", [50])
    (row,) = compare(method="mine").differences.itertuples()
    assert row.gain == 40
    assert np.isnan(row.low)
    assert "not tested against gpf, since there are too few seeds" in verdict()
    assert "No difference was tested, since there are too few seeds" in flat(leaderboard())


def test_two_seeds_that_leave_a_large_gain_unsure_are_called_too_few(add):
    add("mine", [80, 83])
    add("gpf", [70, 70])
    assert verdict() == "On bbbp, mine is ahead of gpf, but 2 seeds are too few to be sure."
    assert "Too few seeds alone leave 1 of the differences" in flat(leaderboard())


def test_an_older_record_is_never_shown_as_beaten(add):
    add("mine", around(90))
    add("gpf", around(50))
    add("older", around(50), jackknife=None)
    assert standings() == {"mine": "best", "gpf": "", "older": "tied"}
    assert "Not tested against the best, since older records" in report().read_text()


def test_older_records_are_compared_without_a_claim(add):
    add("mine", around(90), jackknife=None)
    add("gpf", around(50), jackknife=None)
    assert verdict().startswith("On bbbp, mine was not tested against gpf, since older records lack")
    assert "No difference was tested, since older records lack" in flat(leaderboard())


def test_scores_by_another_rule_for_the_epoch_are_left_out(add):
    add("mine", around(90), rule="best_on_test")
    add("vgp", around(80), rule="best_on_test")
    add("gpf", around(50))
    text = flat(str(compare(method="mine")))
    assert "same rule for the epoch: gpf." in text
    assert "Epochs were chosen on the test split." in text


def test_the_critical_difference_is_the_one_in_demsars_table(add):
    for number in range(14):
        for method, mean in {"mine": 90, "vgp": 80, "gpf": 70, "linear": 60}.items():
            add(method, [mean], f"set{number}")
    ranks = compare(method="mine").ranks
    assert ranks["rank"].tolist() == [1, 2, 3, 4]
    assert ranks.critical_difference[0] == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)
    assert ranks.groups.tolist() == [[1], [1, 2], [2, 3], [3]]


@pytest.mark.parametrize(
    ("method", "message"),
    [("mien", "Did you mean 'mine'"), ("mine", "No other row has a score"), ("broken", "has no score")],
)
def test_nothing_to_compare_is_said_in_one_line(add, cli, method, message):
    add("mine", around(70))
    add("broken", [None], status="failed")
    status, _, messages = cli(f"compare --method {method}")
    assert status == 2
    assert message in messages


def test_an_empty_folder_is_refused():
    with pytest.raises(BenchmarkError, match="No run records"):
        compare("nowhere", method="mine")


def test_real_runs_of_a_prompt_and_a_deterministic_estimator_get_an_interval():
    @register_method("by_number")
    class ByNumber(Estimator):
        def fit(self, train, val):
            pass

        def predict(self, samples):
            return np.arange(len(samples), dtype=float)[:, None]

        def save(self):
            return {}

        def load(self, arrays):
            pass

    options = {"seeds": [0, 1], "epochs": 1, "shots": 3, "set": {"redraw_shots": True}}
    runs = run(["linear", "by_number"], "gin", write_assay(Path("assay.csv")), **options)
    means = runs.groupby("method").test.mean()
    (row,) = compare(method="linear").differences.itertuples()
    assert row.gain == pytest.approx(means["linear"] - means["by_number"])
    assert row.low < row.gain - 10  # 24 test molecules say little
