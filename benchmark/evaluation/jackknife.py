"""How much a score owes to the samples that happen to be in the test split: a delete-a-group jackknife."""

import numpy as np

from graphprompt_bench.benchmark.evaluation.scoring import Scorer

# Stored runs are paired group by group, so neither this number nor the rule in `groups_of` may change.
GROUPS = 40
FEWEST_SAMPLES = 20  # below it, a spread of zero is common, and means nothing


def groups_of(samples: np.ndarray, dataset_size: int) -> np.ndarray:
    """A sample has one group in every run on its dataset, so test splits that only overlap are paired too."""
    # Unlike `default_rng`, `RandomState` gives the same numbers in every version of NumPy.
    return np.random.RandomState(0).permutation(dataset_size)[samples] % GROUPS


def jackknife(scorer: Scorer, outputs: np.ndarray, groups: np.ndarray) -> tuple[float, ...]:
    """The change in the main metric as each group is left out, or nothing if the labels are too few."""
    whole = scorer.score(outputs)
    if whole is None or len(outputs) < FEWEST_SAMPLES:
        return ()
    changes = []
    for group in range(GROUPS):
        kept = groups != group
        bounds = None if scorer.bounds is None else scorer.bounds[kept]
        try:
            score = Scorer(scorer.task, scorer.labels[kept], bounds).score(outputs[kept])
        except (
            Exception
        ):  # a plug-in's metric may raise where a class is missing, which must not cost the run
            return ()
        if score is None:
            return ()
        changes.append(float(f"{score - whole:.3g}"))
    return tuple(changes)
