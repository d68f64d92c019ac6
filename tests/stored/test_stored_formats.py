"""What a release stored must open in every later one. The files here are never regenerated."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import leaderboard, predict

FORMAT_1 = Path(__file__).parent / "format1"


def test_a_format_1_prompt_predicts_what_it_did():
    expected = FORMAT_1 / "predictions.csv"
    assert predict(FORMAT_1, expected).y.tolist() == pytest.approx(pd.read_csv(expected).y.tolist(), abs=1e-4)


def test_a_format_1_record_makes_a_leaderboard(tmp_path):
    shutil.copytree(FORMAT_1 / "records", tmp_path / "records")
    leaderboard(tmp_path)
    (row,) = pd.read_csv(tmp_path / "runs.csv").itertuples()
    assert (row.method, row.weights, row.n_train, row.trainable_params) == ("gpf", "zinc_edgepred", 33, 601)
