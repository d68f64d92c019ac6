import matplotlib
import pytest
from PIL import Image

from graphprompt_bench.benchmark import BenchmarkError
from graphprompt_bench.benchmark.reporting.figures.files import save
from graphprompt_bench.benchmark.reporting.figures.style import add_legend, new_figure, paper_style


@paper_style()
def draw(*labels):
    figure = new_figure()
    axes = figure.subplots()
    for number, label in enumerate(labels):
        axes.plot([0, number], label=label)
    add_legend(figure, axes.get_lines())
    return figure


def test_a_figure_repeats_itself_whatever_the_users_settings(tmp_path):
    first = [path.read_bytes() for path in save(draw("$_^$"), tmp_path / "a.1")]
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9, "savefig.bbox": "tight"}):
        save(draw("$_^$"), tmp_path / "a.1")
    assert [(tmp_path / name).read_bytes() for name in ("a.1.pdf", "a.1.png")] == first


def test_a_figure_fits_a_column_and_embeds_truetype_fonts(tmp_path):
    pdf, png = save(draw("a"), tmp_path / "a")
    assert b"/FontFile2" in pdf.read_bytes()
    assert b"/Type3" not in pdf.read_bytes()
    assert Image.open(png).width == 3.25 * 300


def test_a_legend_fits_the_figure_and_drops_no_label():
    labels = ["_mine", *(f"A rather long name {number}" for number in range(9))]
    figure = draw(*labels)
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts] == labels
    assert legend.get_window_extent().width < figure.bbox.width


def test_a_users_own_picture_is_kept(tmp_path):
    (tmp_path / "a.png").write_bytes(b"mine")
    with pytest.raises(BenchmarkError, match="--overwrite"):
        save(draw("a"), tmp_path / "a")
    assert (tmp_path / "a.png").read_bytes() == b"mine"
    assert not (tmp_path / "a.pdf").exists()
