"""`--method baselines`, and where baselines stand in tables."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import BenchmarkError, run
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.core.baselines import BASELINES
from graphprompt_bench.benchmark.suites.schema import Suite, shipped_suites
from support.graphs import communities, write_network
from support.records import OUT, flat

SUITE = """
backbone: gcn
shots: 3
set: {epochs: 1, redraw_shots: true, pretrain.epochs: 1}
columns:
  Random: {dataset: town, weights: random}
  Trained: {dataset: town, objective: dgi}
rows:
  - {label: Probe, method: linear}
  - {label: SGC, method: sgc}
"""


@pytest.fixture
def town(tmp_path):
    Path("mine.yaml").write_text(SUITE)
    return write_network(tmp_path / "town", communities())


def board():
    return pd.read_csv(OUT / "leaderboard.csv")


def test_they_share_the_prompts_table_and_split(molecules, cli):
    printed = cli(f"--method linear baselines --backbone gin --dataset {molecules} --epochs 1 --set trees=5")[
        1
    ]
    assert sorted(board().method) == ["forest (trees=5)", "linear", "lora", "scratch", "wl_kernel"]
    assert board()[["backbone", "dataset", "status"]].drop_duplicates().to_numpy().tolist() == [
        ["gin", "assay", "ok"]
    ]
    assert "--method baselines" not in flat(printed)


def test_a_table_without_any_ends_by_naming_the_option(molecules, cli):
    cli(f"--method linear --backbone gin --dataset {molecules} --epochs 1")
    assert flat(cli("leaderboard")[1]).endswith("--method baselines")


def test_each_dataset_and_backbone_gets_its_own(molecules, pictures, town):
    Path("config.yaml").write_text("method: baselines")
    plan = run(
        None,
        ["gin", "vit_ti"],
        [molecules, pictures, town],
        weights="random",
        config="config.yaml",
        dry_run=True,
        set="image_size=32",
    )
    expected = [f"{name}, {molecules}" for name in ("forest", "wl_kernel")]
    expected += [f"{name}, {town}" for name in ("mlp", "sgc", "h2gcn", "label_propagation")]
    for place in (f"gin, {molecules}", f"gin, {town}", f"vit_ti, {pictures}"):
        expected += [f"scratch on {place}", f"lora on {place}"]
    assert sorted(plan.Cell) == sorted(expected)


def test_one_that_is_named_is_still_refused(molecules):
    with pytest.raises(BenchmarkError, match="sgc cannot read assay"):
        run("sgc", dataset=molecules)


def test_a_near_miss_is_corrected(molecules):
    with pytest.raises(BenchmarkError, match="Did you mean 'baselines'"):
        run("baseline", dataset=molecules)


def test_a_dry_run_describes_the_molecules_once(molecules, cli):
    assert cli(f"--method baselines --dataset {molecules} --dry-run")[1].count("as understood") == 1


def test_the_report_has_them_beside_damaged_prompts(town, cli):
    run(["linear", "sgc"], "gcn", town, weights="random", epochs=1, set={"noise_rate": 0.4})
    cli("report")
    assert "sgc" in (OUT / "report.html").read_text()


def test_it_is_an_error_if_none_fits(pictures):
    with pytest.raises(BenchmarkError, match="No baseline fits"):
        run("baselines", dataset=pictures)


def test_an_option_of_one_that_does_not_fit_is_refused(town):
    with pytest.raises(BenchmarkError, match="trees=5 would change nothing"):
        run("baselines", dataset=town, set={"trees": 5})


def test_they_join_a_suite_in_every_column(town):
    run("linear", suite="mine.yaml")
    rows = run("baselines", suite="mine.yaml")
    assert rows.method.tolist().count("sgc") == 1
    assert board().method.unique().tolist() == [
        "Probe",
        "SGC",
        "mlp",
        "h2gcn",
        "label_propagation",
        "scratch",
        "lora",
    ]
    assert board().status.tolist() == ["ok"] * 14


def test_an_empty_cells_command_fills_it(town, cli):
    run("linear", suite="mine.yaml")
    cli("leaderboard --suite mine.yaml")
    assert main(shlex.split(board().command.iloc[-1])[1:]) == 0
    assert board().status.tolist() == ["ok"] * 4


def test_they_can_be_tuned_beside_prompts(molecules):
    rows = run(["linear", "forest", "wl_kernel"], "gin", molecules, epochs=1, tune=2, set={"trees": 5})
    assert rows.status.tolist() == ["ok"] * 3
    assert board().backbone.tolist() == ["gin"] * 3


@pytest.mark.parametrize("name", sorted(shipped_suites()))
def test_every_standard_comparison_of_methods_has_baselines(name):
    suite = Suite.load(name)
    methods = {row.method for row in suite.rows}
    is_comparison = suite.kind == "scores" and suite.protocol != "paper" and len(methods) > 2
    assert methods.isdisjoint(BASELINES) != is_comparison


def test_list_describes_each(cli):
    first_words = {line.split()[0] for line in cli("list baselines")[1].splitlines()}
    assert first_words >= {*BASELINES}
