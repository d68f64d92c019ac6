"""Runs grouped into tables whose cells can fairly be compared."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from graphprompt_bench.benchmark.reporting.records import Record, describe, method_label

METRIC_NAMES = {"accuracy": "accuracy, %", "roc_auc": "ROC-AUC, %", "rmse": "RMSE, lower is better"}


@dataclass(frozen=True)
class Cell:
    """One method on one dataset, over its seeds."""

    runs: list[Record]

    @property
    def status(self) -> str:
        """`ok`, `failed`, `unsupported` or `not run`. No mean is taken over just the seeds that worked."""
        statuses = {run["status"] for run in self.runs}
        return next((status for status in ("failed", "unsupported", "ok") if status in statuses), "not run")

    def mean(self, score: str = "test") -> float | None:
        return fmean(run[score] for run in self.runs) if self._has(score) else None

    def std(self) -> float | None:
        return stdev(run["test"] for run in self.runs) if self._has("test") and len(self.runs) > 1 else None

    def _has(self, score: str) -> bool:
        return self.status == "ok" and all(run.get(score) is not None for run in self.runs)


@dataclass(frozen=True)
class Table:
    """Runs that share a backbone, weights, protocol, shots and training settings."""

    sample: Record
    metrics: dict[str, str]  # by column
    rows: dict[str, dict[str, Cell]]

    @property
    def title(self) -> str:
        return f"{self.sample['backbone']}, weights: {self.sample['weights']['name']}"

    @property
    def caption(self) -> str:
        sample = self.sample
        shots = f", {sample['shots']} shots a class" if sample["shots"] else ""
        settings = describe({key: value for key, value in sample["settings"].items() if value is not None})
        return (
            f"Protocol {sample['protocol']}{shots}. Test score at the best validation epoch, "
            f"as mean ± standard deviation (seeds). {settings}"
        )

    @property
    def run_ids(self) -> set[str]:
        return {run["id"] for cells in self.rows.values() for cell in cells.values() for run in cell.runs}

    @property
    def has_average(self) -> bool:
        return len(self.metrics) > 1 and "rmse" not in self.metrics.values()

    def average(self, row: str) -> float | None:
        means = [mean for cell in self.rows[row].values() if (mean := cell.mean()) is not None]
        return fmean(means) if len(means) == len(self.metrics) else None


def build_tables(records: Iterable[Record]) -> list[Table]:
    """Records must come oldest first."""
    groups = _group(
        records, lambda r: [r["backbone"], r["weights"]["digest"], r["protocol"], r["shots"], r["settings"]]
    )
    return [_build_table(runs) for runs in groups]


def _build_table(records: list[Record]) -> Table:
    columns = _label(
        _group(records, lambda r: [r["dataset"][key] for key in ("name", "digest", "split_digest")]),
        lambda record: record["dataset"]["name"],
        lambda record: (
            f"data {record['dataset']['digest'][:6]}, split {record['dataset']['split_digest'][:6]}"
        ),
    )
    # Runs made by different code are different rows, so that no mean mixes them.
    rows = _label(
        _group(records, lambda r: [r["method"], r["options"], r["code"]["digest"], r["auxiliary"]]),
        method_label,
        lambda record: f"as of {record['finished'][:19].replace('T', ' ')}",
    )
    column_of = {run["id"]: name for name, runs in columns.items() for run in runs}
    cells = {
        row: {column: Cell([run for run in runs if column_of[run["id"]] == column]) for column in columns}
        for row, runs in rows.items()
    }
    return Table(records[-1], {name: runs[0]["metric"] for name, runs in columns.items()}, cells)


def _group(records: Iterable[Record], key: Callable[[Record], Any]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[json.dumps(key(record), sort_keys=True)].append(record)
    return list(groups.values())


def _label(
    groups: list[list[Record]], name: Callable[[Record], str], detail: Callable[[Record], str]
) -> dict[str, list[Record]]:
    """Names each group, with a detail where two would read the same."""
    uses = Counter(name(runs[0]) for runs in groups)
    labelled: dict[str, list[Record]] = {}
    for runs in groups:
        label = name(runs[0]) if uses[name(runs[0])] == 1 else f"{name(runs[0])} ({detail(runs[0])})"
        labelled[f"{label} {len(labelled)}" if label in labelled else label] = runs
    return labelled
