"""One cell against another. The tables' marks and `compare` both rest on this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from graphprompt_bench.benchmark.evaluation.intervals import FEWEST_SEEDS, Uncertainty
from graphprompt_bench.benchmark.reporting.cells import Cell

# Why a difference has no interval. Each completes "It was not tested, since ...".
TOO_FEW_SEEDS = f"there are too few seeds (it takes {FEWEST_SEEDS} in common, and 5 are better)"
OLD_RECORDS = "older records lack the test samples' variance (run them again, into a new folder)"
TOO_FEW_SAMPLES = "the test split has too few samples, or too few of one class"


class Pair(NamedTuple):
    """Two cells of one column, both with scores."""

    first: Cell
    second: Cell
    weight: float = 1  # in a sum over columns

    @property
    def factor(self) -> float:
        """Turns the first score less the second into a weighted gain."""
        return self.first.runs[0].spec.metric.merit(self.weight)


@dataclass(frozen=True)
class Difference:
    gain: float  # positive where the first cell is better, whichever way the metric runs
    seeds: int  # that both have
    uncertainty: Uncertainty | None = None
    why_untested: str = ""

    @classmethod
    def between(cls, first: Cell, second: Cell) -> Self:
        return cls._on_one_dataset([Pair(first, second)])

    @classmethod
    def summed(cls, pairs: Sequence[Pair]) -> Self:
        """Over columns. It is tested only if each of their datasets is."""
        by_dataset: dict[str, list[Pair]] = {}
        for pair in pairs:
            by_dataset.setdefault(pair.first.runs[0].spec.data.digest, []).append(pair)
        terms = [cls._on_one_dataset(own) for own in by_dataset.values()]
        gain = sum(term.gain for term in terms)
        seeds = min(term.seeds for term in terms)
        if reasons := [term.why_untested for term in terms if term.why_untested]:
            return cls(gain, seeds, why_untested=reasons[0])
        return cls(gain, seeds, Uncertainty.of_sum([term.uncertainty for term in terms if term.uncertainty]))

    @classmethod
    def _on_one_dataset(cls, pairs: Sequence[Pair]) -> Self:
        """Its columns share their samples, so they are summed seed by seed and group by group."""
        cells = [cell for pair in pairs for cell in (pair.first, pair.second)]
        seeds = sorted(set.intersection(*(set(cell.scores) for cell in cells)))

        def gains_in(values: Callable[[Cell], Any]) -> np.ndarray:
            return np.sum(
                [pair.factor * np.subtract(values(pair.first), values(pair.second)) for pair in pairs], 0
            )

        if len(seeds) < FEWEST_SEEDS:
            return cls(float(gains_in(lambda cell: cell.mean)), len(seeds), why_untested=TOO_FEW_SEEDS)
        by_seed = gains_in(lambda cell: [cell.scores[seed] for seed in seeds])
        gain = float(by_seed.mean())
        stored = [cell.jackknives[seed] for cell in cells for seed in seeds]
        if not all(stored):
            return cls(gain, len(seeds), why_untested=OLD_RECORDS if None in stored else TOO_FEW_SAMPLES)
        jackknives = gains_in(lambda cell: [cell.jackknives[seed] for seed in seeds])
        return cls(gain, len(seeds), Uncertainty.paired(by_seed, jackknives))

    def interval(self, comparisons: int) -> tuple[float, float] | None:
        if self.uncertainty is None:
            return None
        margin = self.uncertainty.margin(comparisons)
        return self.gain - margin, self.gain + margin

    def outcome(self, comparisons: int) -> str:
        """`better`, `worse`, `unclear` or `untested`."""
        interval = self.interval(comparisons)
        if interval is None:
            return "untested"
        low, high = interval
        if low > 0:
            return "better"
        return "worse" if high < 0 else "unclear"

    def needs_more_seeds(self, comparisons: int) -> bool:
        """Whether the outcome is unclear only because so few seeds say little about their own spread."""
        if self.uncertainty is None or self.outcome(comparisons) != "unclear":
            return False
        return abs(self.gain) > self.uncertainty.margin_if_spreads_were_known(comparisons)
