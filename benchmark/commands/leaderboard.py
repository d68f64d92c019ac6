"""The `leaderboard` command."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.planning.request import DEFAULT_OUT
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.curve_files import write_curves
from graphprompt_bench.benchmark.reporting.formats import as_text
from graphprompt_bench.benchmark.reporting.latex_options import FILE_NAME, LatexOptions
from graphprompt_bench.benchmark.reporting.leaderboard import check_folder, gather, write_leaderboard
from graphprompt_bench.benchmark.reporting.paper_tables import check_names, paper_tables


def leaderboard(
    out: str | Path = DEFAULT_OUT,
    folders: Iterable[str | Path] = (),
    suite: str | Path | None = None,
    *,
    digits: int | None = None,
    columns: str | Sequence[str] = (),
    label: str | None = None,
    math_labels: Mapping[str, str] | None = None,
    pack: bool = False,
    overwrite: bool = False,
) -> str:
    """Rewrites a folder's leaderboard files from its records, and returns the tables as text.

    `digits`, `columns`, `label` and `math_labels` shape the LaTeX, and `out` remembers them.

    Args:
        folders: Other output folders, whose runs are first copied into `out`.
        digits: How many follow a score's decimal point.
        columns: The datasets and summaries to show, in order.
        label: The first table's LaTeX label.
        math_labels: By row or column, the label to show in its place, with maths between `$` signs.
        pack: Move the records into one compressed file, to commit or to send.
    """
    out = Path(out).expanduser()
    check_folder(out, overwrite)
    columns = [columns] if isinstance(columns, str) else list(columns)
    given = LatexOptions.parse(
        {"digits": digits, "columns": columns, "label": label, "math_labels": dict(math_labels or {})}
    )
    has_options = given != LatexOptions()
    board = gather(out, folders, suite, overwrite)
    if has_options:
        check_names(board.tables, given)
        LatexOptions.read(out).updated(given).save(out, overwrite)
    grids = write_leaderboard(out, board)
    write_curves(out, board.tables, board.tables, overwrite)
    if has_options:
        log.info(f"The LaTeX is in {out / 'tables'}. {out / FILE_NAME} keeps these options for later runs.")
        grids = [table.grid for table in paper_tables(board.tables, LatexOptions.read(out)).values()]
    if pack:
        RecordStore(out).pack()
    return as_text(grids)
