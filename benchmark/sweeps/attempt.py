"""Trying some runs in this process. One run's fault, even a plug-in's, must not end the others."""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.device import describe_machine
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError, first_line
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.benchmark.records.record import RunResult, method_label
from graphprompt_bench.benchmark.training.observer import Observer
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.run import execute

Group = Sequence[PlannedRun]  # one run, or a cell's seeds that train in one pass
_PACKAGE = Path(__file__).parents[2]


class Outcome(NamedTuple):
    result: RunResult
    machine: dict[str, str]
    model: bytes | None = None


def attempt(
    runs: Group, device: torch.device, folder: Path, observer: Observer, debug: bool = False
) -> list[Outcome]:
    """All that it writes to `folder` is the state to resume from. With `debug`, a failure is raised."""
    machine = describe_machine(device)
    try:
        finished = execute(runs, device, observer, unfinished_path(folder, runs))
        return [Outcome(result, machine, model) for result, model in finished]
    except MismatchError as error:  # one that shows only once the method is set up
        return [Outcome(RunResult(status="unsupported", error=str(error)), machine) for _ in runs]
    except (Exception, SystemExit) as error:
        if debug:
            raise
        failure = RunResult(
            status="failed", error=_cause(error), traceback=traceback.format_exc(), tuned=runs[0].tuned
        )
    if len(runs) == 1:
        return [Outcome(failure, machine)]
    log.warning(f"{title(runs)}: {failure.error} Trying each seed alone.")
    return [attempt([run], device, folder, observer)[0] for run in runs]


def unfinished_path(folder: Path, runs: Group) -> Path:
    key = value_digest([(run.spec.id, run.tuned) for run in runs])
    return folder / "unfinished" / f"{key[:16]}.safetensors"


def title(runs: Group) -> str:
    spec, first = runs[0].spec, runs[0]
    method = method_label(spec, first.invocation)
    subject = (
        f"{method} on {spec.backbone_name}, {spec.data.name}"
        if spec.backbone
        else f"{method}, {spec.data.name}"
    )
    if spec.is_trial:
        return f"{subject}, trial {describe(first.tuned) or 'of the defaults'}"
    return f"{subject}, seed {' '.join(str(run.spec.seed) for run in runs)}"


def _cause(error: BaseException) -> str:
    """One line, which points into the user's own code if the error passed through any."""
    if isinstance(error, BenchmarkError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "torch" not in Path(frame.filename).parts
    ]
    users = [frame for frame in frames if _is_users(Path(frame.filename))]
    frame = (users or frames)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {first_line(error)}"


def _is_users(path: Path) -> bool:
    in_library = any(part.endswith("-packages") or part.startswith("python3") for part in path.parts)
    return not (in_library or path.is_relative_to(_PACKAGE))
