import re

import pytest
from PIL import Image, ImageColor

from graphprompt_bench.benchmark import BenchmarkError, leaderboard, report
from graphprompt_bench.benchmark.cli import main
from graphprompt_bench.benchmark.reporting.figures import export


def test_a_method_has_one_colour_in_the_report_and_in_figures_whatever_it_is_shown_with(add_runs, tmp_path):
    def colour_of_gpf():
        page = report(tmp_path, figures="parameters").read_text(encoding="utf-8")
        return re.search(r'color: (#\w+)">.</span> gpf<', page)[1]

    add_runs("gpf", 60)
    alone = colour_of_gpf()
    add_runs("vgp", 70)
    assert colour_of_gpf() == alone
    picture = Image.open(tmp_path / "figures/results-bbbp-score-against-trainable-parameters.png")
    assert ImageColor.getrgb(alone) in {colour for _, colour in picture.convert("RGB").getcolors(2**24)}


def test_every_plot_of_the_report_is_exported(add_runs, write_suite, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(export, "save", lambda figure, stem, overwrite: figures.update({stem.name: figure}))
    damage = {kind: [[0.1, 55], [0.2, 50]] for kind in ("edge_noise", "edge_attack")}
    rows = [{"label": f"$r={rank}$", "method": "vgp", "set": {"rank": rank}} for rank in (4, 8)]
    for rank in (4, 8):
        add_runs("vgp", 60 + rank, options={"rank": rank}, robustness=damage)
    leaderboard(tmp_path, suite=write_suite(rows, plot=["rank", "rows"]), math_labels={"$r=4$": "$r_1$"})
    assert main(["report", "--out", str(tmp_path), "--figures"]) == 0
    in_report = (tmp_path / "report.html").read_text(encoding="utf-8").count("<figure>")
    assert sum(len(figure.axes) for figure in figures.values()) == in_report == 8
    (legend,) = figures["own-bbbp-robustness"].legends
    is_maths = {text.get_text(): text.get_parse_math() for text in legend.texts}
    assert is_maths == {"$r_1$": True, "$r=8$": False}


def test_a_word_that_names_no_figure_is_refused(add_runs, tmp_path):
    add_runs("gpf", 60)
    with pytest.raises(BenchmarkError, match="No figure's name holds robustness"):
        report(tmp_path, figures=["robustness"])


def test_the_critical_difference_diagram_joins_the_rows_that_are_not_told_apart(
    add_runs, tmp_path, monkeypatch
):
    figures = {}
    monkeypatch.setattr(export, "save", lambda figure, stem, overwrite: figures.update({stem.name: figure}))
    monkeypatch.setattr("graphprompt_bench.benchmark.commands.report.render", lambda board: "")
    for dataset in ("bbbp", "bace", "sider"):
        for method, score in {"vgp": 80, "gpf": 70, "linear": 60}.items():
            add_runs(method, score, dataset)
    report(tmp_path, figures="critical")
    (axes,) = figures["results-critical-difference"].axes
    assert [text.get_text() for text in axes.texts] == ["vgp", "gpf", "linear"]
    assert [list(line.get_xdata()) for line in axes.lines if len(line.get_xdata()) == 2] == [[1, 2], [2, 3]]


def test_the_critical_difference_diagram_names_the_rows_that_it_leaves_out(add_runs, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(export, "save", lambda figure, stem, overwrite: figures.update({stem.name: figure}))
    monkeypatch.setattr("graphprompt_bench.benchmark.commands.report.render", lambda board: "")
    for dataset in ("bbbp", "bace", "sider"):
        for method, score in {"vgp": 80, "gpf": 70, "linear": 60}.items():
            add_runs(method, score, dataset)
    add_runs("gppt", 90, "bace")
    report(tmp_path, figures="critical")
    assert (
        figures["results-critical-difference"].get_supxlabel() == "Not ranked, for want of some score: gppt."
    )
