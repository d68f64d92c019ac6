"""Several shots, weights or values of an option give one table and one curve."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from graphprompt_bench.benchmark import BenchmarkError, run
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.figures.axis_curves import draw
from support.graphs import communities, write_network
from support.records import OUT, flat

ON_TOWN = {"backbone": "gcn", "dataset": "town", "weights": "random", "epochs": 1}
TOWN_FLAGS = "--backbone gcn --dataset town --weights random --epochs 1"
MIXED = """
backbone: gin
weights: random
set: {epochs: 2}
columns:
  Assay: {dataset: assay.csv}
  Town: {dataset: town, backbone: gcn, weights: random, shots: 2, set: {epochs: 1}}
rows:
  - {label: Probe, method: linear}
  - {label: GPF, method: gpf}
"""


@pytest.fixture(autouse=True)
def town(scratch_folder):
    return write_network(Path("town"), communities())


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes longer than these runs."""
    monkeypatch.setattr("graphprompt_bench.benchmark.commands.run.write_curves", lambda *arguments: [])


def only_table():
    [table] = Board.read(OUT).tables
    return table


def board():
    return pd.read_csv(OUT / "leaderboard.csv")


def test_shots_are_columns_in_order_with_the_baselines_beside_them(cli):
    printed = cli(f"--method linear sgc {TOWN_FLAGS} --shots 5 all 1")[1]
    assert list(only_table().metrics) == ["town, 1 shot", "town, 5 shots", "town, all labels"]
    assert board().status.tolist() == ["ok"] * 6
    assert sorted(path.name for path in OUT.glob("figures/*")) == ["results-shots.pdf", "results-shots.png"]
    assert "results-shots.pdf" in printed


def test_the_curve_shows_each_cells_mean_and_spread(undrawn):
    runs = run("linear", shots=[1, 4], seeds=[0, 1, 2], set={"redraw_shots": True}, **ON_TOWN)
    scores = runs.groupby("shots").test
    [axes] = draw(only_table(), "shots", {}).axes
    line, _, (bars,) = axes.containers[0]
    assert list(line.get_ydata()) == pytest.approx(scores.mean().tolist())
    assert [(top - bottom) / 2 for (_, bottom), (_, top) in bars.get_segments()] == pytest.approx(
        scores.std().tolist()
    )


def test_a_point_is_the_very_run_of_a_single_value_and_joins_when_reused(undrawn):
    alone = [run("linear", shots=count, **ON_TOWN).run[0] for count in (1, 2)]
    assert len(Board.read(OUT).tables) == 2
    assert run("linear", shots=[1, 2], **ON_TOWN).run.tolist() == alone
    run("linear", shots=3, **ON_TOWN)
    assert list(only_table().metrics) == ["town, 1 shot", "town, 2 shots", "town, 3 shots"]


@pytest.mark.parametrize(
    ("values", "columns"),
    [
        ("lr=0.1,1e-2", ["town, lr=0.01", "town, lr=0.1"]),
        ("split_seed=0,1", ["town, split_seed=0", "town, split_seed=1"]),
    ],
)
def test_values_of_a_setting_or_a_data_option_are_columns(undrawn, values, columns):
    run(["linear", "sgc"], set=values, **ON_TOWN)
    assert list(only_table().metrics) == columns
    assert board().status.tolist() == ["ok"] * 4


def test_a_caption_leaves_out_a_setting_that_varies(undrawn, cli):
    printed = flat(cli("--method linear --backbone gcn --dataset town --weights random --epochs 1 2")[1])
    assert "epochs" not in printed.partition("Method")[0]


def test_weights_and_pretraining_values_are_columns(undrawn):
    options = ON_TOWN | {"weights": ["random", "pretrain:dgi"]}
    run("linear", set={"pretrain.epochs": [1, 2]}, **options)
    assert len(only_table().metrics) == 3
    assert only_table().axes == ["pretrain.epochs", "weights"]


def test_values_of_a_methods_option_are_rows_and_the_default_is_named(undrawn):
    Path("config.yaml").write_text("set: {vgp: {selo_edge: [true, false]}}")
    run(["vgp", "linear"], config="config.yaml", **ON_TOWN)
    assert sorted(only_table().rows) == ["linear", "vgp (selo_edge=false)", "vgp (selo_edge=true)"]


def test_commas_in_an_option_that_takes_text_make_no_axis():
    Path("two.csv").write_text("smiles,a,b\n" + "\n".join(f"{'C' * n}O,{n},{n * n}" for n in range(1, 31)))
    assert (
        len(run("wl_kernel", dataset="two.csv", set=["label_columns=a,b", "split=random"], dry_run=True)) == 1
    )


def test_a_dry_run_lists_each_point_once():
    plan = run(["vgp", "sgc"], shots=[1, 2], set="rank=2,4", dry_run=True, **ON_TOWN)
    assert plan.Cell.tolist() == [
        "vgp on gcn, town, 1 shot, rank=2",
        "vgp on gcn, town, 1 shot, rank=4",
        "vgp on gcn, town, 2 shots, rank=2",
        "vgp on gcn, town, 2 shots, rank=4",
        "sgc, town, 1 shot",
        "sgc, town, 2 shots",
    ]


def test_shards_share_out_the_points(undrawn):
    shares = [run("linear", shots=[1, 2], shard=f"{index}/2", **ON_TOWN).shots.tolist() for index in (0, 1)]
    assert shares == [[1], [2]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shots 1 50", "--shots 50 needs 50 of each class"),
        ("--shots 1 0", "shots=0"),
        ("--shots 1 few", "shots"),
        ("--set lr=0.1,fast", "lr=fast"),
        ("--set image_size=32,64", "image_size=32,64 would change nothing"),
        ("--weights random zinc_edgepred", "zinc_edgepred"),
    ],
)
def test_one_bad_value_refuses_the_command_before_any_run(cli, flags, message):
    status, _, messages = cli(f"--method linear {TOWN_FLAGS} {flags}")
    assert status == 2
    assert message in messages
    assert not OUT.exists()


def test_too_many_shots_are_refused_before_any_pretraining(monkeypatch):
    monkeypatch.setenv("GRAPHPROMPT_CACHE", "cache")
    with pytest.raises(BenchmarkError, match="--shots 50"):
        run("linear", "gcn", "town", weights="pretrain:dgi", shots=[1, 50])
    assert not Path("cache/pretrained").exists()


def test_a_users_own_figure_is_kept(cli):
    figure = OUT / "figures" / "results-shots.png"
    figure.parent.mkdir(parents=True)
    figure.write_text("mine")
    assert "A curve was not drawn" in cli(f"--method linear {TOWN_FLAGS} --shots 1 2")[2]
    assert figure.read_text() == "mine"


def suite_on_town(rows, **keys):
    columns = {"Town": {"dataset": "town"}}
    return {
        "backbone": "gcn",
        "weights": "random",
        "set": {"epochs": 1},
        "columns": columns,
        "rows": rows,
    } | keys


PROBE = {"label": "Probe", "method": "linear"}


def test_a_suite_goes_on_past_too_many_shots_and_says_so(undrawn, capsys):
    run(suite=suite_on_town([PROBE], shots=[1, 2, 50]))
    assert list(only_table().metrics) == ["Town, 1 shot", "Town, 2 shots"]
    assert "Not running 1 of the cells: --shots 50" in capsys.readouterr().err


def test_an_options_values_split_a_suites_row(undrawn):
    run(suite=suite_on_town([{"label": "VGP", "method": "vgp"}, PROBE]), set="rank=4,2")
    assert list(only_table().rows) == ["VGP (rank=2)", "VGP (rank=4)", "Probe"]


@pytest.mark.parametrize(
    ("own", "note"),
    [
        ({"weights": "pretrain:dgi"}, "Other: weights=dgi on town."),
        ({"shots": 2}, "Other: 2 shots."),
        ({"backbone": "gat", "weights": "random"}, "Other: backbone=gat."),
    ],
)
def test_a_row_with_its_own_conditions_shares_the_column_and_says_so(own, note):
    suite = suite_on_town([PROBE, PROBE | {"label": "Other"} | own], set={"epochs": 1, "pretrain.epochs": 1})
    probe, other = run(suite=suite).run
    cells = {row: [run.name for run in cells["Town"].runs] for row, cells in only_table().rows.items()}
    assert cells == {"Probe": [probe], "Other": [other]}
    assert note in (OUT / "leaderboard.md").read_text()


def test_molecules_and_a_graph_share_a_table_that_states_what_differs(molecules, cli):
    Path("mixed.yaml").write_text(MIXED)
    printed = flat(cli("--suite mixed.yaml")[1])
    assert list(only_table().metrics) == ["Assay", "Town"]
    assert board().backbone.tolist() == ["gin", "gcn"] * 2
    assert "Assay: backbone=gin, all labels, epochs=2" in printed
    assert "Town: backbone=gcn, 2 shots, epochs=1" in printed


@pytest.mark.parametrize("flags", ["", "--dataset town --shots 1 3"])
def test_the_commands_of_empty_cells_fill_them(undrawn, molecules, cli, flags):
    Path("mixed.yaml").write_text(MIXED)
    cli(f"--suite mixed.yaml --method linear {flags}")
    cli("leaderboard --suite mixed.yaml")
    for command in board().query("status == 'not run'").command:
        main(shlex.split(command)[1:])
    assert len(only_table().runs) == len(board())
    assert set(board().status) == {"ok"}
