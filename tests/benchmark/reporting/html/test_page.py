import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from graphprompt_bench.benchmark import BenchmarkError, report


def charts(page):
    found = re.findall(r"<h4[^>]*>(.*?) <span>.*?(<svg.*?</svg>)", page, re.DOTALL)
    return {title: ElementTree.fromstring(svg) for title, svg in found}


def points(chart):
    """Where each row's marker is, by the row's number."""
    marks = ((mark.get("data-series"), mark.find(".//use")) for mark in chart.iterfind(".//*[@data-series]"))
    return {int(row): (float(use.get("x")), -float(use.get("y"))) for row, use in marks if use is not None}


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_command_needs_no_torch_and_repeats_itself_exactly(add_runs, tmp_path):
    add_runs("linear", 60)
    first = text_of(report(tmp_path))
    (tmp_path / "report.html").unlink()
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nlines.linewidth: 9")
    code = (
        "import sys; from graphprompt_bench.benchmark.cli import main; main(['report', '--out', '.']);"
        "assert not {'torch', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert text_of(tmp_path / "report.html") == first
    ids = re.findall(r' id="([^"]+)"', first)
    assert len(ids) == len({*ids})
    assert {*re.findall(r'(?:href="|url\()#([\w-]+)', first)} <= {*ids}


def test_a_folder_without_records_is_refused(tmp_path):
    with pytest.raises(BenchmarkError, match="No run records"):
        report(tmp_path)
    assert not (tmp_path / "report.html").exists()


def test_published_numbers_stay_apart_and_stand_in_weights_are_named(add_runs, tmp_path):
    add_runs("gpf", 61.25)
    measured, published = text_of(report(tmp_path, suite="table2")).split("<section ")[1:]
    assert measured.startswith('class="measured"') and published.startswith('class="published"')
    assert ">61.25" in measured and ">61.25" not in published
    assert ">69.57" in published and ">69.57" not in measured
    assert "these runs use zinc_descriptors. The suite names supervised_edgepred" in measured


def test_a_best_on_test_score_is_labelled_wherever_it_is_shown(add_runs, tmp_path):
    for dataset in ("bbbp", "bace"):
        add_runs(
            "vgp",
            60,
            dataset,
            protocol={"name": "paper", "epoch_rule": "best_on_test"},
            test_best_on_test=77,
            test_last=5,
        )
    page = text_of(report(tmp_path))
    cells = re.findall(r'<td data-value="77.0">.*?</td>', page)
    assert len(cells) == 3 and all("best on test" in cell for cell in cells)  # the average too
    for title in ("Score against trainable parameters", "Score against time"):
        assert "Test ROC-AUC in %, best on test" in charts(page)[title].itertext()


def test_ablations_plot_the_rows_that_set_the_option(add_runs, write_suite, tmp_path):
    rows = [{"label": "plain", "method": "vgp"}]
    add_runs("vgp", 50, trainable_params=10**6)
    for rank, score in ((64, 70), (4, 60), (16, 80)):
        rows.append({"label": f"$r_{rank}$", "method": "vgp", "set": {"rank": rank}})
        add_runs("vgp", score, options={"rank": rank}, trainable_params=rank)
    drawn = charts(text_of(report(tmp_path, suite=write_suite(rows, plot=["rank", "alpha", "rows"]))))
    line = points(drawn["Ablation: rank"])
    assert sorted(line, key=lambda row: line[row][0]) == [2, 3, 1]
    assert sorted(line, key=lambda row: line[row][1]) == [2, 1, 3]
    assert "Ablation: alpha" not in drawn
    assert {"plain", "$r_64$", "70.00 ± 0.71 (2)"} <= {*drawn["Ablation: rows"].itertext()}
    sizes = points(drawn["Score against trainable parameters"])
    assert sorted(sizes, key=sizes.get) == [2, 3, 1, 0]


def test_a_long_curve_without_a_validation_score_shows_its_loss_thinned(add_runs, tmp_path):
    losses = [epoch % 7 for epoch in range(20_000)]
    add_runs("linear", 60, val=None, curve={"loss": losses, "val_loss": losses, "val": [None] * len(losses)})
    page = text_of(report(tmp_path))
    assert "Validation loss" in charts(page)["Learning curve: validation"].itertext()
    assert len(page) < 60_000
