"""The `analyze` command: the VGP paper's Figures 1, 2 and 5, for a user's own images."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphprompt_bench.benchmark.commands.analyze.components import Components, fit_components
from graphprompt_bench.benchmark.commands.analyze.figures import draw_patches, draw_spectrum
from graphprompt_bench.benchmark.commands.analyze.neighbourhood import Neighbourhood, typical_patch
from graphprompt_bench.benchmark.commands.analyze.probe import read_patches
from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.backbone_loading import create_backbone
from graphprompt_bench.benchmark.core.console import log, progress_bar
from graphprompt_bench.benchmark.core.data import ImageView
from graphprompt_bench.benchmark.core.device import choose_device
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.outputs import check_replaceable, note_written
from graphprompt_bench.benchmark.core.registry import BACKBONES, canonical
from graphprompt_bench.benchmark.core.storage import write_text
from graphprompt_bench.benchmark.reporting.figures.files import check_figure, save
from graphprompt_bench.datasets.images.inputs import ImageFiles
from graphprompt_bench.datasets.images.sources import Folder, is_zip, open_source

MAX_ANALYSED = 64
MAX_DRAWN = 6
# At these sizes every layer's patches and squares tile the image exactly, so marks land where they belong.
IMAGE_SIZES = range(64, 513, 32)
OUTPUTS = ("patches.png", "spectrum.png", "analysis.json")


@dataclass(frozen=True)
class Analysis:
    rank: int
    eigenvalues: np.ndarray
    paths: tuple[Path, ...]  # each PNG has a PDF beside it


def analyze(
    images: str | Path,
    *,
    backbone: str = "vig_m",
    weights: str | Path | None = None,
    out: str | Path = "results/local/analysis",
    layer: int = -1,
    patch: tuple[int, int] | None = None,
    image_size: int | None = None,
    epsilon: float = 0.25,
    device: str = "auto",
    offline: bool = False,
    overwrite: bool = False,
) -> Analysis:
    """Draws one layer's neighbours, principal components, t-SNE and spectrum for an image, folder or zip.

    `layer` counts from 0, or back from -1. `patch` is the centre's row and column in that layer's grid.
    """
    name = canonical(backbone)
    if not issubclass(BACKBONES[name], ImageBackbone):
        raise BenchmarkError(f"analyze draws image patches, and {name} reads graphs. Choose a ViG or a ViT.")
    if not 0 < epsilon <= 1:
        raise BenchmarkError(
            f"epsilon is a share of the first component, above 0 and up to 1, not {epsilon}."
        )
    paths = tuple(Path(out).expanduser() / filename for filename in OUTPUTS)
    patches_stem, spectrum_stem = (path.with_suffix("") for path in paths[:2])
    check_figure(patches_stem, overwrite)
    check_figure(spectrum_stem, overwrite)
    check_replaceable(paths[2], overwrite)
    files, found = _sample_images(Path(images).expanduser(), paths)
    model = create_backbone(name, weights, offline=offline).to(choose_device(device))
    assert isinstance(model, ImageBackbone)
    layer, size = _layer_number(layer, len(model.layers), name), _checked_size(image_size, model)

    seen = []
    batches = files.batches(np.arange(len(files))[:, None], ImageView(size, model.weights.crop_fraction))
    with progress_bar() as bar:
        for (image,) in bar.track(batches, len(files), description="Encoding images"):
            seen.append(read_patches(model, image, layer))
            centre = None if patch is None else _patch_number(patch, seen[0].side, layer)
    components = fit_components([patches.features for patches in seen])
    shown = [
        Neighbourhood(file, patches, typical_patch(patches.features, mask) if centre is None else centre)
        for file, patches, mask in zip(files.names[:MAX_DRAWN], seen, components.foreground, strict=False)
    ]

    side = seen[0].side
    sample = "one image" if found == 1 else f"{len(files)} of {found:,} images"
    title = (
        f"{name}, {model.weights.name} weights, layer {layer} of 0-{len(model.layers) - 1}\n"
        f"PCA of {sample}, {side} by {side} patches at {size} px"
    )
    numbers = {
        "backbone": name,
        "weights": model.weights.name,
        "weights_digest": model.weights.digest,
        "layer": layer,
        "image_size": size,
        "images_found": found,
        "images": files.names,
        **_numbers(components, shown, epsilon),
    }
    save(draw_patches(shown, components, title), patches_stem, overwrite)
    save(draw_spectrum(components, epsilon, title), spectrum_stem, overwrite)
    write_text(paths[2], json.dumps(numbers, indent=1) + "\n")
    note_written(paths[2])
    return Analysis(components.rank(epsilon), components.eigenvalues, paths)


def _sample_images(path: Path, outputs: tuple[Path, ...]) -> tuple[ImageFiles, int]:
    """The images to analyse, those to draw first, and how many there were."""
    if not path.exists():
        raise BenchmarkError(f"No file or folder at {path}.")
    if path.is_file() and not is_zip(path):
        return ImageFiles(Folder(path.parent), [path.name]), 1
    source = open_source(path)
    # A rerun on a folder that holds its own figures must not analyse them.
    root, own = path.resolve(), {output.resolve() for output in outputs}
    names = [name for name in source.image_names() if root / name not in own]
    if not names:
        raise BenchmarkError(f"{path} holds no images but the figures of an earlier analysis.")
    analysed = _evenly_spaced(names, MAX_ANALYSED)
    drawn = _evenly_spaced(analysed, MAX_DRAWN)
    if len(drawn) < len(names):
        log.info(
            f"Of {len(names):,} images, analysing {len(analysed)} and drawing {len(drawn)}, evenly spaced."
        )
    return ImageFiles(source, list(dict.fromkeys(drawn + analysed))), len(names)


def _evenly_spaced(names: list[str], limit: int) -> list[str]:
    count = min(limit, len(names))
    return [names[step * len(names) // count] for step in range(count)]


def _layer_number(layer: int, depth: int, backbone: str) -> int:
    if not -depth <= layer < depth:
        raise BenchmarkError(
            f"{backbone} has layers 0 to {depth - 1}, or {-depth} to -1, and no layer {layer}."
        )
    return layer % depth


def _checked_size(chosen: int | None, model: ImageBackbone) -> int:
    size = model.image_size if chosen is None else chosen
    if size not in IMAGE_SIZES:
        allowed = f"a multiple of {IMAGE_SIZES.step} from {IMAGE_SIZES[0]} to {IMAGE_SIZES[-1]}"
        raise BenchmarkError(f"Cannot analyse at {size} px. Pass --image-size with {allowed}.")
    return size


def _patch_number(patch: tuple[int, int], side: int, layer: int) -> int:
    row, column = patch
    if not (0 <= row < side and 0 <= column < side):
        raise BenchmarkError(
            f"Layer {layer} has rows and columns 0 to {side - 1}, and no patch {row} {column}."
        )
    return row * side + column


def _numbers(components: Components, shown: list[Neighbourhood], epsilon: float) -> dict[str, Any]:
    patches, rank = shown[0].patches, components.rank(epsilon)
    return {
        "epsilon": epsilon,
        "rank": rank,
        "variance_within_rank": components.variance_share(rank),
        "grid": patches.side,
        "key_pooling": patches.key_pooling,
        "neighbours_are": "most similar" if patches.chosen is None else "chosen by the layer",
        "drawn": [
            {
                "image": view.name,
                "centre": divmod(view.centre, patches.side),
                "neighbours": [divmod(key, patches.key_side) for key in view.neighbours.tolist()],
            }
            for view in shown
        ],
        "eigenvalues": components.eigenvalues.tolist(),
    }
