"""The cells that a request asks for, before anything is loaded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.overrides import parse_assignments
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.suites import Column, Row, Suite


@dataclass(frozen=True)
class Job:
    """One method on one backbone and dataset. With no dataset, it is the quick run."""

    method: str
    backbone: str
    dataset: str | Path | None
    weights: str | Path | None
    values: dict[str, Any] = field(default_factory=dict)  # a suite row's own, which win over `--set`

    def __str__(self) -> str:
        return f"{self.method} on {self.backbone}, {self.dataset or 'the quick run'}"


def grid_jobs(request: Request) -> list[Job]:
    for needed in ("method", "backbone"):
        if not getattr(request, needed):
            raise BenchmarkError(
                f"Name a {needed} with --{needed}, or a --suite. The `list` command shows them all."
            )
    sources: list[str | Path | None] = [*request.dataset] or [None]
    return [
        Job(method, backbone, source, request.weights)
        for backbone in request.backbone
        for source in sources
        for method in request.method
    ]


def suite_jobs(suite: Suite, request: Request) -> list[Job]:
    return [suite_job(suite, row, column, request) for column in suite.columns.values() for row in suite.rows]


def suite_job(suite: Suite, row: Row, column: Column, request: Request) -> Job:
    backbone = suite.backbone_of(row)
    # A suite's weights are for its own backbone. Any other gets its default.
    declared = suite.weights_of(column) if backbone == canonical(suite.backbone or backbone) else None
    return Job(
        canonical(row.method),
        backbone,
        column.dataset,
        request.weights or declared,
        parse_assignments(row.set),
    )
