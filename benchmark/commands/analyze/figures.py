"""The two figures: patches, and the spectrum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from graphprompt_bench.benchmark.commands.analyze.components import Components
from graphprompt_bench.benchmark.commands.analyze.neighbourhood import MAX_EMBEDDED, Neighbourhood
from graphprompt_bench.benchmark.reporting.figures.looks import BLUE, GREY, VERMILION
from graphprompt_bench.benchmark.reporting.figures.style import (
    COLUMN_WIDTH,
    PAGE_WIDTH,
    add_legend,
    fitted,
    new_figure,
    paper_style,
)

EDGE_OUTLINE = withStroke(linewidth=1.1, foreground=BLUE)  # White alone vanishes on a bright image.
NAME_LENGTH = 18
ROWS = ("Neighbours", "Components 1-3", "Without background", "t-SNE")


@paper_style()
def draw_patches(shown: Sequence[Neighbourhood], components: Components, title: str) -> Figure:
    """A column for each image, or a square for a lone one. `shown` are the first images of `components`."""
    rows, columns = (len(ROWS), len(shown)) if len(shown) > 1 else (2, 2)
    width = COLUMN_WIDTH if columns <= 2 else PAGE_WIDTH
    panel_side = min((width - 0.25) / columns, 1.5)
    figure = new_figure(width, rows * panel_side + 0.7)
    figure.set_layout_engine("compressed")
    panels = np.reshape(
        figure.subplots(rows, columns, subplot_kw={"xticks": [], "yticks": []}), (len(ROWS), -1)
    )
    colours, foreground = components.colours(), components.foreground
    masked = components.colours(foreground) * foreground[..., None]
    for number, (view, (graph, whole, filtered, embedding)) in enumerate(zip(shown, panels.T, strict=True)):
        name = view.name if len(view.name) <= NAME_LENGTH else f"…{view.name[1 - NAME_LENGTH :]}"
        graph.set_title(fitted(name), fontsize=7)
        _draw_graph(graph, view)
        for axes, rgb in ((whole, colours), (filtered, masked)):
            axes.imshow(rgb[number].reshape(view.patches.side, -1, 3), interpolation="nearest")
        _draw_embedding(embedding, view, colours[number])
    for axes in panels.flat:
        axes.spines[:].set_visible(True)
    for axes, label in zip(panels[:, 0], ROWS, strict=True):
        axes.set_ylabel(label, fontsize=8)
    _set_title(figure, title)
    add_legend(figure, panels[0, 0].get_legend_handles_labels()[0])
    if len(shown[0].patches.features) > MAX_EMBEDDED:
        panels[-1, 0].set_ylabel(f"t-SNE of {MAX_EMBEDDED} patches", fontsize=8)
    return figure


@paper_style()
def draw_spectrum(components: Components, epsilon: float, title: str) -> Figure:
    figure = new_figure(height=2.5)
    axes = figure.subplots()
    magnitudes, rank = components.magnitudes, components.rank(epsilon)
    edges = np.arange(len(magnitudes) + 1) + 0.5
    kept = f"rank {rank} of {len(magnitudes)}, with {components.variance_share(rank):.0%} of the variance"
    axes.stairs(magnitudes, edges, fill=True, color=GREY)
    axes.stairs(magnitudes[:rank], edges[: rank + 1], fill=True, color=BLUE, label=kept)
    axes.axhline(epsilon, color=VERMILION, linestyle="--", linewidth=1.2, label=f"ε = {epsilon:g}")
    axes.set(xlim=(0, edges[-1]), ylim=(0, 1.02), xlabel="Principal component")
    axes.set_ylabel("Magnitude, relative to the first")
    axes.legend(loc="upper right")
    _set_title(figure, title)
    return figure


def _set_title(figure: Figure, title: str) -> None:
    figure.suptitle("\n".join(fitted(line, 100) for line in title.splitlines()), wrap=True)


def _draw_graph(axes: Axes, view: Neighbourhood) -> None:
    patches, count = view.patches, len(view.neighbours)
    axes.imshow(patches.pixels, extent=(0, 1, 1, 0))
    centre, linked = _middles(view.centre, patches.side), _middles(view.neighbours, patches.key_side)
    label = f"its {count} neighbours in the graph"
    if patches.chosen is None:
        label = f"its {count} most similar patches (attention reaches all)"
    elif patches.key_pooling > 1:
        label += f" (means of {patches.key_pooling} by {patches.key_pooling} patches)"
        width = 1 / patches.key_side
        for x, y in linked - width / 2:
            axes.add_patch(Rectangle((x, y), width, width, facecolor=(BLUE, 0.3), edgecolor="white", lw=0.5))
    for point in linked:
        axes.plot(*np.transpose([centre, point]), color="white", linewidth=0.5, path_effects=[EDGE_OUTLINE])
    _mark(axes, centre, linked, label, dot_area=5 if patches.key_pooling > 1 else 14)


def _draw_embedding(axes: Axes, view: Neighbourhood, colours: np.ndarray) -> None:
    numbers, points, linked = view.embed()
    axes.scatter(points[:, 0], points[:, 1], s=5, c=colours[numbers], alpha=0.6, linewidths=0)
    _mark(axes, points[0], linked, label="", dot_area=14)
    axes.margins(0.08)
    axes.set_box_aspect(1)


def _mark(axes: Axes, centre: np.ndarray, linked: np.ndarray, label: str, dot_area: float) -> None:
    outline: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4}
    axes.scatter(
        centre[0], centre[1], s=60, marker="*", color=VERMILION, zorder=4, label="centre patch", **outline
    )
    axes.scatter(linked[:, 0], linked[:, 1], s=dot_area, color=BLUE, zorder=3, label=label, **outline)


def _middles(cells: int | np.ndarray, side: int) -> np.ndarray:
    """The (x, y) of a grid's cells, between 0 and 1."""
    return (np.stack([cells % side, cells // side], axis=-1) + 0.5) / side
