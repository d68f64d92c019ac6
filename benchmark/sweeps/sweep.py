"""Runs every cell of a request that has no usable record yet."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.plugin_identity import is_built_in
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS, METRICS
from graphprompt_bench.benchmark.planning.planner import Planner
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.leaderboard import check_folder, refresh
from graphprompt_bench.benchmark.sweeps.remote import WorkerSetup
from graphprompt_bench.benchmark.sweeps.scheduler import complete, groups_of
from graphprompt_bench.benchmark.sweeps.tensorboard import tensorboard_logging
from graphprompt_bench.benchmark.sweeps.tuning import tune
from graphprompt_bench.benchmark.sweeps.workers import ThisProcess, Workers
from graphprompt_bench.benchmark.training.resources import PlannedRun

# Each process of the pool holds its own copy of a dataset.
LARGEST_POOLED_DATASET_BYTES = 200_000_000


class Sweep(NamedTuple):
    planner: Planner
    planned: list[PlannedRun]
    records: list[RunRecord]  # of the planned runs
    board: Board  # all that the folder holds


def sweep(request: Request) -> Sweep:
    """However it ends, the leaderboard covers every finished run."""
    folder = request.folder
    check_folder(folder, request.overwrite)
    _check_extras(request)
    planner = Planner(request)
    runs = planner.plan()
    if planner.suite:
        planner.suite.save(folder, whole=planner.request.layout, overwrite=request.overwrite)
    (folder / "records").mkdir(parents=True, exist_ok=True)
    workers = _choose_workers(planner, runs)
    try:
        with ExitStack() as stack:
            stack.callback(workers.stop)
            callbacks = list(request.callbacks)
            if request.tensorboard:
                callbacks.append(stack.enter_context(tensorboard_logging(request.tensorboard)))
            do = partial(complete, workers=workers, callbacks=callbacks)
            if request.tune:
                runs = tune(runs, RecordStore(folder), partial(do, store=RecordStore(folder / "trials")))
            records = do(runs, RecordStore(folder))
    finally:
        board = refresh(folder)
    return Sweep(planner, runs, records, board)


def _check_extras(request: Request) -> None:
    needs = [
        (request.tune, "--tune", "optuna", "tune"),
        (request.ray_address, "--ray-address", "ray", "ray"),
        (request.tensorboard, "--tensorboard", "tensorboard", "tensorboard"),
    ]
    for is_asked, flag, package, extra in needs:
        if is_asked and not find_spec(package):
            raise BenchmarkError(f"{flag} needs {package}. In the checkout: pip install -e '.[{extra}]'")


def _choose_workers(planner: Planner, runs: Sequence[PlannedRun]) -> Workers:
    request = planner.request
    alone = Workers(ThisProcess(planner.device, request.debug))
    if request.debug or (request.workers == 1 and not request.ray_address):
        return alone
    if request.ray_address or (request.workers and find_spec("ray")):
        from graphprompt_bench.benchmark.sweeps.ray_cluster import RayCluster

        return RayCluster(request, planner.plugins)
    cores = torch.get_num_threads()
    # Finished runs count too, so that a resumed sweep has the threads, and so the scores, of an unbroken one.
    groups = len(groups_of([run for run in runs if not run.why_unsupported]))
    count = request.workers or (min(cores, groups) if _suits_a_pool(planner, runs) else 1)
    if count <= 1:
        return alone
    from graphprompt_bench.benchmark.sweeps.pool import ProcessPool

    threads = request.cpus_per_run or max(1, cores // count)
    return ProcessPool(
        count, WorkerSetup(tuple(planner.plugins), threads, str(planner.device)), planner.device
    )


def _suits_a_pool(planner: Planner, runs: Sequence[PlannedRun]) -> bool:
    """Small runs on a CPU, made only of code that another process can load. Callbacks want epochs live."""
    request = planner.request
    if planner.device.type != "cpu" or request.callbacks or request.tensorboard or request.models:
        return False
    kinds = [INPUT_KINDS[name] for name in {run.spec.data.modality for run in runs}]
    backbones = [BACKBONES[name] for name in {run.spec.backbone_name for run in runs if run.spec.backbone}]
    metrics = [METRICS[name].func for name in METRICS.names()]
    code = [*{run.learner for run in runs}, *kinds, *backbones, *metrics]
    all_inputs = {id(run.resources.dataset.inputs): run.resources.dataset.inputs for run in runs}.values()
    sizes = (
        sum(own.nbytes for own in vars(inputs).values() if isinstance(own, np.ndarray))
        for inputs in all_inputs
    )
    are_small = max(sizes, default=0) <= LARGEST_POOLED_DATASET_BYTES
    return are_small and all(map(_can_be_loaded, code)) and not any(kind.has_costly_samples for kind in kinds)


def _can_be_loaded(definition: object) -> bool:
    """Whether it stands at the top of one of our modules or of a `--plugin` file."""
    module = sys.modules.get(definition.__module__)
    is_ours_or_plugin = is_built_in(definition) or hasattr(module, "__source__")
    return is_ours_or_plugin and getattr(module, getattr(definition, "__name__", ""), None) is definition
