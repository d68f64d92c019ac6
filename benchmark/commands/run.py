"""The main command: train what a request asks for, or only count or preview it."""

from dataclasses import dataclass, field
from pathlib import Path

from graphprompt_bench.benchmark.commands.count import count, write_counts
from graphprompt_bench.benchmark.commands.dry_run import preview
from graphprompt_bench.benchmark.commands.recommend import Recommendation, recommend
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.curve_files import write_curves
from graphprompt_bench.benchmark.reporting.grids import Grid, grids_of
from graphprompt_bench.benchmark.sweeps.sweep import sweep


@dataclass(frozen=True)
class Answer:
    grids: list[Grid]
    records: list[RunRecord] | None = None  # None if nothing was to be trained
    curves: list[Path] = field(default_factory=list)
    recommendations: list[Recommendation] = field(default_factory=list)


def answer(request: Request) -> Answer:
    if request.layout and request.layout.kind != "scores":
        return Answer(count(request) if request.dry_run else write_counts(request))
    if request.dry_run:
        return Answer(preview(request))
    done = sweep(request)
    suite = done.planner.suite
    tables = done.board.showing(done.records, suite)
    curves = write_curves(request.folder, done.board.tables, tables, request.overwrite)
    # A shard has only some of the rows and seeds.
    recommendations = recommend(done, tables) if suite and suite.recommend and not request.shard else []
    return Answer(grids_of(tables), done.records, curves, recommendations)
