import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from graphprompt_bench.benchmark import create_backbone, run
from support import REPOSITORY
from support.samples import SMILES, write_molecules

OUT = Path("results/local")
EXAMPLE = REPOSITORY / "docs" / "examples" / "gated_prompt.py"
ON_ASSAY = "--backbone gin --dataset assay.csv --epochs 2"


def runs():
    return pd.read_csv(OUT / "runs.csv")


def test_a_run_writes_and_prints_the_mean_and_spread_over_seeds(cli, tmp_path):
    write_molecules(tmp_path / "assay.csv", [index // 3 % 2 for index in range(48)])
    seeds_differ = "--set head_start=random least_validation=1"
    status, printed, _ = cli(f"--method GPF-Plus linear {ON_ASSAY} --seeds 0 1 2 {seeds_differ}")
    scores = runs().groupby("method").test.agg(["mean", "std"])
    board = pd.read_csv(OUT / "leaderboard.csv", index_col="method")
    assert status == 0 and scores["std"].min() > 0
    pd.testing.assert_frame_equal(board[["mean", "std"]].sort_index(), scores)
    cell = "{mean:.2f} ± {std:.2f} (3".format(**scores.loc["gpf_plus"])
    assert cell in printed and cell in (OUT / "leaderboard.md").read_text()
    for name in ("leaderboard.md", "leaderboard.csv", "runs.csv"):
        (OUT / name).unlink()
    assert cell in cli("leaderboard")[1] and len(runs()) == 6


def test_a_rerun_skips_only_what_is_unchanged_and_whole(cli, molecules):
    def skipped(extra=""):
        return cli(f"--method gpf {ON_ASSAY} {extra}")[2].count("already done")

    assert [skipped(), skipped("--seeds 0 1"), skipped("--set prompt_lr=0.01")] == [0, 1, 0]
    for record in OUT.glob("records/*"):
        record.write_bytes(record.read_bytes()[:100])
    assert [skipped(), skipped()] == [0, 1]
    molecules.write_text(molecules.read_text().replace("ClCCC1CC1", "BrCCC1CC1"))
    assert skipped() == 0
    state = create_backbone("gin").state_dict()
    for _ in range(2):
        state["x_embedding1.weight"] += 1
        torch.save(state, "own.pth")
        assert [skipped("--weights own.pth"), skipped("--weights own.pth")] == [0, 1]


def test_tables_never_mix_weights_settings_or_data(cli, molecules):
    for extra in ("", "--weights random", "--shots 3", "--set encoder_mode=train"):
        cli(f"--method linear {ON_ASSAY} {extra}")
    assert (OUT / "leaderboard.md").read_text().count("## gin") == 4
    write_molecules(molecules, [index // 3 % 2 for index in range(48)])
    printed = cli(f"--method gpf {ON_ASSAY}")[1]
    assert len({*re.findall(r"assay \(data \w+", printed)}) == 2
    assert printed.count("not run") == 2


def test_failed_and_unsupported_runs_are_marked_and_the_rest_go_on(cli, molecules):
    status, printed, messages = cli(f"--method vp gpf linear {ON_ASSAY} --set gpf.prompt_lr=1e38")
    assert status == 1 and "The loss became" in messages
    assert runs().status.tolist() == ["unsupported", "failed", "ok"]
    assert "unsupported" in printed and "failed" in printed


def test_options_come_from_yaml_and_the_command_line_wins(cli, molecules):
    Path("job.yaml").write_text(
        "method: [vgp, gpf]\nbackbone: gin\ndataset: assay.csv\nepochs: 5\nlr: 1e-2\n"
        "set:\n  prompt_lr: 0.02\n  vgp: {rank: 4, prompt_lr: 0.03}\n"
    )
    assert cli("--config job.yaml --epochs 1 --set selo-edge=false")[0] == 0
    vgp, gpf = runs().itertuples()
    assert {"rank=4", "prompt_lr=0.03", "selo_edge=false"} <= set(vgp.options.split())
    assert "prompt_lr=0.02" in gpf.options and {"epochs=1", "lr=0.01"} <= set(gpf.settings.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--method vpg --backbone gin", "Did you mean"),
        ("--method vgp --backbone vigm", "Did you mean 'vig_m'"),
        ("--method vgp --backbone gin --dataset bbpb", "Did you mean 'bbbp'"),
        ("--method vgp --backbone gin --weights edgepredd", "Did you mean 'edgepred'"),
        ("--method vgp --backbone gin --set rnak=4", "Did you mean 'rank'"),
        ("--method gpf --backbone gin --set vgp.rank=4", "Unknown option"),
        ("--method vgp --backbone gin --set rank=big", "rank=big"),
        ("--method vgp --backbone gin --set rank", "key=value"),
        ("--method vgp --backbone gin --epochs 0", "epochs=0"),
        ("--method vgp --backbone gin --epochs many", "invalid int"),
        ("--method vgp --backbone gin --device tpu9", "Cannot use device"),
        ("--method vgp --backbone gin --config none.yaml", "Cannot read"),
        ("--method vgp --backbone gin --out assay.csv", "is a file"),
        ("--method vp --backbone gin", "pixels site"),
        ("--method vgp", "--backbone"),
        ("--method vgp --backbone vig_m --dataset assay.csv", "molecule inputs"),
        ("--method vgp --backbone gin --dataset none.csv", "No file"),
        ("--method vgp --backbone gin --dataset bbbp", "https://"),
        ("--method vgp --backbone vig_m --dataset digits", "pvig_m_im21k_90e.pth and put it in"),
        ("--method vgp --backbone vig_m --weights in21k", "pvig_m_im21k_90e.pth and put it in"),
        ("--method vgp --backbone gin --weights assay.csv", "not a torch checkpoint"),
        ("lst", "Did you mean 'list'"),
        ("leaderboard", "No run records"),
        ("predict assay.csv assay.csv", "not a torch checkpoint"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, molecules, line, message):
    status, printed, messages = cli(line)
    assert (status, printed) == (2, "")
    assert messages.splitlines()[-1].startswith("error: ") and message in messages.splitlines()[-1]
    assert not OUT.exists()


def test_users_text_stays_text(cli, tmp_path):
    run("linear", "gin", write_molecules(tmp_path / "=cmd|<b>*x*.csv"), epochs=1)
    assert r"=cmd\|\<b\>\*x\*" in (OUT / "leaderboard.md").read_text()
    assert runs().dataset[0] == pd.read_csv(OUT / "leaderboard.csv").dataset[0] == "'=cmd|<b>*x*"


def test_predict_keeps_every_row_in_order(cli, molecules):
    cli(f"--method linear gpf {ON_ASSAY}")
    Path("new.csv").write_text(f"name;SMILES\na;{SMILES[5]}\nb;not(a molecule\nc;{SMILES[0]}\n")
    status, printed, messages = cli(f"predict {OUT} new.csv")
    assert (
        cli(f"predict {OUT} assay.csv --out all.csv")[0] == status == 0 and "best on validation" in messages
    )
    table, everything = pd.read_csv(io.StringIO(printed)), pd.read_csv("all.csv")
    assert table.SMILES.tolist() == [SMILES[5], "not(a molecule", SMILES[0]]
    assert table.y.tolist() == pytest.approx(
        [everything.y[5], float("nan"), everything.y[0]], nan_ok=True, abs=1e-5
    )
    assert cli(f"predict {OUT} new.csv --out new.csv")[0] == 2
    assert "other weights" in cli(f"predict {OUT} new.csv --weights random")[2]


def test_list_shows_which_method_runs_where(cli):
    rows = {row.split()[0]: row for row in cli("list")[1].splitlines() if row}
    assert rows["vp"].endswith(" all for images") and rows["gpf"].endswith(" all")
    assert rows["vgp"].endswith(" all but g2pm")
    assert "data: insertion" in rows["vnt"] and rows["vnt"].endswith("  graph_transformer")
    assert "temperature=0.4" in cli("list grace")[1]
    assert "rank=32" in cli("list vgp")[1] and "supervised_edgepred" in cli("list gin")[1]


def test_the_documented_plugin_runs_on_both_kinds_of_backbone(cli, molecules, pictures):
    assert EXAMPLE.read_text() in (REPOSITORY / "docs" / "extending.md").read_text()
    Path("mine.py").write_text(EXAMPLE.read_text())
    line = (
        "--plugin mine.py --method gated --backbone gin vig_ti --dataset assay.csv colours --weights random"
    )
    line += " --epochs 1 --set strength=0.5 image_size=32"
    assert cli(line)[0] == 0
    assert runs().trainable_params[0] == 5 * 601 + 301 and runs().status.tolist() == ["ok", "ok"]
    assert cli(line)[2].count("already done") == 2
    Path("mine.py").write_text(EXAMPLE.read_text().replace("sigmoid", "tanh"))
    assert cli(line)[2].count("already done") == 0


def test_a_broken_plugin_is_named_with_its_line(cli):
    Path("clash.py").write_text(EXAMPLE.read_text().replace('"gated"', '"vgp"'))
    assert "clash.py, line 7: BenchmarkError: Two methods are named 'vgp'" in cli("list --plugin clash.py")[2]


@pytest.mark.parametrize("command", ["--help", "leaderboard"])
def test_light_commands_never_import_torch(command, molecules):
    run("linear", "gin", molecules, epochs=1)
    line = [sys.executable, "-X", "importtime", REPOSITORY / "run_benchmark.py", command]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert done.stdout and " torch" not in done.stderr and " pandas" not in done.stderr


def test_a_run_that_needs_pyg_prints_none_of_its_warnings(molecules):
    words = f"--method gpf --backbone gat --weights random --dataset {molecules} --epochs 1".split()
    line = [sys.executable, REPOSITORY / "run_benchmark.py", *words]
    assert "Warning" not in subprocess.run(line, capture_output=True, text=True, check=True).stderr


def test_a_reader_that_stops_early_is_no_error(molecules):
    run("linear", "gin", molecules, epochs=1)
    line = [sys.executable, REPOSITORY / "run_benchmark.py", "leaderboard"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def test_analyze_names_the_files_that_it_wrote(cli, pictures):
    image = next(pictures.rglob("*.png"))
    status, printed, _ = cli(f"analyze {image} --backbone vig_ti --weights random --image-size 64 --out seen")
    *named, others = printed.partition("Written to ")[2].split(", ")
    assert status == 0 and others == "with a PDF of each figure.\n"
    as_pdf = {Path(name).with_suffix(".pdf") for name in named if name.endswith(".png")}
    assert {*map(Path, named), *as_pdf} == set(Path("seen").iterdir())
