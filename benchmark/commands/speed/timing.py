"""Times one implementation of one workload. Each gets a process, so that its peak memory is its own."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.commands.speed.products import best_rate, counting_flops
from graphprompt_bench.benchmark.core.axes import axis_name
from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.device import choose_device, describe_machine, keep_freed_memory
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.plugins import load_plugins
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS
from graphprompt_bench.benchmark.planning.merging import merged_request
from graphprompt_bench.benchmark.planning.planner import Planner
from graphprompt_bench.benchmark.training.checkpoints import Checkpoint
from graphprompt_bench.benchmark.training.loop import train
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.run import PromptRun
from graphprompt_bench.benchmark.training.stacked import can_stack
from graphprompt_bench.benchmark.training.state import TrainState
from graphprompt_bench.benchmark.training.trainer import PromptTrainer

# Enough for a steady rate. Graphs vary in size, so they need more batches.
IMAGE_BATCHES, GRAPH_BATCHES, GPU_FACTOR = 2, 64, 8
Work = dict[str, Callable[[], object]]


def usual_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a full run, in place of the quick run's, with image batches that fit a small machine."""
    load_plugins(given.get("plugin", ()))
    if not issubclass(BACKBONES[given["backbone"]], ImageBackbone):
        return {"epochs": 100}
    on_gpu = choose_device(given.get("device", "auto")).type == "cuda"
    return {"epochs": 100, "image_size": 224, "batch_size": 32 if on_gpu else 8}


def time_implementation(implementation: str, given: dict[str, Any], seconds: float) -> dict[str, Any]:
    """Samples a second in each phase, for `ours` or `plain`, and peak memory.

    With `ours` comes `products`: the same figure if only its matrix products took time, at the best rate.
    """
    keep_freed_memory()
    planner = Planner(merged_request(given))
    if planner.axes:
        raise BenchmarkError(f"speed takes one value for {axis_name(planner.axes[0])}.")
    device, runs = planner.device, planner.plan()
    spec = runs[0].spec
    if not issubclass(runs[0].learner, Method):
        raise BenchmarkError(f"{spec.method.name} fits itself, so it has no steps to time.")
    batches = IMAGE_BATCHES if INPUT_KINDS[spec.data.modality].has_costly_samples else GRAPH_BATCHES
    batches *= GPU_FACTOR if device.type == "cuda" else 1
    stacked = implementation == "ours" and can_stack(runs[0])
    runs = [
        run.shortened(batches * spec.protocol.settings["batch_size"])
        for run in (runs if stacked else runs[:1])
    ]
    states = [PromptRun(run, device).state for run in runs]
    first = states[0]
    result: dict[str, Any] = {"dataset": spec.data.name, "hardware": describe_machine(device)["hardware"]}
    work = _ours(states, stacked) if implementation == "ours" else _plain(runs[0], first)
    samples = {"training": len(first.train) * len(states), "evaluation": len(first.train)}
    rates = {phase: samples[phase] / _time(job, seconds, device) for phase, job in work.items()}
    result |= {implementation: rates, f"{implementation}_memory": _peak_memory(device) if work else None}
    if implementation == "ours" and not first.trains_on_features:
        in_bfloat16 = spec.protocol.settings["accelerate"] and spec.data.modality == "image"
        precision = torch.bfloat16 if in_bfloat16 else torch.float32
        flop_rate = best_rate(device, precision, partial(_time, seconds=seconds / 10, device=device))
        result["best_gflops"] = flop_rate / 1e9
        result["products"] = {}
        for phase, job in _ours([PromptRun(runs[0], device).state], stacked=False).items():
            with counting_flops() as counter:
                passes = _passes_of(job)
            result["products"][phase] = len(first.train) * passes * flop_rate / counter.flops
    return result


def _ours(states: list[TrainState], stacked: bool) -> Work:
    first = states[0]
    if first.trains_on_features:
        # A head-only epoch means little alone, so this is the mean epoch of a whole run, encoding included.
        return {"training": partial(_whole_run, states, stacked)}
    return {
        "training": partial(_epochs, PromptTrainer(states, stacked)),
        "evaluation": partial(first.predictor.outputs, first.train),
    }


def _epochs(trainer: PromptTrainer) -> int:
    """With the method's own work around each epoch. Such a method may take turns, so it gets two epochs."""
    method = trainer.states[0].predictor.method
    epochs = (1, 2) if method.overrides("train_epoch") or method.overrides("before_epoch") else (1,)
    for epoch in epochs:
        trainer.train_one_epoch(epoch)
    return len(epochs)


def _whole_run(states: list[TrainState], stacked: bool) -> int:
    for state in states:
        state.train.encodings.clear()
        state.val.encodings.clear()
    trainer = PromptTrainer(states, stacked)
    train(trainer, Checkpoint(None, states[0].train.labels.device))
    return trainer.epochs


def _plain(run: PlannedRun, state: TrainState) -> Work:
    method, loader = state.predictor.method, state.train
    encode = _plain_encoder(run, method)
    if encode is None:
        return {}
    adam = torch.optim.Adam(state.predictor.trainable().values())

    def train_plainly() -> None:
        for batch in loader.shuffled(0, 1):
            with loader.kind.arithmetic():
                loss = method.loss(method.head(encode(batch.inputs)).float(), batch.labels)
            adam.zero_grad()
            loss.backward()
            adam.step()

    return {
        "training": train_plainly,
        "evaluation": partial(loader.apply, lambda inputs: method.head(encode(inputs))),
    }


def _plain_encoder(run: PlannedRun, method: Any) -> Callable[[Any], Tensor] | None:
    from graphprompt_bench.benchmark.commands.speed.plain_gin import plain_gin
    from graphprompt_bench.benchmark.commands.speed.plain_vig import plain_vig

    family, name = run.spec.backbone_name.split("_")[0], run.spec.method.name
    encoders: dict[str, Any] = {"vig": plain_vig, "gin": plain_gin}
    written = {"vig": ("linear", "vgp"), "gin": ("linear", "gpf", "vgp")}.get(family, ())
    if name not in written or run.spec.data.modality in ("protein", "graph") or run.invocation.options:
        return None
    return partial(encoders[family], method.backbone, **({} if name == "linear" else {name: method}))


def _time(job: Callable[[], object], seconds: float, device: torch.device) -> float:
    """The median time of a pass, after one to warm up."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < seconds:
        started = time.perf_counter()
        passes = _passes_of(job)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:])) / passes


def _passes_of(job: Callable[[], object]) -> int:
    """Runs a job. One that makes several passes over the data returns how many."""
    passes = job()
    return passes if isinstance(passes, int) else 1


def _peak_memory(device: torch.device) -> float | None:
    """In GB: the GPU's, or else the whole process's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    if sys.platform == "win32":
        return None
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )
