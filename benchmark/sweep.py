"""Runs every cell of a request that has no finished record yet."""

import traceback
from datetime import UTC, datetime
from pathlib import Path

import torch

from graphprompt_bench.benchmark.core.console import progress_bar, say
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.benchmark.execution import execute
from graphprompt_bench.benchmark.planning import Planner, why_unsupported
from graphprompt_bench.benchmark.plugins import load_plugins
from graphprompt_bench.benchmark.reporting.leaderboard import write_leaderboard
from graphprompt_bench.benchmark.reporting.records import (
    Record,
    method_label,
    prompt_path,
    read_record,
    read_records,
    record_path,
    write_record,
)
from graphprompt_bench.benchmark.request import Request
from graphprompt_bench.benchmark.saved_runs import save_model
from graphprompt_bench.benchmark.spec import Entry
from graphprompt_bench.benchmark.training.machine import choose_device, describe_machine


def sweep(request: Request) -> list[Record]:
    """The records of the requested runs. However it ends, the leaderboard covers every finished one."""
    load_plugins(request.plugin)
    device, out = choose_device(request.device), request.out
    if out.exists() and not out.is_dir():
        raise BenchmarkError(f"--out must be a folder, and {out} is a file.")
    entries = Planner(request, device).entries()
    (out / "records").mkdir(parents=True, exist_ok=True)
    records = []
    try:
        for entry in entries:
            records += [_run_unless_done(entry, seed, device, out) for seed in request.seeds]
            if entry.method_name == request.method[-1]:
                entry.bench.encoded.clear()
    finally:
        if stored := read_records(out):
            write_leaderboard(out, stored)
    return records


def _run_unless_done(entry: Entry, seed: int, device: torch.device, out: Path) -> Record:
    record = entry.describe(seed)
    title = f"{method_label(record)} on {record['backbone']}, {record['dataset']['name']}, seed {seed}"
    stored = read_record(record_path(out, record))
    if stored and stored["status"] == "ok":
        say(f"{title}: already done")
        return stored
    if reason := why_unsupported(entry):
        record |= {"status": "unsupported", "error": reason}
    else:
        record |= _attempt(entry, record, title, device, out)
    record |= {"machine": describe_machine(device), "finished": datetime.now(UTC).isoformat()}
    write_record(out, record)
    if record["status"] == "ok":
        say(f"{title}: test {record['metric']} {record['test']:.4g} ({record['seconds']:.0f} s)")
    else:
        say(f"{title}: {record['status']}. {record['error']}")
    return record


def _attempt(entry: Entry, record: Record, title: str, device: torch.device, out: Path) -> Record:
    try:
        with progress_bar() as bar:
            task = bar.add_task(title, total=1)
            model, measured = execute(
                entry, record["seed"], device, lambda done: bar.update(task, completed=done)
            )
    except Exception as error:  # one run's fault, even a plug-in's, must not end the others
        return {"status": "failed", "error": _cause(error)}
    save_model(prompt_path(out, record), model, record)
    return {"status": "ok", **measured}


def _cause(error: Exception) -> str:
    if isinstance(error, BenchmarkError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frame for frame in frames if "torch" not in Path(frame.filename).parts][-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {first_line(error)}"
