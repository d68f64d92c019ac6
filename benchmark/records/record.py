"""`RunRecord`: a spec, its result and its provenance. Every table is derived from records alone."""

import re
from typing import Any, Literal

from pydantic import Field

from graphprompt_bench.benchmark.core.overrides import FOR_PRETRAINING, describe
from graphprompt_bench.benchmark.records.spec import Frozen, MetricSpec, RunSpec

RECORD_FORMAT = 2


class DataSummary(Frozen):
    """What a run's own split holds."""

    split: str  # the rule that drew it
    split_digest: str
    n_train: int
    n_val: int
    n_test: int
    constant_score: float | None  # of the majority class or the training mean, on the test split
    unscored_tasks: dict[str, int]  # by split, the targets that have too few labels to score
    notes: dict[str, Any]
    caveats: tuple[str, ...] = ()


class Score(Frozen):
    metric: MetricSpec
    value: float | None
    by_target: tuple[float | None, ...] = ()  # where there are several targets


class RunResult(Frozen):
    status: Literal["ok", "failed", "unsupported"]
    error: str | None = None
    traceback: str | None = None
    # By the task's main metric, at the epoch chosen on validation.
    val: float | None = None
    test: float | None = None
    val_loss: float | None = None
    val_at_start: float | None = None  # with the head fitted and the prompt untrained, which is epoch 0
    still_rising: bool = False  # the validation score, when the epochs ran out
    # Under a protocol that scores the test split while training.
    test_last: float | None = None
    test_best_on_test: float | None = None
    test_scores: tuple[Score, ...] = ()  # by every metric of the task, at the same epoch as `test`
    # The change in `test` as each group of test samples is left out. It is empty where the samples are too
    # few, and None in older records.
    jackknife: tuple[float, ...] | None = None
    best_epoch: int | None = None
    trainable_params: int | None = None
    seconds: float | None = None
    curve: dict[str, list[float | None]] = Field(default_factory=dict)
    tuned: dict[str, Any] = Field(default_factory=dict)  # the values that tuning chose, or a trial's own
    pcr: float | None = None
    apm: float | None = None
    robustness: dict[str, list[list[float | None]]] = Field(default_factory=dict)  # pairs of rate and score
    extras: dict[str, Any] = Field(default_factory=dict)  # what a plug-in's input kind measured


class Invocation(Frozen):
    """The arguments as they were typed, from which the command that repeats a run is rebuilt."""

    dataset: str | None
    weights: str | None
    plugins: tuple[str, ...]
    settings: dict[str, Any]  # those that overrule the protocol's
    options: dict[str, Any]  # the method's, where they differ from the protocol's
    data_options: dict[str, Any]  # with any `pretrain.` keys
    axes: tuple[str, ...] = ()  # what the commands that asked for the run gave several values

    @property
    def pretraining(self) -> dict[str, str]:
        return {
            key: str(value) for key, value in self.data_options.items() if key.startswith(FOR_PRETRAINING)
        }


class Provenance(Frozen):
    """Where a result came from. None of it enters the run's id."""

    package_version: str
    commit: str | None  # with `+changes` if the checkout had any
    machine: dict[str, str]
    invocation: Invocation
    finished: str
    # When a later command asked for the run again. It tells which source of a plug-in is the current one.
    reused: str | None = None


class RunRecord(Frozen):
    format: int = RECORD_FORMAT
    name: str  # the stem of the run's files
    spec: RunSpec
    data: DataSummary
    result: RunResult
    provenance: Provenance

    @property
    def invocation(self) -> Invocation:
        return self.provenance.invocation

    @property
    def last_wanted(self) -> str:
        return self.provenance.reused or self.provenance.finished

    @property
    def shown_score(self) -> float | None:
        """The test score under the protocol's own rule for choosing the epoch."""
        result = self.result
        by_rule = {
            "validation": result.test,
            "last": result.test_last,
            "best_on_test": result.test_best_on_test,
        }
        return by_rule[self.spec.protocol.epoch_rule]


def rounded(value: float | None) -> float | None:
    """To the digits that a record's long lists keep."""
    return None if value is None else float(f"{value:.6g}")


def run_name(spec: RunSpec) -> str:
    words = [spec.method.name, spec.backbone_name[:40], spec.data.name[:40], f"seed{spec.seed}", spec.id]
    return re.sub(r"[^\w.-]", "_", "-".join(filter(None, words)), flags=re.ASCII)


def method_label(spec: RunSpec, invocation: Invocation) -> str:
    """The method's name, with any options that were changed."""
    changed = describe(invocation.options)
    return f"{spec.method.name} ({changed})" if changed else spec.method.name
