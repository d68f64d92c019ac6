"""The `report` command."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.storage import write_text
from graphprompt_bench.benchmark.planning.request import DEFAULT_OUT
from graphprompt_bench.benchmark.reporting.figures.export import export_figures
from graphprompt_bench.benchmark.reporting.html.page import OPENING, render
from graphprompt_bench.benchmark.reporting.leaderboard import gather


def report(
    out: str | Path = DEFAULT_OUT,
    folders: Iterable[str | Path] = (),
    suite: str | Path | None = None,
    *,
    figures: bool | str | Sequence[str] = False,
    overwrite: bool = False,
) -> Path:
    """Writes `report.html` from a folder's records, and returns its path.

    Args:
        figures: Also write the plots into `figures/`, as PDF and PNG: all of them, or those whose names
            hold these words.
    """
    out = Path(out).expanduser()
    path = out / "report.html"
    check_replaceable(path, overwrite, OPENING)
    board = gather(out, folders, suite, overwrite)
    if figures:
        export_figures(out, board.tables, _words(figures), overwrite)
        log.info(f"The figures are in {out / 'figures'}, as PDF and PNG.")
    write_text(path, render(board))
    return path


def _words(figures: bool | str | Sequence[str]) -> Sequence[str]:
    if isinstance(figures, bool):
        return []
    return [figures] if isinstance(figures, str) else figures
