"""The tables as a paper shows them: with the chosen columns and digits, and each under a name of its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, groupby

from graphprompt_bench.benchmark.core.errors import BenchmarkError, listing
from graphprompt_bench.benchmark.core.math_labels import math_label_for
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.reporting.figures.files import file_stem
from graphprompt_bench.benchmark.reporting.grids import (
    STANDING_MARKS,
    Grid,
    detail_grids,
    main_grid,
    published_grids,
)
from graphprompt_bench.benchmark.reporting.latex import LatexTable
from graphprompt_bench.benchmark.reporting.latex_options import LatexOptions
from graphprompt_bench.benchmark.reporting.tables import Table

ONLY_ON_REQUEST = ("Trainable", "Seconds")  # they would shrink a paper's table by a fifth
MOST_NAMES_LISTED = 30


def table_names(tables: list[Table]) -> list[str]:
    """Its suite's name or `results`. Later ones are numbered, so that a new table renames no other."""
    names: list[str] = []
    for table in tables:
        base = file_stem(table.suite.name if table.suite else "") or "results"
        numbered = (base if number == 1 else f"{base}-{number}" for number in count(1))
        names.append(next(name for name in numbered if name not in names))
    return names


def paper_tables(tables: list[Table], options: LatexOptions) -> dict[str, LatexTable]:
    """By the name of its file."""
    found: dict[str, LatexTable] = {}
    for name, grid, table in _named_grids(tables, options):
        if name in found:  # two columns' names may differ only in punctuation
            name = f"{name}-{len(found)}"
        label = f"tab:{name}"
        if options.label:
            label = f"{options.label}-{name}" if found else options.label
        found[name] = LatexTable(grid, label, options.math_labels_of(table))
    return found


def check_names(tables: list[Table], options: LatexOptions) -> None:
    """Refuses a row or column that no table has."""
    labelled = dict.fromkeys(name for table in tables for name in [*table.rows, *table.metrics])
    for wanted in options.math_labels:
        if all(math_label_for(name, {wanted: ""}) is None for name in labelled):
            known = listing(labelled, MOST_NAMES_LISTED)
            raise BenchmarkError(f"No table has the row or column '{wanted}'. They have: {known}.")
    if not options.columns:
        return
    columns = []
    for table in tables:
        shown = _with_datasets(table, options.columns)
        columns += [
            *table.metrics,
            *_summaries(table, main_grid(table)),
            *_summaries(shown, main_grid(shown)),
        ]
    for wanted in options.columns:
        if not _chosen(columns, [wanted]):
            known = listing(dict.fromkeys(columns), MOST_NAMES_LISTED)
            raise BenchmarkError(f"No table has the column '{wanted}'. Columns: {known}.")


def _named_grids(tables: list[Table], options: LatexOptions) -> Iterator[tuple[str, Grid, Table]]:
    named = zip(table_names(tables), tables, strict=True)
    for suite, members in groupby(named, lambda pair: pair[1].suite):
        for name, table in members:
            shown = _with_datasets(table, options.columns)
            if options.digits is not None:
                shown = replace(shown, digits=options.digits)
            yield name, _with_summaries(shown, options.columns), table
            for grid in detail_grids(shown):
                yield f"{name}-{file_stem(grid.title.partition(':')[0])}", grid, table
        for grid in published_grids(suite) if suite else []:
            yield file_stem(suite.name if suite else "", "published"), grid, table


def _chosen(names: list[str], columns: list[str]) -> list[str]:
    """Those of the names that are among the columns, in that order. `cora` takes `Cora, 5 shots` too."""
    found = (
        name
        for column in columns
        for name in names
        if f"{canonical(name)}, ".startswith(f"{canonical(column)}, ")
    )
    return list(dict.fromkeys(found))


def _with_datasets(table: Table, columns: list[str]) -> Table:
    """A table of the chosen datasets alone, so that its averages and ranks are over those."""
    datasets = _chosen(list(table.metrics), columns)
    if not datasets:
        return table
    rows = {row: {dataset: cells[dataset] for dataset in datasets} for row, cells in table.rows.items()}
    kept = {run.name for dataset in datasets for run in table.runs_in(dataset)}
    left_out = {run.name for run in table.runs} - kept
    return replace(table, rows=rows, members=[run for run in table.members if run.name not in left_out])


def _summaries(table: Table, grid: Grid) -> list[str]:
    """The headings after the datasets'."""
    return [] if table.suite and table.suite.transposed else grid.header[1 + len(table.metrics) :]


def _with_summaries(table: Table, columns: list[str]) -> Grid:
    grid = main_grid(table)
    summaries = _summaries(table, grid)
    start = len(grid.header) - len(summaries)
    if _chosen([*table.metrics, *summaries], columns):
        shown = _chosen(summaries, columns)
    else:
        shown = [name for name in summaries if name not in ONLY_ON_REQUEST]
    best = _best_summaries(table)
    rows = []
    for row in grid.rows:
        texts = dict(zip(summaries, row[start:], strict=True))
        for name in shown:
            if texts[name] and row[0] in best.get(name, ()):
                texts[name] = STANDING_MARKS["best"] + texts[name]
        rows.append([*row[:start], *(texts[name] for name in shown)])
    return replace(grid, header=[*grid.header[:start], *shown], rows=rows)


def _best_summaries(table: Table) -> dict[str, list[str]]:
    """By heading, the best of the rows that can be compared on every dataset."""
    if len(table.ranks) < 2:
        return {}
    merits = {"Rank": {row: -rank for row, rank in table.ranks.items()}}
    metrics = [metric for metric in table.metrics.values() if metric]
    if len({metric.higher_is_better for metric in metrics}) == 1:
        merits["Average"] = {row: metrics[0].merit(table.average(row) or 0) for row in table.ranks}
    return {name: [row for row in own if own[row] == max(own.values())] for name, own in merits.items()}
