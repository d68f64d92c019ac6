"""Simulated comparisons between methods that are truly equal, to count how often the intervals say otherwise.

`PYTHONPATH=.dev:tests python -m support.simulation` prints the figures of docs/evaluation.md.
"""

from dataclasses import dataclass
from functools import cache
from itertools import repeat
from math import comb

import numpy as np

from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.metrics import register_metric
from graphprompt_bench.benchmark.evaluation.intervals import Uncertainty, Variance
from graphprompt_bench.benchmark.evaluation.jackknife import groups_of, jackknife
from graphprompt_bench.benchmark.evaluation.scoring import Scorer


@dataclass(frozen=True)
class Scenario:
    """An output is the label times a skill, plus noise from the sample, the method and the run."""

    task: Task
    samples: int
    positives: float = 0.5
    missing: float = 0
    skill_spread: float = 0.05  # between seeds
    run_noise: float = 0.3
    tested: float = 1  # below 1, each seed draws this share of the samples as its own test split

    def runs(self, rng, methods, seeds):
        """On a new test set: scores, (methods, seeds), and jackknives, (methods, seeds, groups)."""
        labels = self._labels(rng)
        shape = (self.samples, self.task.outputs)
        signal = np.eye(self.task.outputs)[labels] if labels.ndim == 1 else np.nan_to_num(labels)
        of_samples = rng.normal(0, 0.85, shape)
        groups = groups_of(np.arange(self.samples), self.samples)
        splits = [rng.permutation(self.samples)[: int(self.tested * self.samples)] for _ in range(seeds)]
        scores, jackknives = [], []
        for _ in range(methods):
            noise = of_samples + rng.normal(0, 0.45, shape)
            for split in splits:
                skill = rng.normal(1, self.skill_spread)
                outputs = (skill * signal + noise + rng.normal(0, self.run_noise, shape))[split]
                scorer = Scorer(self.task, labels[split])
                scores.append(scorer.score(outputs))
                jackknives.append(jackknife(scorer, outputs, groups[split]))
        return np.reshape(scores, (methods, seeds)), np.reshape(jackknives, (methods, seeds, -1))

    def _labels(self, rng):
        if self.task.kind == "multiclass":
            return rng.integers(self.task.outputs, size=self.samples)
        shape = (self.samples, self.task.outputs)
        if self.task.kind == "regression":
            return rng.normal(size=shape)
        labels = (rng.random(shape) < self.positives).astype(float)
        labels[rng.random(shape) < self.missing] = np.nan
        return labels


BINARY = Task("multilabel", ("active",))
CLASSES = Task("multiclass", tuple("abc"))
SCENARIOS = {
    "ROC-AUC, 204 samples": Scenario(BINARY, 204),
    "the same, with seeds that agree": Scenario(BINARY, 204, skill_spread=0, run_noise=0),
    "ROC-AUC, 150 samples, 7% positive": Scenario(BINARY, 150, positives=0.07),
    "ROC-AUC, 4 targets, 300 samples, 70% missing": Scenario(
        Task("multilabel", tuple("abcd")), 300, positives=0.06, missing=0.7
    ),
    "accuracy, 30 samples": Scenario(CLASSES, 30),
    "accuracy, 1,000 samples, seeds far apart": Scenario(CLASSES, 1000, skill_spread=0.15),
    "accuracy, each seed on its own 40% of 500": Scenario(CLASSES, 500, tested=0.4),
    "RMSE, 113 samples": Scenario(Task("regression", ("y",)), 113),
    "a plug-in's median error, 113 samples": Scenario(Task("regression", ("y",), main_metric="median"), 113),
}


def margins(scores, jackknives, row, comparisons):
    """For the row against each other one: the gain, its margin, and the margin from the seeds alone."""
    found = []
    for rival in set(range(len(scores))) - {row}:
        gains = scores[row] - scores[rival]
        uncertainty = Uncertainty.paired(gains, jackknives[row] - jackknives[rival])
        found.append((gains.mean(), uncertainty.margin(comparisons), uncertainty.from_seeds[0].margin(1)))
    return np.transpose(found)


def error_rates(trials, seeds):
    """In percent, over trials whose methods are all equal."""
    errors = {"one interval": [], "any interval": [], "any mark": [], "seeds alone": []}
    for all_scores, all_jackknives in trials:
        scores, jackknives = all_scores[:, :seeds], all_jackknives[:, :seeds]
        rivals = len(scores) - 1
        for row in range(len(scores)):
            gains, alone, of_seeds = margins(scores, jackknives, row, 1)
            errors["one interval"] += [*(abs(gains) > alone)]
            errors["seeds alone"] += [*(abs(gains) > of_seeds)]
            errors["any interval"].append(any(abs(gains) > margins(scores, jackknives, row, rivals)[1]))
            if row == scores.mean(1).argmax():
                pairs = comb(len(scores), 2)
                errors["any mark"].append(any(gains > margins(scores, jackknives, row, pairs)[1]))
    return {name: 100 * np.mean(own) for name, own in errors.items()}


def error_rate_of_average(trials, seeds, scales):
    """Of the mean gain over datasets, in percent. Each dataset is a trial, with its scores rescaled."""
    errors = []
    rng = np.random.default_rng(0)

    @cache
    def difference(trial, rival, scale):
        scores, jackknives = (scale * (own[0, :seeds] - own[rival, :seeds]) for own in trials[trial])
        return scores.mean(), Uncertainty.paired(scores, jackknives)

    for _ in range(4000):
        rival = rng.integers(1, len(trials[0][0]))
        chosen = rng.choice(len(trials), len(scales), replace=False)
        gains, terms = zip(*map(difference, chosen, repeat(rival), scales), strict=True)
        errors.append(abs(sum(gains)) > Uncertainty.of_sum(terms).margin(1))
    return 100 * np.mean(errors)


def worst_error_rate(seeds, trials=20_000):
    """In percent, where scores are normal, and nothing that varies with the seed varies with the samples."""
    from scipy.special import ndtr

    rng = np.random.default_rng(0)
    rates = []
    for ratio in (0.1, 1, 3, 10, 100):
        of_seeds = ratio * rng.chisquare(seeds - 1, trials) / (seeds - 1)
        of_samples = rng.chisquare(39, trials) / 39
        found = [
            Uncertainty((Variance(first, seeds - 1),), (Variance(second, 39),)).margin(1)
            for first, second in zip(of_seeds, of_samples, strict=True)
        ]
        rates.append(200 * ndtr(-np.array(found) / np.sqrt(1 + ratio)).mean())
    return max(rates)


def main(trials=500, methods=5):
    register_metric("median", tasks=("regression",))(lambda values, labels: np.median(abs(values - labels)))
    for name, scenario in SCENARIOS.items():
        rng = np.random.default_rng(0)
        drawn = []
        while len(drawn) < trials:
            scores, jackknives = scenario.runs(rng, methods, seeds=5)
            if jackknives.size:  # with a single positive, the product gives no interval either
                drawn.append((scores, jackknives))
        rates = [error_rates(drawn, seeds) for seeds in (2, 3, 5)]
        for own, seeds in zip(rates, (2, 3, 5), strict=True):
            own["average"] = error_rate_of_average(drawn, seeds, scales=(1, 1, 1, 3))
        cells = (f"{key} " + " / ".join(f"{own[key]:.1f}" for own in rates) for key in rates[0])
        print(name, *cells, sep=" | ", flush=True)
    print("worst case", *(f"{worst_error_rate(seeds):.1f}" for seeds in (2, 3, 5)))


if __name__ == "__main__":
    main()
