import re
import shutil
import subprocess

import pytest

from graphprompt_bench.benchmark import BenchmarkError, leaderboard
from graphprompt_bench.benchmark.cli import main

AWKWARD = '[a] R&D 100% #1 $x_2$ {b} ~^\\input{c} <|> "d" `e` --f \N{GREEK SMALL LETTER LAMDA} e\u0301 \a'


@pytest.fixture
def out(add_runs, tmp_path):
    """GPF wins two datasets of three, and the linear probe wins on average."""
    for dataset, linear, gpf in (("bbbp", 60, 70.649), ("bace", 90, 50), ("sider", 55, 65)):
        add_runs("linear", linear, dataset)
        add_runs("gpf", gpf, dataset)
    return tmp_path


def latex(out, name="results"):
    return (out / "tables" / f"{name}.tex").read_text(encoding="utf-8")


def headings(out):
    header = re.search(r"\\toprule\n(.*) \\\\", latex(out))[1]
    return [re.sub(r"\\multicolumn\{2\}\{c\}\{(.*)\}", r"\1", name) for name in header.split(" & ")]


def bold(out, row):
    (line,) = (line for line in latex(out).splitlines() if line.startswith(f"{row} &"))
    return re.findall(r"\\textbf\{(.*?)\}", line)


def test_the_best_of_each_column_is_bold(out):
    leaderboard(out)
    assert headings(out) == ["Method", "bbbp", "bace", "sider", "Average", "Rank"]
    assert bold(out, "gpf") == ["70.65", "65.00", "1.3"]
    assert bold(out, "linear") == ["90.00", "68.33"]
    assert "over 2 seeds" in latex(out)
    assert r"\label{tab:results}" in latex(out)


def test_digits_round_the_score_and_not_its_printed_form(out):
    leaderboard(out, digits=1)
    assert bold(out, "gpf")[0] == "70.6"


def test_the_average_is_over_the_chosen_columns(out):
    leaderboard(out, columns=["SIDER", "bbbp", "trainable", "Average"])
    assert headings(out) == ["Method", "sider", "bbbp", "Trainable", "Average"]
    assert bold(out, "gpf") == ["65.00", "70.65", "67.82"]
    assert "hidden" not in latex(out)
    assert "bace" in (out / "leaderboard.md").read_text(encoding="utf-8")


def test_a_folder_remembers_its_options(out):
    main(["leaderboard", "--out", str(out), "--digits", "0", "--math-label", "gpf", r"GPF & $\alpha_1$"])
    main(["leaderboard", "--out", str(out), "--label", "tab:main", "--math-label", "linear", "Probe"])
    leaderboard(out)
    assert bold(out, r"GPF \& $\alpha_1$") == ["71", "65", "1.3"]
    assert bold(out, "Probe") == ["90", "68"]
    assert r"\label{tab:main}" in latex(out)


def test_a_math_label_serves_a_methods_variants_and_renames_a_column(out, add_runs):
    add_runs("gpf", 40, options={"rank": 4})
    leaderboard(out, math_labels={"gpf": "GPF$_0$", "bbbp": "BBBP"})
    assert "\nGPF$_0$ (rank=4) & " in latex(out)
    assert headings(out)[1] == "BBBP"


def test_a_suites_label_is_text_and_its_math_label_is_maths(out, write_suite):
    rows = [{"label": "$a$", "method": "linear"}, {"label": "b", "math_label": "$b^2$", "method": "gpf"}]
    leaderboard(out, suite=write_suite(rows))
    assert "\n\\$a\\$ & " in latex(out, "own")
    assert "\n$b^2$ & " in latex(out, "own")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["hiv"]}, "No table has the column 'hiv'. Columns: 'bbbp', 'bace', 'sider'"),
        ({"math_labels": {"vgp": "$x$"}}, "No table has the row or column 'vgp'"),
        ({"math_labels": {"gpf": "$x"}}, "not closed"),
        ({"math_labels": {"gpf": "$x^{2$"}}, "not a formula"),
        ({"math_labels": {"gpf": "$a & b$"}}, "not a formula"),
        ({"math_labels": {"gpf": r"$\text{\input notes}$"}}, "not a formula"),
        ({"label": "a}b"}, "Invalid label"),
        ({"digits": -1}, "Invalid digits"),
    ],
)
def test_a_bad_option_is_refused_and_not_remembered(out, options, message):
    with pytest.raises(BenchmarkError, match=message):
        leaderboard(out, **options)
    assert not (out / "latex.yaml").exists()


def test_only_our_own_tables_are_replaced_or_removed(out, write_suite):
    leaderboard(out, suite=write_suite([{"label": "GPF", "method": "gpf"}]))
    shutil.copy(out / "tables/own.tex", out / "tables/copy.tex")
    (out / "tables/results.tex").write_text("mine")
    shutil.rmtree(out / "suites")
    leaderboard(out)
    assert sorted(path.name for path in (out / "tables").iterdir()) == ["copy.tex", "results.tex"]
    assert latex(out) == "mine"


def test_a_score_chosen_on_the_test_set_stays_marked(add_runs, tmp_path):
    add_runs("vgp", 60, protocol={"name": "paper", "epoch_rule": "best_on_test"}, test_best_on_test=77)
    leaderboard(tmp_path)
    assert re.search(r"vgp & 77.00 & .*\\dagger", latex(tmp_path))
    assert r"$^\dagger$ The epoch was chosen on the test set." in latex(tmp_path)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
def test_wide_tables_and_awkward_labels_compile_and_fit_the_page(out, add_runs, write_suite, layout):
    for number in range(14):
        add_runs("vgp", 60, f"assay_{number}")
    rows = [{"label": AWKWARD, "method": "linear"}, {"label": "b", "math_label": "$b^2$", "method": "gpf"}]
    leaderboard(out, suite=write_suite(rows, title=AWKWARD, published="vgp_table1"))
    assert latex(out).count(r"\toprule") > 1
    (out / "paper.tex").write_text(
        rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs,adjustbox}}"
        r"\begin{document}\input{leaderboard}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    compiled = subprocess.run(command, cwd=out, capture_output=True, text=True, errors="replace")
    assert compiled.returncode == 0, compiled.stdout
    assert not re.findall("Overfull.*|Float too large.*", compiled.stdout)
