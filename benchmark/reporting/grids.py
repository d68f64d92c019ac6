"""Tables as text in cells, ready for any format."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from graphprompt_bench.benchmark.core.baselines import BASELINES
from graphprompt_bench.benchmark.records.spec import MetricSpec
from graphprompt_bench.benchmark.reporting import captions
from graphprompt_bench.benchmark.reporting.cells import Cell
from graphprompt_bench.benchmark.reporting.tables import Table
from graphprompt_bench.benchmark.suites.schema import Suite

RULE_MARKS = {"validation": "", "last": ", last epoch", "best_on_test": ", best on test"}
STANDING_MARKS = {"best": "★ ", "tied": "≈ "}
MOST_TARGETS_SHOWN = 12  # targets.csv has any number


@dataclass(frozen=True)
class Grid:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    commands: list[str] = field(default_factory=list)  # of the cells that are not run
    notes: list[str] = field(default_factory=list)  # shown below it
    is_text: bool = False  # and not scores
    is_detail: bool = False  # of the grid before it
    lacks_baselines: bool = False  # it has scores, and none is a baseline's


def grids_of(tables: list[Table]) -> list[Grid]:
    """The measured tables, with each suite's published numbers in a table of their own after its last."""
    grids = []
    for table, following in zip(tables, [*tables[1:], None], strict=False):
        grids.append(main_grid(table))
        grids += detail_grids(table)
        if table.suite and (following is None or following.suite is not table.suite):
            grids += published_grids(table.suite)
    return grids


def main_grid(table: Table) -> Grid:
    grid = measured_grid(table)
    return _transposed(grid, len(table.metrics)) if table.suite and table.suite.transposed else grid


def published_grids(suite: Suite) -> list[Grid]:
    rows = suite.published_rows()
    if not rows:
        return []
    header = [name for name in rows[0] if name != "Source"]
    sources = "; ".join(dict.fromkeys(row["Source"] for row in rows))
    caption = f"Published, not measured here. Source: {sources}."
    return [
        Grid(
            f"{suite.title}, as published", caption, header, [[row[name] for name in header] for row in rows]
        )
    ]


def measured_grid(table: Table) -> Grid:
    mixed = captions.has_mixed_metrics(table)
    columns = [
        f"{name}, {captions.metric_label(metric)}" if mixed and metric else name
        for name, metric in table.metrics.items()
    ]
    others = _other_scores(table) if len(table.metrics) == 1 else {}  # several columns leave no room
    summaries = {
        row: {label: texts[row] for (_, label), texts in others.items()} | _summary(table, row)
        for row in table.rows
    }
    shown = [name for name in next(iter(summaries.values())) if any(row[name] for row in summaries.values())]
    rows = []
    for row, cells in table.rows.items():
        marks = (STANDING_MARKS.get(table.standings.get((row, column), ""), "") for column in cells)
        scores = [
            mark + cell_text(cell, table.digits) for mark, cell in zip(marks, cells.values(), strict=True)
        ]
        rows.append([row, *scores, *(summaries[row][name] for name in shown)])
    rows += [[*row, *[""] * len(shown)] for row in _constant_rows(table)]
    every_cell = (cell for row in table.rows.values() for cell in row.values())
    commands = [cell.command for cell in every_cell if cell.status == "not run" and cell.command]
    header = ["Method", *columns, *shown]
    methods = {run.spec.method.name for run in table.runs}
    return Grid(
        captions.title(table),
        captions.caption(table),
        header,
        rows,
        commands,
        captions.notes(table),
        lacks_baselines=bool(methods) and methods.isdisjoint(BASELINES),
    )


def detail_grids(table: Table) -> list[Grid]:
    """The scores by other metrics, where the main grid has no room for them, and those of each target."""
    grids = []
    caption = "Test scores at the main score's epoch, as the mean over seeds."
    if len(table.metrics) > 1 and (others := _other_scores(table)):
        rows = [[row, *(own[row] for own in others.values())] for row in table.rows]
        header = ["Method", *(f"{column}, {label}" for column, label in others)]
        other = Grid("Other metrics", caption, header, rows, is_detail=True)
        grids.append(_transposed(other, len(others)) if table.suite and table.suite.transposed else other)
    for column in table.metrics:
        if grid := _by_target(table, column, caption):
            grids.append(grid)
    return grids


def cell_text(cell: Cell, digits: int | None = None) -> str:
    if cell.status != "ok":
        return cell.status
    metric = cell.runs[0].spec.metric
    spread = "" if cell.std is None else f" ± {number_text(cell.std, metric, digits)}"
    return f"{number_text(cell.mean, metric, digits)}{spread} ({len(cell.scores)}{epoch_mark(cell)})"


def epoch_mark(cell: Cell) -> str:
    return ", still rising" if cell.is_still_rising else RULE_MARKS[cell.rule]


def number_text(value: float | None, metric: MetricSpec | None, digits: int | None = None) -> str:
    if value is None or metric is None:
        return ""
    if digits is not None:
        return f"{value:.{digits}f}"
    return f"{value:.2f}" if metric.is_percentage else f"{value:#.4g}".removesuffix(".")


def _transposed(grid: Grid, columns: int) -> Grid:
    """Without the summaries, which would average over unlike columns."""
    header, *rows = map(list, zip(grid.header, *grid.rows, strict=True))
    caption = grid.caption.replace("a column's best", "a row's best")
    return replace(grid, caption=caption, header=["", *header[1:]], rows=rows[:columns])


def _constant_rows(table: Table) -> Iterator[list[str]]:
    """What a model that ignores its input scores."""
    for label, is_regression in (("Majority class", False), ("Training mean", True)):
        scores = {
            column: score
            for column, score in table.constant_scores.items()
            if (table.runs_in(column)[0].spec.data.task.kind == "regression") == is_regression
        }
        if scores:
            yield [
                label,
                *(
                    number_text(scores.get(column), metric, table.digits)
                    for column, metric in table.metrics.items()
                ),
            ]


def _other_scores(table: Table) -> dict[tuple[str, str], dict[str, str]]:
    """By column and metric, each row's mean. They go only beside scores from the same epoch."""
    others: dict[tuple[str, str], dict[str, str]] = {}
    for column, main in table.metrics.items():
        for row, cells in table.rows.items():
            for score in cells[column].mean_scores.values():
                if score.metric != main and score.value is not None and _is_at_chosen_epoch(cells[column]):
                    texts = others.setdefault((column, score.metric.title), dict.fromkeys(table.rows, ""))
                    texts[row] = number_text(score.value, score.metric, table.digits)
    return others


def _is_at_chosen_epoch(cell: Cell) -> bool:
    return cell.rule == "validation" or all(run.shown_score == run.result.test for run in cell.runs)


def _by_target(table: Table, column: str, caption: str) -> Grid | None:
    cells = {row: own[column] for row, own in table.rows.items() if own[column].mean_scores}
    if not cells or not all(map(_is_at_chosen_epoch, cells.values())):
        return None
    task = next(iter(cells.values())).runs[0].spec.data.task
    if task.kind == "multiclass" or not 1 < len(task.names) <= MOST_TARGETS_SHOWN:
        return None
    # A single target has a unit, so it is shown in that.
    name = "rmse" if task.metric.name == "relative_rmse" else task.metric.name
    scores = {row: cell.mean_scores[name] for row, cell in cells.items()}
    rows = [
        [row, *(number_text(value, own.metric, table.digits) for value in own.by_target)]
        for row, own in scores.items()
    ]
    title = f"{column} by target: {captions.metric_label(next(iter(scores.values())).metric)}"
    return Grid(title, caption, ["Method", *task.names], rows, is_detail=True)


def _summary(table: Table, row: str) -> dict[str, str]:
    runs = [run for cell in table.rows[row].values() for run in cell.runs if run.result.status == "ok"]
    sizes = [size for run in runs if (size := run.result.trainable_params) is not None]
    average = table.average(row) if table.has_average else None
    is_ranked = len(table.metrics) > 1 and len(table.ranks) > 1 and row in table.ranks
    mark = " (best on test)" if any(run.spec.protocol.epoch_rule == "best_on_test" for run in runs) else ""
    digits = 2 if table.digits is None else table.digits
    return {
        "Average": "" if average is None else f"{average:.{digits}f}{mark}",
        "Rank": f"{table.ranks[row]:.1f}{mark}" if is_ranked else "",
        "Trainable": " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)})) if sizes else "",
        "Seconds": f"{fmean(run.result.seconds or 0 for run in runs):,.1f}" if runs else "",
    }
