"""How each method is drawn, in every figure and in the HTML report."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from graphprompt_bench.benchmark.core.baselines import BASELINES
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.tables import Table

# Okabe and Ito's colours without the yellow, and four of Paul Tol's. Both sets are for colour-blind readers.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
BLACK, INDIGO, WINE, SAND, GREY = "#000000", "#332288", "#882255", "#ddcc77", "#bbbbbb"

# Matplotlib's name for each shape, and the character that the HTML report's legend shows.
GLYPHS = {
    **{"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "<": "◀"},
    **{">": "▶", "p": "⬟", "d": "⧫", "*": "★", "P": "✚", "X": "✖"},
}

# Methods that often share a table differ in colour. The shape tells the others apart, also in grey.
BUILT_IN = {
    "vgp": (VERMILION, "o"),
    "vgp_released": (ORANGE, "s"),
    # Graph prompts
    "gpf": (BLUE, "s"),
    "gpf_plus": (SKY, "D"),
    "gppt": (PINK, "^"),
    "graphprompt": (GREEN, "v"),
    "graphprompt_layers": (GREEN, "<"),
    "graphprompt_plus": (BLUE, ">"),
    "all_in_one": (WINE, "<"),
    "edgeprompt": (INDIGO, ">"),
    "edgeprompt_plus": (ORANGE, "p"),
    "multigprompt": (SKY, "^"),
    "pronog": (VERMILION, "D"),
    "prototypes": (GREY, "v"),
    "relief": (VERMILION, "^"),
    "supt_soft": (GREEN, "o"),
    "supt_hard": (PINK, "o"),
    "vnt": (INDIGO, "D"),
    "dagprompt": (PINK, "D"),
    "gft": (SAND, "v"),
    "gpromptshield": (WINE, "s"),
    "prodigy": (INDIGO, "v"),
    "psp": (SAND, "^"),
    "selfpro": (GREEN, "D"),
    "uniprompt": (WINE, "v"),
    # Visual prompts
    "vp": (SAND, "o"),
    "vpt": (INDIGO, "^"),
    "vfpt": (SKY, "<"),
    "e2vpt": (BLUE, "p"),
    "insvp": (ORANGE, "v"),
    "dam_vp": (WINE, ">"),
    "autovp": (GREEN, "p"),
    # What they are compared with
    "linear": (BLACK, "o"),
    "mlp_probe": (BLACK, "^"),
    "full": (GREY, "s"),
    "scratch": (SAND, "<"),
    "lora": (WINE, "D"),
    "adapter": (PINK, "s"),
    "forest": (INDIGO, "p"),
    "wl_kernel": (GREY, ">"),
    "mlp": (GREY, "D"),
    "h2gcn": (SAND, "s"),
    "sgc": (INDIGO, "s"),
    "label_propagation": (PINK, "p"),
}
# No built-in method has one of these shapes, so a user's own method stands out.
PLUG_IN_MARKERS = ("*", "P", "X")
PLUG_IN_COLOURS = (VERMILION, BLUE, GREEN, PINK, ORANGE, SKY, INDIGO, WINE)
VARIANT_DASHES = (":", "-.")


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: str

    @property
    def glyph(self) -> str:
        return GLYPHS[self.marker]

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `Axes.plot` and `Axes.errorbar`."""
        return {"color": self.colour, "marker": self.marker, "linestyle": self.dashes}


def look_of(method: str) -> Look:
    """It depends on the registered name alone. A baseline's line is dashed."""
    if method in BUILT_IN:
        colour, marker = BUILT_IN[method]
    else:
        number = zlib.crc32(method.encode(errors="replace"))
        colour = PLUG_IN_COLOURS[number % len(PLUG_IN_COLOURS)]
        marker = PLUG_IN_MARKERS[number % len(PLUG_IN_MARKERS)]
    return Look(colour, marker, "--" if method in BASELINES else "-")


def looks_of(methods: Mapping[str, str]) -> dict[str, Look]:
    """From each label's method to its look. A method's later labels change only the shape and dashes."""
    own = {label: look_of(method) for label, method in methods.items()}
    taken = {(look.colour, look.marker) for look in own.values()}
    dashes = cycle(VARIANT_DASHES)
    looks: dict[str, Look] = {}
    for label, look in own.items():
        if look in looks.values():
            marker = next((shape for shape in GLYPHS if (look.colour, shape) not in taken), look.marker)
            taken.add((look.colour, marker))
            look = replace(look, marker=marker, dashes=next(dashes))
        looks[label] = look
    return looks


def row_looks(table: Table) -> dict[str, Look]:
    """By row, for those with a run."""
    rows = table.rows.items()
    return looks_of_runs({row: run for row, cells in rows for cell in cells.values() for run in cell.runs})


def looks_of_runs(runs: Mapping[str, RunRecord]) -> dict[str, Look]:
    """From a run of each label. The one with a method's default options gets the method's own look."""
    # Not in a table's order, which moves with the scores.
    labels = sorted(runs, key=lambda label: (len(runs[label].invocation.options), label))
    return looks_of({label: runs[label].spec.method.name for label in labels})
