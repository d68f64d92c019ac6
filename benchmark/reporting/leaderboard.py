"""The files that are derived from run records."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.outputs import check_replaceable
from graphprompt_bench.benchmark.core.storage import write_text
from graphprompt_bench.benchmark.records.store import RecordStore
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.csv_rows import cell_rows, run_row, target_rows
from graphprompt_bench.benchmark.reporting.formats import as_csv, as_markdown
from graphprompt_bench.benchmark.reporting.grids import Grid, grids_of
from graphprompt_bench.benchmark.reporting.latex import LATEX_OPENING, LatexTable, latex_file
from graphprompt_bench.benchmark.reporting.latex_options import LatexOptions
from graphprompt_bench.benchmark.reporting.paper_tables import paper_tables
from graphprompt_bench.benchmark.suites.schema import Suite, saved_suites

HEADING = "# Leaderboard\n\n"
# How each file begins, which tells it from a user's own file of that name.
OPENINGS = {
    "leaderboard.md": f"{HEADING}## ",
    "leaderboard.tex": LATEX_OPENING,
    "leaderboard.csv": "method,backbone,weights,dataset,protocol,shots,metric,mean,std,seeds,",
    "runs.csv": "method,backbone,weights,dataset,protocol,seed,metric,val,test,n_train,",
    "targets.csv": "method,dataset,seed,target,run,",
}


def check_folder(out: Path, overwrite: bool) -> None:
    """Refuses, before any work is done, a folder where the leaderboard would replace a user's file."""
    if out.exists() and not out.is_dir():
        raise BenchmarkError(f"--out must be a folder, and {out} is a file.")
    for name, opening in OPENINGS.items():
        check_replaceable(out / name, overwrite, opening)
    LatexOptions.read(out)


def gather(out: Path, folders: Iterable[str | Path], suite: str | Path | None, overwrite: bool) -> Board:
    """Copies other folders' runs and layouts, and the suite's layout, into `out`, and reads it."""
    others = [RecordStore(Path(folder).expanduser()) for folder in folders]
    layout = Suite.load(suite) if suite else None
    for other in others:
        if not other.exists:
            raise BenchmarkError(f"No run records in {other.folder}.")
    if layout and layout.kind != "scores":
        raise BenchmarkError(f"{layout.name} is counted, not trained. Run it with --suite {suite}.")
    store = RecordStore(out)
    for other in others:
        store.merge(other)
    for kept in filter(None, [*saved_suites(*(other.folder for other in others)), layout]):
        kept.save(out, whole=kept.original(), overwrite=overwrite)
    board = Board.read(out)
    if not board.tables:
        raise BenchmarkError(f"No run records in {out}.")
    return board


def refresh(out: Path) -> Board:
    """Under a lock, so that of two processes the later one to read is the later one to write."""
    with FileLock(out / "unfinished" / "leaderboard.lock"):
        board = Board.read(out)
        if board.tables:
            write_leaderboard(out, board)
    return board


def write_leaderboard(out: Path, board: Board) -> list[Grid]:
    grids = grids_of(board.tables)
    write_text(out / "leaderboard.md", HEADING + as_markdown(grids))
    _write_latex(out, paper_tables(board.tables, LatexOptions.read(out)))
    _write_rows(out / "leaderboard.csv", [row for table in board.tables for row in cell_rows(table)])
    _write_rows(out / "runs.csv", [run_row(record) for record in board.records])
    targets = [row for record in board.records for row in target_rows(record)]
    if targets or (out / "targets.csv").exists():
        _write_rows(out / "targets.csv", targets)
    return grids


def _write_latex(out: Path, tables: dict[str, LatexTable]) -> None:
    """All in one file, and each in a file of its own to `\\input`."""
    write_text(out / "leaderboard.tex", latex_file(list(tables.values())))
    ours = {path for path in out.glob("tables/*.tex") if _own_comment(path).encode() in path.read_bytes()}
    wanted = {out / "tables" / f"{name}.tex": table for name, table in tables.items()}
    for path, table in wanted.items():
        if path in ours or not path.exists():
            write_text(path, latex_file([table], _own_comment(path) + "\n"))
        else:
            log.warning(f"{path} is your own file, so its table is only in leaderboard.tex.")
    for path in ours - wanted.keys():  # a paper must not go on showing withdrawn runs
        path.unlink(missing_ok=True)


def _own_comment(path: Path) -> str:
    """It names the file, so a user's copy under another name is theirs."""
    return f"% graphprompt-bench rewrites {path.name!a} while it holds this line."


def _write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """Rows of different tasks have different metrics, so the columns are those of any row."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    write_text(path, as_csv(header, ([row.get(key) for key in header] for row in rows)) if rows else "")
