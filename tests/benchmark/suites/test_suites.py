import shlex
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import run
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.core.registry import DATASETS, METHODS
from graphprompt_bench.benchmark.suites.schema import Suite, shipped_suites
from support.samples import write_molecules

OUT = Path("results/local")
MINE = """
title: "R&D 100% #1"
backbone: gin
seeds: [0, 1]
set: {epochs: 2}
columns:
  Second: {dataset: assay.csv}
  Absent: {dataset: bbbp}
rows:
  - {label: Without, method: gppt, set: {orthogonality: 0}}
  - {label: With, method: gppt}
  - {label: Probe, method: linear}
"""


@pytest.fixture(autouse=True)
def own_suite(scratch_folder, molecules):
    Path("mine.yaml").write_text(MINE)


def board(out=OUT):
    return pd.read_csv(Path(out) / "leaderboard.csv")


@pytest.mark.parametrize("name", shipped_suites())
def test_shipped_suites_name_real_things_and_have_every_published_row(name):
    suite = Suite.load(name)
    assert all(column.dataset in DATASETS for column in suite.columns.values())
    for row in suite.rows:
        METHODS[row.method].Options.parse(row.set)
    published = [next(iter(row.values())) for row in suite.published_rows()]
    labels = [row.label for row in suite.rows] or [*suite.columns]
    published = [*dict.fromkeys(published)] if suite.kind == "model_sizes" else published
    if name == "pronog":  # its prompts are its last four rows
        labels, published = labels[3:7], published[-4:]
    assert labels[: len(published)] == published


@pytest.mark.parametrize(("name", "rounding"), [("table1", 0.051), ("table2", 0.011)])
def test_published_rows_add_up_to_their_published_averages(name, rounding):
    suite = Suite.load(name)
    table = pd.DataFrame(suite.published_rows())
    means = table[[*suite.columns]].astype(float).mean(axis=1)
    assert (means - table.Average.astype(float)).abs().max() < rounding


def test_a_suite_keeps_its_order_and_goes_on_past_missing_data(cli):
    status, printed, messages = cli("--suite mine.yaml")
    assert status == 0 and "Not running 3 of the cells" in messages and "Average" not in printed
    cells = board()
    assert cells.method.tolist() == ["Without", "Without", "With", "With", "Probe", "Probe"]
    assert cells.status.tolist() == ["ok", "not run"] * 3 and cells.seeds.tolist() == [2, 0] * 3
    assert "--dataset bbbp" in cells.command[1] and cells.command[1] in (OUT / "leaderboard.md").read_text()
    assert r"R\&D 100\% \#1" in (OUT / "leaderboard.tex").read_text()


def test_a_cells_command_repeats_its_very_runs(cli, capsys):
    cli("--suite mine.yaml --shots 5 --set split_seed=3 schedule=cosine")
    assert main(shlex.split(board().command[0])[1:]) == 0
    assert capsys.readouterr().err.count("already done") == 2


def test_options_narrow_a_suite_or_add_to_it(cli, tmp_path):
    write_molecules(tmp_path / "other.csv", [index // 3 % 2 for index in range(48)])
    cli("--suite mine.yaml --method linear --dataset assay.csv --seeds 4")
    assert board()[["method", "dataset", "seeds"]].to_numpy().tolist() == [["Probe", "Second", 1]]
    cli("--suite mine.yaml --method gppt mlp_probe --dataset other.csv --seeds 4")
    assert board().method.unique().tolist() == ["Without", "With", "Probe", "mlp_probe"]
    assert board().dataset.unique().tolist() == ["Second", "other.csv"]


def test_a_file_named_like_a_published_set_never_fills_its_column(cli, tmp_path):
    run("gppt", "gin", write_molecules(tmp_path / "bbbp.csv"), epochs=1)
    printed = cli("leaderboard --suite table2")[1]
    cells = board()
    assert set(cells[cells.suite == "table2"].status) == {"not run"} and cells.status.eq("ok").sum() == 1
    assert cells["mean"].count() == 1 and cells.published_not_measured[0] == 66.56
    assert printed.index("Published, not measured here") < printed.index("66.56")


def test_a_dry_run_says_what_is_done_missing_and_left_and_writes_nothing(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    cli("--suite mine.yaml --method linear")
    before = {path: path.read_bytes() for path in OUT.rglob("*.*")}
    lines = cli("--suite mine.yaml --dry-run --epochs 2")[1].splitlines()
    states = {line.split("  ")[0]: line for line in lines}
    assert "done" in states["linear on gin, assay.csv"] and "see 1" in states["linear on gin, bbbp"]
    assert "to run" in states["gppt on gin, assay.csv"] and "0:00:0" in states["gppt on gin, assay.csv"]
    assert lines[-1].startswith("1. BBBP.csv")
    assert {path: path.read_bytes() for path in OUT.rglob("*.*")} == before


def test_folders_from_several_machines_merge_with_each_run_once(cli):
    cli("--suite mine.yaml --out one")
    cli("--suite mine.yaml --out two --seeds 1 2")
    assert cli("leaderboard one two --out both")[0] == 0
    assert board("both").seeds.tolist() == [3, 0] * 3


def test_model_sizes_are_counted_from_the_models():
    table = run(suite="table5", dataset="cifar100", method=["full", "vgp_released"])
    assert table.CIFAR.tolist()[::2] == ["48.60", "2.53"]
    assert [*map(float, table.CIFAR[1::2])] == pytest.approx([8.94, 9.22], rel=0.015)


def test_split_sizes_come_from_the_data():
    table = run(suite="table6", dataset=["assay.csv", "dtd"])
    assert table.to_numpy().tolist() == [["assay.csv", "1", "33", "7", "8"], ["DTD", *["not run"] * 4]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "sedes:", "Did you mean 'seeds'"),
        ("method: linear", "methd: linear", "rows.2.method"),
        ("method: linear", "method: linaer", "Did you mean 'linear'"),
        ("orthogonality", "orthogonalty", "Did you mean 'orthogonality'"),
        ("label: With,", "label: Without,", "label of its own"),
        ("columns:", "columns: [", "Cannot read"),
    ],
)
def test_a_faulty_suite_is_refused_in_one_line(cli, old, new, message):
    Path("mine.yaml").write_text(MINE.replace(old, new))
    status, _, messages = cli("--suite mine.yaml")
    assert status == 2 and message in messages and messages.count("\n") == 1 and not OUT.exists()


def test_merged_parts_of_a_shipped_suite_keep_the_papers_order(cli):
    for out, datasets in (("one", "bace bbbp"), ("two", "tox21")):
        cli(f"--suite table2 --method vgp --dataset {datasets} --out {out}")
    assert cli("leaderboard one two --out both")[0] == 0
    assert board("both").dataset.tolist() == ["BBBP", "Tox21", "BACE"]
