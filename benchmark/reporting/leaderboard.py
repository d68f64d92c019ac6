"""The files and the printed tables that are derived from run records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tabulate import tabulate

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.storage import write_text
from graphprompt_bench.benchmark.reporting.records import Record, describe, flatten, read_records
from graphprompt_bench.benchmark.reporting.tables import METRIC_NAMES, Cell, Table, build_tables
from graphprompt_bench.benchmark.reporting.text import escape_markdown, to_csv

DEFAULT_OUT = Path("results/local")


def leaderboard(out: str | Path = DEFAULT_OUT) -> str:
    """Rewrites a folder's leaderboard files from its records, and returns the tables as text."""
    folder = Path(out)
    records = read_records(folder)
    if not records:
        raise BenchmarkError(f"No run records in {folder / 'records'}.")
    return as_text(write_leaderboard(folder, records))


def write_leaderboard(out: Path, records: list[Record]) -> list[Table]:
    tables = build_tables(records)
    write_text(out / "leaderboard.md", as_markdown(tables))
    for name, rows in (("leaderboard.csv", [*_cell_rows(tables)]), ("runs.csv", [*map(flatten, records)])):
        write_text(out / name, to_csv(list(rows[0]), (row.values() for row in rows)))
    return tables


def as_text(tables: list[Table]) -> str:
    return "\n\n".join(
        f"{table.title}\n{table.caption}\n\n{_draw(_grid(table), 'simple')}" for table in tables
    )


def as_markdown(tables: list[Table]) -> str:
    sections = ["# Leaderboard"]
    for table in tables:
        grid = [[escape_markdown(text) for text in row] for row in _grid(table)]
        sections += [
            f"## {escape_markdown(table.title)}",
            escape_markdown(table.caption),
            _draw(grid, "pipe"),
        ]
    return "\n\n".join(sections) + "\n"


def _draw(grid: list[list[str]], style: str) -> str:
    alignment = ["left", *["right"] * (len(grid[0]) - 1)]
    return tabulate(grid[1:], grid[0], style, disable_numparse=True, colalign=alignment)


def _grid(table: Table) -> list[list[str]]:
    """The header, then the rows, best first."""
    header = ["Method", *(f"{name} ({METRIC_NAMES[metric]})" for name, metric in table.metrics.items())]
    sign = 1 if set(table.metrics.values()) == {"rmse"} else -1
    comparable = table.has_average or len(set(table.metrics.values())) == 1
    averages = {row: table.average(row) if comparable else None for row in table.rows}
    grid = [[*header, *["Average"] * table.has_average, "Trainable"]]
    for row in sorted(table.rows, key=lambda row: (averages[row] is None, sign * (averages[row] or 0))):
        cells = table.rows[row].values()
        average = "" if averages[row] is None else f"{averages[row]:.2f}"
        sizes = sorted(
            {run["trainable_params"] for cell in cells for run in cell.runs if run["status"] == "ok"}
        )
        trainable = " to ".join(f"{size:,}" for size in sorted({*sizes[:1], *sizes[-1:]}))
        grid.append([row, *map(_cell_text, cells), *[average] * table.has_average, trainable])
    return grid


def _cell_text(cell: Cell) -> str:
    if cell.status != "ok":
        return cell.status
    form = "#.4g" if cell.runs[0]["metric"] == "rmse" else ".2f"
    spread = "" if cell.std() is None else f" ± {cell.std():{form}}"
    return f"{cell.mean():{form}}{spread} ({len(cell.runs)})"


def _cell_rows(tables: list[Table]) -> Iterator[dict[str, Any]]:
    for table in tables:
        sample = table.sample
        for row, cells in table.rows.items():
            for column, cell in cells.items():
                yield {
                    "method": row,
                    "backbone": sample["backbone"],
                    "weights": sample["weights"]["name"],
                    "dataset": column,
                    "protocol": sample["protocol"],
                    "shots": sample["shots"],
                    "metric": table.metrics[column],
                    "mean": cell.mean(),
                    "std": cell.std(),
                    "seeds": len(cell.runs),
                    "val_mean": cell.mean("val"),
                    "trainable_params": cell.mean("trainable_params"),
                    "seconds": cell.mean("seconds"),
                    "status": cell.status,
                    "settings": describe(sample["settings"]),
                }
