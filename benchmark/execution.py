"""From a fresh method to its test score."""

import time
from functools import partial

import torch

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import PackedGraphs
from graphprompt_bench.benchmark.reporting.records import Record
from graphprompt_bench.benchmark.spec import Entry
from graphprompt_bench.benchmark.training.history import Training
from graphprompt_bench.benchmark.training.loop import Report, fit
from graphprompt_bench.benchmark.training.machine import seeded
from graphprompt_bench.benchmark.training.metrics import score
from graphprompt_bench.benchmark.training.model import LabelScale, Model
from graphprompt_bench.benchmark.training.parts import Encoding, LabelledPart, Part


def can_stack(entry: Entry) -> bool:
    """Whether the entry's seeds train in one pass."""
    settings, method = entry.bench.settings, entry.method
    rebuilds_tensors = method.overrides("after_epoch") and settings.encoder_mode == "train"
    on_graphs = isinstance(entry.bench.dataset.inputs, PackedGraphs)
    # Clipping by the joint norm would tie the seeds together.
    separable = settings.optimiser == "adamw" and not settings.clip_norm
    return settings.accelerate and on_graphs and method.stackable and separable and not rebuilds_tensors


def execute(
    entry: Entry, seeds: list[int], device: torch.device, report: Report
) -> list[tuple[Model, Record]]:
    """Each seed's trained model, and what was measured. Seeds trained together share the time equally."""
    started, spared = time.perf_counter(), sum(part.seconds for part in entry.bench.encoded.values())
    with seeded(seeds[0], device):
        trainings = [set_up(entry, seed, device) for seed in seeds]
        fit(trainings, can_stack(entry), report)
        scores = [_test_score(entry, training.model) for training in trainings]
    # A run that reuses an earlier one's encoding is charged for it, so times do not depend on the order.
    elapsed = time.perf_counter() - started + spared * trainings[0].model.encodes_once
    seconds = round(elapsed / len(seeds), 3)
    return [
        (training.model, {"test": test, "seconds": seconds, **training.summary()})
        for training, test in zip(trainings, scores, strict=True)
    ]


def set_up(entry: Entry, seed: int, device: torch.device) -> Training:
    """A fresh method that has seen its training data, on a backbone of its own."""
    bench, dataset = entry.bench, entry.bench.dataset
    backbone = bench.fresh_backbone().to(device)
    scale = LabelScale.fit(dataset.task, dataset.labels[dataset.split.train])
    train, val = (_labelled(entry, dataset, name, backbone, scale) for name in ("train", "val"))
    train.auxiliary = [_labelled(entry, other, "train", backbone, LabelScale()) for other in entry.auxiliary]
    torch.manual_seed(seed)
    model = Model.build(entry.method, entry.options, backbone, dataset.task, bench.settings, scale)
    model.method.prepare(train)
    observe = partial(_test_score, entry) if entry.recipe.scores_every_epoch else None
    return Training(model, train, val, seed, observe)


def _labelled(
    entry: Entry, dataset: Dataset, name: str, backbone: Backbone, scale: LabelScale
) -> LabelledPart:
    samples, bench = getattr(dataset.split, name), entry.bench
    encoded = bench.encoded.setdefault(name, Encoding()) if dataset is bench.dataset else Encoding()
    labels = scale.apply(dataset.labels[samples]).to(backbone.device)
    return LabelledPart(
        dataset.inputs, samples, backbone, bench.settings, encoded, task=dataset.task, labels=labels
    )


def _test_score(entry: Entry, model: Model) -> float | None:
    """The only place where test labels are used. Under the standard protocol it runs once."""
    bench, dataset = entry.bench, entry.bench.dataset
    encoded = bench.encoded.setdefault("test", Encoding())
    outputs = model.outputs(
        Part(dataset.inputs, dataset.split.test, model.method.backbone, bench.settings, encoded)
    )
    if not outputs.isfinite().all():
        raise BenchmarkError("Some outputs on the test part are not finite.")
    return score(dataset.task, model.scale.undo(outputs), dataset.labels[dataset.split.test])
