"""Suites that need no training: the sizes of models and of splits."""

from dataclasses import replace
from statistics import fmean

import torch

from graphprompt_bench.benchmark.core.axes import axis_name
from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.backbone_loading import create_backbone
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import Dataset, Task
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError, UnavailableError
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.outputs import check_replaceable, write_output
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS
from graphprompt_bench.benchmark.planning.grid import CellRequest, suite_cell
from graphprompt_bench.benchmark.planning.planner import Planner
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.reporting.formats import as_csv, as_markdown
from graphprompt_bench.benchmark.reporting.grids import Grid, published_grids
from graphprompt_bench.benchmark.reporting.latex import LATEX_OPENING, as_latex
from graphprompt_bench.benchmark.suites.schema import Column, Suite
from graphprompt_bench.benchmark.training.predictor import LabelScale, Predictor, configured


def write_counts(request: Request) -> list[Grid]:
    assert request.layout is not None
    grids = count(request)
    texts = {"md": as_markdown(grids), "tex": as_latex(grids), "csv": as_csv(grids[0].header, grids[0].rows)}
    files = {request.folder / f"{request.layout.name}.{suffix}": text for suffix, text in texts.items()}
    for path, text in files.items():
        opening = LATEX_OPENING if path.suffix == ".tex" else text.splitlines()[0]
        check_replaceable(path, request.overwrite, opening)
    for path, text in files.items():
        write_output(path, text)
    return grids


def count(request: Request) -> list[Grid]:
    """The counted table, then the published one."""
    planner = Planner(replace(request, device="cpu"))
    if planner.axes:
        raise BenchmarkError(f"A suite that is counted takes one value for {axis_name(planner.axes[0])}.")
    suite = planner.suite
    assert suite is not None
    counted = _model_sizes(suite, planner) if suite.kind == "model_sizes" else _split_sizes(suite, planner)
    return [counted, *published_grids(suite)]


def _dataset(column: Column, planner: Planner) -> Dataset:
    return planner.resources.dataset(column.dataset, DataOptions.parse(planner.assignments.data | column.set))


def _split_sizes(suite: Suite, planner: Planner) -> Grid:
    rows = []
    for label, column in suite.columns.items():
        try:
            data = _dataset(column, planner)
        except UnavailableError as error:
            log.warning(str(error))
            rows.append([label, *["not run"] * 4])
            continue
        sizes = [data.task.outputs, len(data.split.train), len(data.split.val), len(data.split.test)]
        rows.append([label, *map(str, sizes)])
    header = ["Dataset", "Categories", "Train", "Val", "Test"]
    return Grid(f"{suite.title}, counted", "From the loaded data.", header, rows)


def _model_sizes(suite: Suite, planner: Planner) -> Grid:
    rows = []
    for row in suite.rows:
        sizes = []
        for column in suite.columns.values():
            classes = column.classes or _dataset(column, planner).task.outputs
            sizes.append(_size(suite_cell(suite, row, column, planner.request), classes, planner))
        for metric, values in zip(("Param. (M)", "FLOPs (G)"), zip(*sizes, strict=True), strict=True):
            rows.append([row.label, metric, *(f"{value:.2f}" for value in (*values, fmean(values)))])
    caption = (
        f"Trainable parameters under the {planner.request.protocol} protocol. FLOPs are the multiply-adds "
        "of all convolutions and matrix products for one image, the search for neighbours included."
    )
    return Grid(f"{suite.title}, counted", caption, ["Method", "Metric", *suite.columns, "Average"], rows)


def _size(cell: CellRequest, classes: int, planner: Planner) -> tuple[float, float]:
    """Millions of trainable parameters, and billions of multiply-adds."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    method_type = METHODS[cell.method]
    if not (
        cell.backbone
        and issubclass(BACKBONES[cell.backbone], ImageBackbone)
        and issubclass(method_type, Method)
    ):
        raise BenchmarkError(f"The operations of {cell} depend on the data. Only image prompts are sized.")
    backbone = create_backbone(cell.backbone, "random")
    recipe = planner.recipe(cell, backbone.modality)
    settings, stated = planner.settings(cell, recipe, backbone.modality, backbone.weights)
    given = planner.assignments.method_options(cell, stated)
    options = method_type.parse_options(backbone.modality, recipe.options | given).model_dump()
    task = Task("multiclass", tuple(map(str, range(classes))))
    predictor = Predictor.build(method_type, options, task, configured(backbone, settings), LabelScale())
    if any(tensor.numel() == 0 for tensor in predictor.tensors().values()):
        raise BenchmarkError(f"{cell.method}'s size depends on the training data. Its runs record it.")
    # The counter does not know the CPU's fused attention, so it gets the plain products.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        predictor.method(torch.zeros(1, 3, backbone.image_size, backbone.image_size))
    return predictor.trainable_params / 1e6, counter.get_total_flops() / 2e9
