"""The row to use on new data, chosen on validation alone."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.evaluation.intervals import FEWEST_SEEDS, Uncertainty, jackknife_variance
from graphprompt_bench.benchmark.evaluation.jackknife import groups_of, jackknife
from graphprompt_bench.benchmark.evaluation.scoring import Scorer
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.grids import number_text
from graphprompt_bench.benchmark.reporting.grouping import group
from graphprompt_bench.benchmark.reporting.tables import Table
from graphprompt_bench.benchmark.sweeps.sweep import Sweep
from graphprompt_bench.benchmark.training.saved_model import WeightsSearch, load_model
from graphprompt_bench.datasets.sources import is_object

FEWEST_TRUSTED_SAMPLES = 50  # of validation. With fewer, one sample moves an accuracy by over 2 points.
FEWEST_TRUSTED_SEEDS = 3  # with two, Student's interval is over 12 standard errors on each side


@dataclass(frozen=True)
class Recommendation:
    text: str
    method: str | None = None  # the row's label, or None if nothing can be recommended
    models: tuple[Path, ...] = ()  # one for each seed, which `predict` averages
    arguments: str = ""  # of the `predict` command


@dataclass(frozen=True)
class Candidate:
    label: str
    runs: list[RunRecord]  # in the order of their seeds

    @property
    def merits(self) -> np.ndarray:
        """Each seed's validation score, signed so that more is better."""
        return np.array([run.spec.metric.merit(run.result.val or 0) for run in self.runs])

    @property
    def score(self) -> str:
        return number_text(fmean(run.result.val or 0 for run in self.runs), self.runs[0].spec.metric)


def recommend(sweep: Sweep, tables: list[Table]) -> list[Recommendation]:
    """One for each split that the command ran on, among the command's own runs."""
    labels = {
        run.name: (row, column)
        for table in tables
        for row, cells in table.rows.items()
        for column, cell in cells.items()
        for run in cell.runs
    }
    shown = [run for run in sweep.records if run.name in labels]
    splits = group(shown, lambda run: [run.spec.data.digest, run.spec.data.split_digest])
    return [_recommendation(runs, labels, sweep) for runs in splits]


def _recommendation(
    runs: list[RunRecord], labels: dict[str, tuple[str, str]], sweep: Sweep
) -> Recommendation:
    columns = dict.fromkeys(labels[run.name][1] for run in runs)
    subject = next(iter(columns)) if len(columns) == 1 else runs[0].spec.data.name
    cells = group(runs, lambda run: run.spec.cell)
    uses = Counter(labels[seeds[0].name][0] for seeds in cells)
    candidates = []
    for seeds in cells:
        if all(run.result.status == "ok" and run.result.val is not None for run in seeds):
            row, column = labels[seeds[0].name]
            label = row if uses[row] == 1 else f"{row} in {column}"
            candidates.append(Candidate(label, sorted(seeds, key=lambda run: run.spec.seed)))
    if not candidates:
        return Recommendation(f"Nothing is recommended for {subject}, since no row has a validation score.")
    # The sort is stable, so of equal scores the suite's earlier row wins.
    best, *others = sorted(candidates, key=lambda candidate: -candidate.merits.mean())
    samples = best.runs[0].data.n_val
    sentences = [
        f"Recommended for {subject}: {best.label}, with the best validation {runs[0].spec.metric.title} "
        f"({best.score} on {samples:,} samples). Test scores took no part.",
        *_doubts(best, others, sweep),
    ]
    store = RecordStore(sweep.planner.request.folder)
    models = tuple(store.model_path(run.name) for run in best.runs)
    return Recommendation(" ".join(sentences), best.label, models, _predict_arguments(models, best, sweep))


def _doubts(best: Candidate, others: list[Candidate], sweep: Sweep) -> list[str]:
    """How far the lead can be believed."""
    if not others:
        return ["No other row has a validation score to compare it with."]
    runner_up = f"The next is {others[0].label} ({others[0].score})."
    if best.runs[0].data.n_val < FEWEST_TRUSTED_SAMPLES:
        return [runner_up, "So few validation samples cannot tell the rows apart, so take this as a guess."]
    of_best = _jackknives(best, sweep)
    close = []
    for other in others:
        of_other = _jackknives(other, sweep)
        if of_best is None or of_other is None:
            return [runner_up, "A class is too rare in validation to test the lead, so take this as a guess."]
        if not _is_clear_lead(best.merits - other.merits, of_best - of_other, comparisons=len(others)):
            close.append(f"{other.label} ({other.score})")
    sentences = [f"Its lead over {', '.join(close)} is within noise."] if close else [runner_up]
    if len(close) < len(others):
        sentences.append(f"Its lead over {'the rest' if close else 'every other row'} is beyond noise.")
    if len(best.runs) < FEWEST_SEEDS:
        sentences.append("With one seed, only the validation samples' noise is counted.")
    elif close and len(best.runs) < FEWEST_TRUSTED_SEEDS:
        sentences.append("Two seeds leave that noise very wide, so add more with --seeds.")
    return sentences


def _is_clear_lead(by_seed: np.ndarray, jackknives: np.ndarray, comparisons: int) -> bool:
    if len(by_seed) < FEWEST_SEEDS:
        margin = jackknife_variance(jackknives[0]).margin(comparisons)
    else:
        margin = Uncertainty.paired(by_seed, jackknives).margin(comparisons)
    return bool(by_seed.mean() > margin)


def _jackknives(candidate: Candidate, sweep: Sweep) -> np.ndarray | None:
    """Of each seed's saved model on validation, since records hold those of the test split alone."""
    request = sweep.planner.request
    datasets = {run.name: run.resources.dataset for run in sweep.planned}
    by_seed = []
    for run in candidate.runs:
        passed_model = request.models.get(run.spec.backbone_name)
        search = WeightsSearch(None, data_folder(request.data_root), request.offline, passed_model)
        model = load_model(RecordStore(request.folder).model_path(run.name), search, sweep.planner.device)
        dataset = datasets[run.name]
        samples = dataset.split.val
        outputs = model.predict(dataset.inputs, samples)
        by_seed.append(
            jackknife(Scorer.of(dataset, samples), outputs, groups_of(samples, len(dataset.labels)))
        )
    return np.array(by_seed) if all(by_seed) else None


def _predict_arguments(models: tuple[Path, ...], best: Candidate, sweep: Sweep) -> str:
    """On the run's own data, so that the command works as it stands. Python's objects have none."""
    request = sweep.planner.request
    run = next(own for own in sweep.planned if own.name == best.runs[0].name)
    if request.models or is_object(run.invocation.dataset):
        return ""
    words = ["predict", *map(str, models), str(run.invocation.dataset)]
    words += ["--out", str(request.folder / "predictions.csv")]
    if request.plugins:
        words += ["--plugin", *request.plugins]
    if request.data_root:
        words += ["--data-root", str(request.data_root)]
    if request.offline:
        words.append("--offline")
    return shlex.join(words)
