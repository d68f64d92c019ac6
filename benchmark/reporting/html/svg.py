"""Matplotlib figures as SVG that can sit in a page beside others."""

import io
import re
import warnings
from typing import Any
from xml.etree import ElementTree

from matplotlib import style
from matplotlib.figure import Figure

from graphprompt_bench.benchmark.reporting.figures.plots import Plot

WIDTH, HEIGHT = 4.4, 3.0  # inches, so that 9 pt text is still legible across a phone
MUTED = "#566173"
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.edgecolor": "#b9c1cd",
    "grid.color": "#e9ecf1",
    "lines.linewidth": 1.4,
    "lines.markersize": 6,
    "legend.fontsize": 8,
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "xtick.bottom", "ytick.left"], False),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], MUTED),
}


def render(draw: Plot, name: str) -> str:
    """The same drawing gives the same text, whatever the user's matplotlibrc says."""
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure = Figure((WIDTH, HEIGHT))
        # Fixed margins, as a layout engine would draw everything twice.
        axes = figure.add_axes((0.15, 0.16, 0.82, 0.81))
        axes.locator_params(axis="y", nbins=5)
        draw(axes)
        figure.savefig(text, format="svg", transparent=True)
    return _inline(ElementTree.fromstring(text.getvalue()), name)


def _inline(root: ElementTree.Element, name: str) -> str:
    ids: dict[str, str] = {}

    def renamed(old: str) -> str:
        return ids.setdefault(old, f"{name}-{len(ids)}")

    for element in [*root.iter()]:
        element.tag = _local(element.tag)
        # An SVG's style sheet would apply to the whole page.
        element[:] = [child for child in element if _local(child.tag) not in ("metadata", "style")]
        element.tail, element.text = None, element.text if element.tag == "text" else None
        attributes = element.attrib = {_local(key): value for key, value in element.items()}
        old = attributes.pop("id", "")
        if old.startswith("series:"):
            _, attributes["data-series"], tooltip = old.split(":", 2)
            ElementTree.SubElement(element, "title").text = tooltip
        elif old and element.tag != "g":
            attributes["id"] = renamed(old)
        for key, value in attributes.items():
            if key in ("href", "clip-path"):
                attributes[key] = re.sub(r"(?<=#)\w+", lambda found: renamed(found[0]), value)
            elif key in ("d", "x", "y"):
                attributes[key] = " ".join(re.sub(r"(\.\d)\d+", r"\1", value).split())
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-labelledby": name}
    return ElementTree.tostring(root, encoding="unicode")


def _local(name: str) -> str:
    return name.rpartition("}")[2]
