"""One method on one dataset, over its seeds."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from graphprompt_bench.benchmark.records.record import RunRecord, Score
from graphprompt_bench.benchmark.reporting.command_lines import command_for


@dataclass(frozen=True)
class Cell:
    """The runs' specs are equal apart from the seed."""

    runs: list[RunRecord]
    planned_command: str = ""  # for a suite's cell that has no run yet

    @cached_property
    def status(self) -> str:
        """`ok`, `failed`, `unsupported` or `not run`. No mean is taken over just the seeds that worked."""
        statuses = {run.result.status for run in self.runs}
        return next((status for status in ("failed", "unsupported", "ok") if status in statuses), "not run")

    @property
    def rule(self) -> str:
        """How the epoch of the score shown was chosen."""
        return self.runs[0].spec.protocol.epoch_rule if self.runs else "validation"

    def is_comparable_with(self, other: Cell) -> bool:
        """Whether both follow one rule for the epoch. An estimator fits either honest rule."""
        rules = {self.rule, other.rule}
        have_epochs = all(cell.runs[0].spec.protocol.settings for cell in (self, other))
        return len(rules) == 1 or not (have_epochs or "best_on_test" in rules)

    @property
    def is_still_rising(self) -> bool:
        """Whether the epochs ran out while some seed's validation score was climbing."""
        return self.rule == "validation" and any(run.result.still_rising for run in self.runs)

    @cached_property
    def scores(self) -> dict[int, float]:
        """By seed."""
        if self.status != "ok":
            return {}
        return {run.spec.seed: score for run in self.runs if (score := run.shown_score) is not None}

    @cached_property
    def jackknives(self) -> dict[int, tuple[float, ...] | None]:
        """By seed."""
        return {run.spec.seed: run.result.jackknife for run in self.runs}

    @cached_property
    def mean(self) -> float | None:
        return fmean(self.scores.values()) if self.scores else None

    @cached_property
    def std(self) -> float | None:
        return float(np.std([*self.scores.values()], ddof=1)) if len(self.scores) > 1 else None

    @cached_property
    def mean_scores(self) -> dict[str, Score]:
        """By every metric that all seeds recorded, at the epoch chosen on validation."""
        if self.status != "ok":
            return {}
        by_run = [{score.metric.name: score for score in run.result.test_scores} for run in self.runs]
        means = {}
        for name, first in by_run[0].items():
            if all(name in scores for scores in by_run):
                by_target = zip(*(scores[name].by_target for scores in by_run), strict=True)
                value = _mean([scores[name].value for scores in by_run])
                means[name] = Score(metric=first.metric, value=value, by_target=tuple(map(_mean, by_target)))
        return means

    @property
    def command(self) -> str:
        seeds = sorted(run.spec.seed for run in self.runs)
        return command_for(self.runs[0], seeds) if self.runs else self.planned_command

    def mean_of(self, field: str) -> float | None:
        """Of a field of the runs' results."""
        return _mean([getattr(run.result, field) for run in self.runs]) if self.status == "ok" else None


def _mean(values: list[float | None] | tuple[float | None, ...]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
