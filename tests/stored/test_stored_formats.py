"""What a release stored must open in every later one. The files here are never regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import (
    BenchmarkError,
    create_backbone,
    evaluate,
    leaderboard,
    predict,
    report,
    run,
)
from support.graphs import communities, write_network
from support.records import records

FORMAT_1 = Path(__file__).parent / "format1"
PREDICTED = json.loads((FORMAT_1 / "predictions.json").read_text())


def test_a_format_1_folder_predicts_what_it_did():
    expected = FORMAT_1 / "predictions.csv"
    assert predict(FORMAT_1, expected).y.tolist() == pytest.approx(pd.read_csv(expected).y.tolist(), abs=1e-4)


def test_a_format_1_prompt_is_evaluated_without_a_claim_about_what_it_saw(molecules):
    assert evaluate(FORMAT_1, molecules).seen_in_training.isna().all()


@pytest.mark.parametrize("prompt", PREDICTED)
def test_each_methods_format_1_prompt_predicts_what_it_did(prompt, pictures):
    if prompt.startswith("images"):
        table = predict(FORMAT_1 / prompt, pictures / "test")
    else:
        town = write_network(Path("town"), communities())
        table = predict(FORMAT_1 / prompt, town, weights=FORMAT_1 / "encoder.safetensors")
    probabilities = table.filter(regex=r"^p\(")[:3].to_numpy().flatten()
    assert probabilities.tolist() == pytest.approx(PREDICTED[prompt], abs=2e-4)


@pytest.mark.parametrize("name", ["runs.csv", "leaderboard.csv"])
@pytest.mark.parametrize("pack", [False, True])
def test_format_1_records_make_the_tables_that_they_made(name, pack):
    shutil.copytree(FORMAT_1 / "tables", "out")
    leaderboard("out", pack=pack)
    leaderboard("out")
    before, now = pd.read_csv(FORMAT_1 / "tables" / name), pd.read_csv(Path("out", name))
    if name == "leaderboard.csv":  # a tuned row no longer states a learning rate that tuning may replace
        before.loc[2, "settings"] = before.settings[2].removesuffix(" lr=0.01")
    # What release 0.1.0 always did is now a choice, so it is stated.
    stated = " head_start=random patience=null least_validation=1 choose_from=1"
    assert now.settings.str.contains(stated).any()
    now["settings"] = now.settings.str.replace(stated, "")
    pd.testing.assert_frame_equal(now[before.columns], before, check_dtype=False)


def test_a_format_1_record_keeps_its_curve_and_its_files_name():
    (path,) = (FORMAT_1 / "records").iterdir()
    (record,) = records(FORMAT_1)
    assert record.name == path.stem
    assert record.result.curve == json.loads(path.read_text())["curve"]


def test_format_1_records_make_a_report():
    shutil.copytree(FORMAT_1 / "tables", "out")
    assert "edgeprompt" in report("out").read_text()


def test_a_record_of_a_later_format_asks_for_an_upgrade():
    shutil.copytree(FORMAT_1 / "records", "out/records")
    (path,) = Path("out/records").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(BenchmarkError, match="newer graphprompt-bench"):
        leaderboard("out")


def test_format_1_weights_keep_their_description():
    weights = create_backbone("graph_transformer", FORMAT_1 / "encoder.safetensors").weights
    assert (weights.data, weights.feature_width) == ("town", 6)


def test_format_1_supervised_weights_are_still_kept_from_their_test_labels():
    town = write_network(Path("town"), communities())
    options = {"weights": FORMAT_1 / "supervised.safetensors", "epochs": 1}
    assert run("linear", "gcn", town, **options).status.tolist() == ["ok"]
    with pytest.raises(BenchmarkError, match="learned labels"):
        run("linear", "gcn", town, set={"split_seed": 1}, **options)
