"""Confidence intervals for a difference in score, which allow for the seeds and for the test samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple, Self

import numpy as np

CONFIDENCE = 0.95
FEWEST_SEEDS = 2


class Variance(NamedTuple):
    """One source's share of a difference's variance, and how well that is itself known."""

    value: float
    degrees_of_freedom: float

    def margin(self, comparisons: int) -> float:
        """Half the width of Student's interval, with Bonferroni's correction."""
        from scipy.special import stdtrit  # `scipy.stats` would double the time of `leaderboard`

        tail = (1 - CONFIDENCE) / (2 * comparisons)
        return float(stdtrit(self.degrees_of_freedom, 1 - tail)) * sqrt(self.value)


@dataclass(frozen=True)
class Uncertainty:
    """How far a mean difference may be off: a variance from each of its datasets' seeds and test samples."""

    from_seeds: tuple[Variance, ...]
    from_samples: tuple[Variance, ...]

    @classmethod
    def paired(cls, by_seed: np.ndarray, jackknives: np.ndarray) -> Self:
        """From the differences between two methods' scores, (seeds,), and jackknives, (seeds, groups)."""
        seeds = len(by_seed)
        from_seeds = Variance(float(by_seed.var(ddof=1)) / seeds, seeds - 1)
        return cls((from_seeds,), (jackknife_variance(jackknives.mean(0)),))

    @classmethod
    def of_sum(cls, terms: Sequence[Self]) -> Self:
        """Of differences on separate datasets, whose errors are independent."""
        return cls(
            tuple(variance for term in terms for variance in term.from_seeds),
            tuple(variance for term in terms for variance in term.from_samples),
        )

    def margin(self, comparisons: int) -> float:
        """Half the width of an interval that holds together with the others of so many comparisons.

        Welch's interval alone is too narrow when a few seeds agree by chance, since it then takes their
        variance to matter little. So it is never narrower than what one dataset's seeds alone would give.
        """
        of_seeds = (variance.margin(comparisons) for variance in self.from_seeds)
        return max(self._welch_margin(comparisons), *of_seeds)

    def margin_if_spreads_were_known(self, comparisons: int) -> float:
        """What `margin` would be if the same variances had come from very many seeds."""
        known = tuple(own._replace(degrees_of_freedom=1000) for own in self.from_seeds)
        return replace(self, from_seeds=known).margin(comparisons)

    def _welch_margin(self, comparisons: int) -> float:
        variances = self.from_seeds + self.from_samples
        total = sum(own.value for own in variances)
        if total == 0:
            return 0.0
        degrees_of_freedom = 1 / sum((own.value / total) ** 2 / own.degrees_of_freedom for own in variances)
        return Variance(total, degrees_of_freedom).margin(comparisons)


def jackknife_variance(changes: np.ndarray) -> Variance:
    """Where a few groups make up most of it, as with a rare class, it has fewer degrees of freedom."""
    groups = len(changes)
    squares = np.square(changes - changes.mean())
    degrees_of_freedom = groups - 1.0
    if squares.var() > 0:  # those of the chi-squared distribution that has their sum's mean and variance
        degrees_of_freedom = min(degrees_of_freedom, 2 * groups * squares.mean() ** 2 / squares.var())
    return Variance(float((groups - 1) * squares.mean()), float(degrees_of_freedom))
