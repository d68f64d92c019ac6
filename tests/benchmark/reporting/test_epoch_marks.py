"""A table says where a score is not that of a prompt that has finished training."""

from graphprompt_bench.benchmark import leaderboard, run
from support.graphs import communities

KEPT_THE_START = "No epoch beat the fitted head that training starts from"


def written(out):
    leaderboard(out)
    return [(out / name).read_text(encoding="utf-8") for name in ("leaderboard.md", "leaderboard.tex")]


def row(text, method):
    """Of the first table."""
    return next(line for line in text.splitlines() if line.lstrip("| ").startswith(f"{method} "))


def test_only_a_cell_that_was_still_rising_is_marked(add_runs, tmp_path):
    add_runs("linear", 60, still_rising=False)
    assert not any("still rising" in text for text in written(tmp_path))

    add_runs("gpf", 70, still_rising=True)
    markdown, latex = written(tmp_path)
    assert "70.00 ± 0.71 (2, still rising)" in row(markdown, "gpf")
    assert "60.00 ± 0.71 (2)" in row(markdown, "linear")
    assert r"\textbf{70.00} & {\scriptsize{}\,$\pm$\,0.71}$^\uparrow$" in row(latex, "gpf")
    assert "uparrow" not in row(latex, "linear")
    assert r"$^\uparrow$ The validation score was still rising" in latex


def test_a_score_from_the_last_epoch_is_marked_as_that_alone(add_runs, tmp_path):
    add_runs("gpf", 70, protocol={"epoch_rule": "last"}, still_rising=True, test_last=70)
    markdown, latex = written(tmp_path)
    assert "(2, last epoch)" in row(markdown, "gpf")
    assert "still rising" not in markdown + latex


def test_a_note_names_the_prompts_that_kept_their_start(add_runs, tmp_path):
    add_runs("linear", 60, best_epoch=0)  # it has no prompt that could be taken for trained
    add_runs("vgp", 70, best_epoch=3)
    assert not any(KEPT_THE_START in text for text in written(tmp_path))

    add_runs("gpf", 60, best_epoch=0)
    assert all(f"{KEPT_THE_START}: 'gpf on bbbp (2 of 2 seeds)'." in text for text in written(tmp_path))


def test_too_few_validation_samples_show_the_last_epoch_and_say_so(tmp_path):
    harmful = {"epochs": 3, "lr": 100}
    rows = run("gpf", "gcn", communities(300), weights="random", shots=[6, 7], set=harmful, out=tmp_path)
    assert rows.best_epoch.tolist() == [3, 0]  # of 18 validation samples, and of 21
    markdown, _ = written(tmp_path)
    _, few, enough, *_ = row(markdown, "gpf").strip("|").split("|")
    assert "(1, last epoch)" in few and "(1)" in enough
    assert "unless marked otherwise" in markdown
