"""One run, from a fresh method to its test score."""

import time
from collections.abc import Callable
from copy import deepcopy

import torch

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.reporting.records import Record
from graphprompt_bench.benchmark.spec import Entry
from graphprompt_bench.benchmark.training.loop import Training, fit
from graphprompt_bench.benchmark.training.machine import seeded
from graphprompt_bench.benchmark.training.metrics import score
from graphprompt_bench.benchmark.training.model import LabelScale, Model
from graphprompt_bench.benchmark.training.parts import LabelledPart, Part


def execute(
    entry: Entry, seed: int, device: torch.device, report: Callable[[float], None]
) -> tuple[Model, Record]:
    """The trained model, and what was measured."""
    started = time.perf_counter()
    with seeded(seed, device):
        training = set_up(entry, seed, device)
        fit(training, report)
        test = _test_score(entry, training.model)
    return training.model, {
        "val": training.curve[training.best_epoch - 1]["val"],
        "test": test,
        "best_epoch": training.best_epoch,
        "trainable_params": sum(parameter.numel() for parameter, _ in training.learning_rates()),
        "seconds": round(time.perf_counter() - started, 3),
        "curve": {
            key: [_rounded(point[key]) for point in training.curve] for key in ("loss", "val_loss", "val")
        },
    }


def set_up(entry: Entry, seed: int, device: torch.device) -> Training:
    bench, dataset = entry.bench, entry.bench.dataset
    # Each run has its own copy, so that nothing a method does can reach the next one.
    backbone = deepcopy(bench.backbone).to(device)
    backbone.image_size = bench.settings.image_size or backbone.image_size
    scale = LabelScale.fit(dataset.task, dataset.labels[dataset.split.train])
    train, val = (_labelled(entry, dataset, name, backbone, scale) for name in ("train", "val"))
    train.auxiliary = [_labelled(entry, other, "train", backbone, LabelScale()) for other in entry.auxiliary]
    method = entry.method(backbone, dataset.task, entry.options).to(device)
    return Training(Model(method, bench.settings, scale), train, val, seed)


def _labelled(
    entry: Entry, dataset: Dataset, name: str, backbone: Backbone, scale: LabelScale
) -> LabelledPart:
    samples, bench = getattr(dataset.split, name), entry.bench
    encoded = bench.encoded.setdefault(name, {}) if dataset is bench.dataset else {}
    labels = scale.apply(dataset.labels[samples]).to(backbone.device)
    return LabelledPart(
        dataset.inputs, samples, backbone, bench.settings, encoded, task=dataset.task, labels=labels
    )


def _test_score(entry: Entry, model: Model) -> float | None:
    """The only place where test labels are used, and it runs once."""
    bench, dataset = entry.bench, entry.bench.dataset
    encoded = bench.encoded.setdefault("test", {})
    outputs = model.outputs(
        Part(dataset.inputs, dataset.split.test, model.method.backbone, bench.settings, encoded)
    )
    if not outputs.isfinite().all():
        raise BenchmarkError("Some outputs on the test part are not finite.")
    return score(dataset.task, model.scale.undo(outputs), dataset.labels[dataset.split.test])


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")
