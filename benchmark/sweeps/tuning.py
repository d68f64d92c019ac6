"""Equal tuning: every cell gets the same number of trials, judged on its validation split alone.

Each trial is stored like a run. A sampler's suggestions depend only on its seed and on the results so far,
so an interrupted search is resumed by asking again and finding the answers on disk.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.planning.search_space import whole_space
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.selection import merit

TRIAL_SEED = 2**31 - 1  # so that the seeds that are reported played no part in the choice
RANDOM_TRIALS = 5  # before the sampler follows its model
FAILED = -1e30


def tune(
    runs: Sequence[PlannedRun], store: RecordStore, do_trials: Callable[[list[PlannedRun]], list[RunRecord]]
) -> list[PlannedRun]:
    """The runs with their best trial's values. Each round tries every cell, so cells run side by side."""
    to_do = [run for run in runs if not run.why_unsupported and not store.finished(run.spec)]
    searches = {key: Search(run) for key, run in {_search_key(run): run for run in to_do}.items()}
    for _ in range(max((search.trials for search in searches.values()), default=0)):
        records = do_trials([search.ask() for search in searches.values()])
        for search, record in zip(searches.values(), records, strict=True):
            search.tell(record)
    best = {key: search.best for key, search in searches.items()}
    return [replace(run, tuned=best.get(_search_key(run), {})) for run in runs]


def _search_key(run: PlannedRun) -> tuple[str, str]:
    """A cell's seeds share a search, unless each has its own shots."""
    return run.spec.cell, run.resources.summary.split_digest


class Search:
    def __init__(self, run: PlannedRun) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        assert run.spec.tuning is not None
        self.trials = run.spec.tuning.trials
        self._run = run
        self._space = {key: whole_space(run.learner)[key] for key in run.spec.tuning.space}
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._trial: Any = None
        self._results: list[tuple[tuple[float, float], dict[str, Any]]] = []
        self._values: dict[str, Any] | None = None

    @property
    def best(self) -> dict[str, Any]:
        """If every trial failed, the defaults, whose run then reports the cause."""
        return max(self._results, key=lambda result: result[0])[1] if self._results else {}

    def ask(self) -> PlannedRun:
        """The first trial is the defaults."""
        if self._values is None:
            self._values = {}
        else:
            self._trial = self._study.ask()
            self._values = {key: self._suggest(key, span) for key, span in self._space.items()}
        spec = self._run.spec.with_tuned(self._values)
        # Its seed no longer tells which shots it has, so its spec names the very split.
        data = spec.data.replace(split_digest=self._run.resources.summary.split_digest)
        trial = spec.replace(data=data, tuning=None, seed=TRIAL_SEED, is_trial=True)
        return replace(self._run, spec=trial, tuned=self._values)

    def tell(self, record: RunRecord) -> None:
        result, score = record.result, FAILED
        if result.status == "ok":
            by_score, by_loss = merit(record.spec.metric, result.val, result.val_loss)
            score = by_loss if result.val is None else by_score
            self._results.append(((score, by_loss), self._values or {}))
        if self._trial is not None:
            self._study.tell(self._trial, score)

    def _suggest(self, key: str, span: LogRange | list[Any]) -> Any:
        if isinstance(span, LogRange):
            return float(f"{self._trial.suggest_float(key, *span, log=True):.3g}")
        return self._trial.suggest_categorical(key, span)
