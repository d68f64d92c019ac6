"""Runs every cell of a request that has no finished record yet."""

import traceback
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import torch

from graphprompt_bench.benchmark.core.console import progress_bar, say
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.benchmark.execution import can_stack, execute
from graphprompt_bench.benchmark.jobs import grid_jobs, suite_jobs
from graphprompt_bench.benchmark.planning import Planner
from graphprompt_bench.benchmark.plugins import load_plugins
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.leaderboard import write_leaderboard
from graphprompt_bench.benchmark.reporting.records import (
    Record,
    finished_record,
    method_label,
    prompt_path,
    write_record,
)
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.saved_runs import save_model
from graphprompt_bench.benchmark.spec import Entry
from graphprompt_bench.benchmark.suites import Suite
from graphprompt_bench.benchmark.suites.selection import select
from graphprompt_bench.benchmark.training.machine import choose_device, describe_machine


def sweep(request: Request) -> tuple[list[Record], Board]:
    """The requested runs' records, and all that the folder holds.

    However it ends, the leaderboard covers every finished run.
    """
    load_plugins(request.plugin)
    device, out = choose_device(request.device), request.out
    if out.exists() and not out.is_dir():
        raise BenchmarkError(f"--out must be a folder, and {out} is a file.")
    entries = (
        _suite_entries(request, request.suite, device) if request.suite else _grid_entries(request, device)
    )
    (out / "records").mkdir(parents=True, exist_ok=True)
    records = []
    try:
        for index, entry in enumerate(entries):
            records += _run_cell(entry, request.seeds, device, out)
            if all(later.bench is not entry.bench for later in entries[index + 1 :]):
                entry.bench.encoded.clear()
    finally:
        if (board := Board.read(out)).tables:
            write_leaderboard(out, board)
    return list({record["id"]: record for record in records}.values()), board


def _grid_entries(request: Request, device: torch.device) -> list[Entry]:
    return Planner(request, grid_jobs(request), device).grid_entries()


def _suite_entries(request: Request, suite: Suite, device: torch.device) -> list[Entry]:
    chosen = select(suite, request)
    planner = Planner(request, suite_jobs(chosen, request), device)
    outcomes = [planner.try_entry(job) for job in planner.jobs]
    for reason, cells in Counter(
        str(outcome) for outcome in outcomes if not isinstance(outcome, Entry)
    ).items():
        say(f"Not running {cells} of the cells: {reason}")
    chosen.save(request.out, whole=suite)
    return [outcome for outcome in outcomes if isinstance(outcome, Entry)]


def _run_cell(entry: Entry, seeds: list[int], device: torch.device, out: Path) -> list[Record]:
    records, pending = [entry.describe(seed) for seed in seeds], []
    for record in records:
        if stored := finished_record(out, record):
            say(f"{_title(record)}: already done")
            record |= stored
        elif reason := entry.why_unsupported:
            _store(record, {"status": "unsupported", "error": reason}, device, out)
        else:
            pending.append(record)
    for group in [pending] if pending and can_stack(entry) else [[record] for record in pending]:
        _attempt(entry, group, device, out)
    return records


def _attempt(entry: Entry, group: list[Record], device: torch.device, out: Path) -> None:
    """Trains the records' seeds together, and completes each record."""
    try:
        with progress_bar() as bar:
            task = bar.add_task(_title(*group), total=1)
            seeds = [record["seed"] for record in group]
            results = execute(entry, seeds, device, lambda done: bar.update(task, completed=done))
    except Exception as error:  # one run's fault, even a plug-in's, must not end the others
        cause = _cause(error)
    else:
        for record, (model, measured) in zip(group, results, strict=True):
            save_model(prompt_path(out, record), model, record)
            _store(record, {"status": "ok", **measured}, device, out)
        return
    if len(group) == 1:
        _store(group[0], {"status": "failed", "error": cause}, device, out)
        return
    say(f"{_title(*group)}: {cause} Trying each seed alone.")
    for record in group:
        _attempt(entry, [record], device, out)


def _store(record: Record, outcome: Record, device: torch.device, out: Path) -> None:
    record |= {**outcome, "machine": describe_machine(device), "finished": datetime.now(UTC).isoformat()}
    write_record(out, record)
    if record["status"] == "ok":
        say(f"{_title(record)}: test {record['metric']} {record['test']:.4g} ({record['seconds']:.0f} s)")
    else:
        say(f"{_title(record)}: {record['status']}. {record['error']}")


def _title(*group: Record) -> str:
    first, seeds = group[0], " ".join(str(record["seed"]) for record in group)
    return f"{method_label(first)} on {first['backbone']}, {first['dataset']['name']}, seed {seeds}"


def _cause(error: Exception) -> str:
    if isinstance(error, BenchmarkError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frame for frame in frames if "torch" not in Path(frame.filename).parts][-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {first_line(error)}"
