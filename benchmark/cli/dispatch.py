"""From the command line's words to a command, and from its result to text and an exit status.

Each command imports what it needs only when it runs.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from graphprompt_bench.benchmark.cli.parser import COMMANDS, build_parser
from graphprompt_bench.benchmark.cli.process import prepare_to_compute, prepare_to_report
from graphprompt_bench.benchmark.core.errors import BenchmarkError, unknown_name

SOME_RUN_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_COMPUTING = ("run", "predict", "evaluate", "pretrain", "analyze")
_REPORTING = ("list", "leaderboard", "report", "compare")


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, this process is the command line's own, and is set up for speed."""
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    command = "run" if words[0].startswith("-") else words.pop(0)
    debug = False
    try:
        if command not in COMMANDS:
            raise unknown_name("command", command, COMMANDS)
        given = vars(build_parser(command, _program()).parse_args(words))
        debug = given.get("debug", False) if command == "run" else given.pop("debug", False)
        if arguments is None and command in _COMPUTING:
            prepare_to_compute()
        elif arguments is None and command in _REPORTING:
            prepare_to_report()
        from graphprompt_bench.benchmark.core.console import showing_messages

        with showing_messages():
            return _HANDLERS[command](**given) or 0
    except (BenchmarkError, OSError) as error:
        if debug:
            raise
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept, and the same command goes on from them.", file=sys.stderr)
        return INTERRUPTED


def _program() -> str:
    return f"python {sys.argv[0]}" if Path(sys.argv[0]).name == "run_benchmark.py" else "graphprompt-bench"


def _show(text: str, *, end: str = "\n") -> None:
    try:
        print(text, end=end, flush=True)
    except BrokenPipeError:  # a reader such as `head` has seen enough, and Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(**given: Any) -> int:
    from graphprompt_bench.benchmark.commands.run import answer
    from graphprompt_bench.benchmark.planning.merging import merged_request
    from graphprompt_bench.benchmark.planning.quick import full_dataset_arguments
    from graphprompt_bench.benchmark.reporting.formats import as_text
    from graphprompt_bench.benchmark.reporting.terminal import wrapped

    request = merged_request(given)
    result = answer(request)
    _show(as_text(result.grids))
    if result.records is None:
        return 0
    _show(
        wrapped(f"\nWritten to {request.folder / 'leaderboard.md'}, with .csv and .tex forms and runs.csv.")
    )
    for path in result.curves:
        _show(wrapped(f"Drawn in {path}, and as .png."))
    for recommendation in result.recommendations:
        _show(wrapped(f"\n{recommendation.text}"))
        if recommendation.arguments:
            _show("To predict with it, here on the same data:")
            _show(f"  {_program()} {recommendation.arguments}")
    if not request.datasets and not request.suite:
        _show(f"This was a quick run. For a full dataset:\n  {_program()} {full_dataset_arguments(request)}")
    if not result.records and not request.shard:
        raise BenchmarkError("No cell of the suite could be run.")
    return SOME_RUN_FAILED if any(record.result.status == "failed" for record in result.records) else 0


def _list(name: str | None, plugin: Sequence[str] = ()) -> None:
    from graphprompt_bench.benchmark.commands.list import catalogue
    from graphprompt_bench.benchmark.core.plugins import load_plugins

    load_plugins(plugin)
    _show(catalogue(name))


def _leaderboard(math_labels: Sequence[tuple[str, str]] = (), **given: Any) -> None:
    from graphprompt_bench.benchmark.commands.leaderboard import leaderboard

    _show(leaderboard(math_labels=dict(math_labels), **given))


def _report(figures: list[str] | None = None, **given: Any) -> None:
    from graphprompt_bench.benchmark.commands.report import report

    # `--figures` without words asks for all of them.
    path = report(figures=figures or figures is not None, **given)
    _show(f"Written to {path}")


def _compare(**given: Any) -> None:
    from graphprompt_bench.benchmark.commands.compare import compare

    _show(str(compare(**given)))


def _analyze(**given: Any) -> None:
    from graphprompt_bench.benchmark.commands.analyze.command import analyze

    found = analyze(**given)
    _show(f"Estimated rank: {found.rank} of {len(found.eigenvalues)}.")
    _show(f"Written to {', '.join(map(str, found.paths))}, with a PDF of each figure.")


def _apply_run(
    name: str, run: list[str], inputs: str, out: str | None = None, overwrite: bool = False, **given: Any
) -> None:
    from graphprompt_bench.benchmark.commands.predict import command
    from graphprompt_bench.benchmark.core.outputs import check_replaceable, write_output
    from graphprompt_bench.benchmark.reporting.formats import csv_pieces

    target = Path(out).expanduser() if out else None
    if target:
        read = [Path(path).expanduser() for path in (inputs, *run)]
        if target.exists() and any(path.exists() and target.samefile(path) for path in read):
            raise BenchmarkError(f"--out would overwrite {out}, which is being read. Choose another file.")
        check_replaceable(target, overwrite)
    table = getattr(command, name)(run, inputs, **given)
    if target:
        write_output(target, csv_pieces(table))
    else:
        for piece in csv_pieces(table):
            _show(piece, end="")


def _pretrain(**given: Any) -> None:
    from graphprompt_bench.benchmark.commands.pretrain import pretrain

    _show(f"Use the result with: --backbone {given['backbone']} --weights {pretrain(**given)}")


def _speed(**given: Any) -> None:
    from graphprompt_bench.benchmark.commands.speed.report import as_text, measure_speed

    _show(as_text(measure_speed(**given)))


_HANDLERS: dict[str, Callable[..., int | None]] = {
    "run": _run,
    "list": _list,
    "leaderboard": _leaderboard,
    "report": _report,
    "compare": _compare,
    "analyze": _analyze,
    "predict": partial(_apply_run, "predict"),
    "evaluate": partial(_apply_run, "evaluate"),
    "pretrain": _pretrain,
    "speed": _speed,
}
