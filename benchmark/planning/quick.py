"""The quick run: what happens when no dataset is named. It needs no network."""

import shlex
from pathlib import Path

import torch

from graphprompt_bench.benchmark.core.baselines import ALL_BASELINES
from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.input_kind import QuickRun
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.training.pretraining import Pretraining


def quick_run_for(backbone: str) -> QuickRun:
    modality = BACKBONES[backbone].modalities[0]
    quick_run = INPUT_KINDS[modality].quick_run
    if quick_run is None:
        raise BenchmarkError(f"There is no quick run for {modality} inputs. Pass --dataset.")
    return quick_run


def stand_in(backbone: str, dataset: Dataset, device: torch.device) -> Path:
    """Weights for when the released ones cannot be had, trained once, on the training split alone."""
    quick = quick_run_for(backbone)
    plan = Pretraining.of(backbone, quick.stand_in_objective, dataset, quick.stand_in_settings)
    return plan.cached(device, f"stand-in trained on {dataset.name}")


def full_dataset_arguments(request: Request) -> str:
    """The arguments that run the same methods on a published dataset."""
    datasets = dict.fromkeys(quick_run_for(name).full_dataset for name in request.backbones)
    methods = [*request.named_methods, ALL_BASELINES] if request.optional_methods else request.methods
    words = ["--method", *methods, "--backbone", *request.backbones, "--dataset", *datasets]
    if request.weight_list:
        words += ["--weights", *map(str, request.weight_list)]
    words += [f"--plugin={path}" for path in request.plugins]
    return shlex.join([*words, "--seeds", "0", "1", "2"])
