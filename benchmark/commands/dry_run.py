"""What a command understood, would run and lacks, and the time it needs. Nothing is fetched or written."""

import time
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import NamedTuple

import torch

from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import INPUT_KINDS
from graphprompt_bench.benchmark.planning.planner import Planner
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.grids import Grid
from graphprompt_bench.benchmark.training.probe import most_seconds_to_fit, probe_width
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.run import PromptRun
from graphprompt_bench.benchmark.training.trainer import PromptTrainer

TIMED_COSTLY_SAMPLES, TIMED_SAMPLES = 4, 64
NAMES_SHOWN = 10


def preview(request: Request) -> list[Grid]:
    """The runs, after a grid for each dataset."""
    planner = Planner(request, may_train=False)
    if any(cell.dataset is None for cell in planner.cells):
        raise BenchmarkError("--dry-run needs --dataset or --suite.")
    store, clock = RecordStore(request.folder), Stopwatch(planner.device)
    reasons: dict[str, int] = {}
    understood: dict[str, Grid] = {}
    rows, total = [], 0.0
    for cell in planner.cells:
        runs = planner.try_cell(cell)
        if isinstance(runs, list):
            to_do = [run for run in runs if not store.finished(run.spec)]
            seeds = [run.spec.seed for run in to_do]
            state = "unsupported" if runs and runs[0].why_unsupported else "to run" if to_do else "done"
        else:
            state = f"see {reasons.setdefault(str(runs), len(reasons) + 1)}"
            seeds = cell.seeds
            runs = planner.try_cell(replace(cell, weights="random"))  # as slow as the missing ones
            to_do = runs = runs if isinstance(runs, list) else []
        if runs:
            understood.setdefault(runs[0].spec.data.key("smiles_digest"), _understood(runs[0]))
        seconds = clock.estimate(to_do, request.tune or 0)
        total += seconds or 0
        label = f"{cell} {describe(cell.row_values)}".strip()
        rows.append([label, " ".join(map(str, seeds)), state, _duration(seconds)])
    if not reasons:
        planner.assignments.check_all_applied()
    caption = (
        f"At most about {_duration(total)} on {planner.device} for the cells with a time, from a few steps. "
        "Runs that stop early take less."
    )
    notes = [f"{number}. {reason}" for reason, number in reasons.items()]
    return [
        *understood.values(),
        Grid("Dry run", caption, ["Cell", "Seeds", "State", "Time"], rows, notes=notes, is_text=True),
    ]


def _understood(run: PlannedRun) -> Grid:
    data, summary, task = run.spec.data, run.resources.summary, run.spec.data.task
    kind = {"multiclass": "classification", "multilabel": "binary classification"}.get(task.kind, task.kind)
    facts = {
        "Inputs": data.modality,
        "Task": f"{kind}, for each {task.level}" if data.feature_width else kind,
        "Label columns": listing(summary.notes.get("label_columns", []), NAMES_SHOWN),
        "Classes" if task.kind == "multiclass" else "Targets": listing(task.names, NAMES_SHOWN),
        "Features": f"{data.feature_width}: {data.features}" if data.feature_width else "",
        "Metric": task.metric.title,
        "Split": summary.split,
        "Train / validation / test": f"{summary.n_train:,} / {summary.n_val:,} / {summary.n_test:,}",
    }
    rows = [[name, text] for name, text in facts.items() if text]
    return Grid(
        f"{data.name}, as understood", "", ["", data.name], rows, notes=list(summary.caveats), is_text=True
    )


class Rates(NamedTuple):
    """Seconds for a sample, or on one large graph for a pass."""

    training: float
    scoring: float
    encodes_once: bool
    probe_width: int  # 0 if the head does not start from a probe


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._rates: dict[object, Rates] = {}
        self._seconds_to_fit = cache(most_seconds_to_fit)

    def estimate(self, runs: list[PlannedRun], trials: int) -> float | None:
        """The seconds for all epochs of some seeds. An estimator's cannot be told from a few samples."""
        if not runs or runs[0].why_unsupported or not issubclass(runs[0].learner, Method):
            return None
        searches = len({run.resources.summary.split_digest for run in runs})
        return self._one_run(runs[0]) * (len(runs) + trials * searches)

    def _one_run(self, run: PlannedRun) -> float:
        spec = run.spec
        is_costly = INPUT_KINDS[spec.data.modality].has_costly_samples
        # Costly samples all cost the same, but graphs differ in size between datasets.
        key = spec.method.key(), spec.backbone_name, spec.protocol.key(), is_costly or spec.data.digest
        if key not in self._rates:
            self._rates[key] = self._time(
                run, TIMED_COSTLY_SAMPLES if is_costly and self._device.type == "cpu" else TIMED_SAMPLES
            )
        rates = self._rates[key]
        return self._probe(run, rates) + self._epochs(run, rates)

    def _probe(self, run: PlannedRun, rates: Rates) -> float:
        """Encoding the training and validation splits, unless that is done anyway, and then the fit."""
        if not rates.probe_width:
            return 0
        dataset, counts = run.resources.dataset, run.resources.summary
        scored = 2 if dataset.inputs.is_one_batch else counts.n_train + counts.n_val
        encoding = 0 if rates.encodes_once else scored * rates.scoring
        return encoding + self._seconds_to_fit(counts.n_train, rates.probe_width, dataset.task.outputs)

    def _epochs(self, run: PlannedRun, rates: Rates) -> float:
        spec, counts = run.spec, run.resources.summary
        epochs = spec.protocol.settings["epochs"]
        if run.resources.dataset.inputs.is_one_batch:
            return epochs * rates.training + (3 if rates.encodes_once else epochs) * rates.scoring
        scored = counts.n_train + counts.n_val + counts.n_test
        if not rates.encodes_once:
            tests = (
                -(-epochs // spec.protocol.settings["test_every"]) if spec.protocol.scores_every_epoch else 1
            )
            scored = epochs * counts.n_val + tests * counts.n_test
        return epochs * counts.n_train * rates.training + scored * rates.scoring

    def _time(self, run: PlannedRun, samples: int) -> Rates:
        """After an epoch to warm up. A method that takes turns is timed over two epochs."""
        with seeded(0, self._device):
            state = PromptRun(replace(run.shortened(samples), auxiliary=()), self._device).state
            trainer, loader = PromptTrainer([state], stacked=False), state.train
            timed = (1, 2) if state.predictor.method.overrides("train_epoch") else (1,)
            trainer.train_one_epoch(1)
            loader.apply(state.predictor.method)
            started = time.perf_counter()
            for epoch in timed:
                float(trainer.train_one_epoch(epoch)[0])
            trained = time.perf_counter()
            loader.apply(state.predictor.method).cpu()
            training, scoring = (trained - started) / len(timed), time.perf_counter() - trained
        width = probe_width(state.predictor.method) if state.starts_from_probe else 0
        if loader.inputs.is_one_batch:
            return Rates(training, scoring, state.trains_on_features, width)
        # A step on features costs the same however few rows it has.
        rows = max(len(loader), loader.batch_size) if state.trains_on_features else len(loader)
        return Rates(training / rows, scoring / len(loader), state.trains_on_features, width)


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else str(timedelta(seconds=round(seconds)))
