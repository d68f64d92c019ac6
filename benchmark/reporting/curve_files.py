"""The curves that are drawn beside a leaderboard."""

from pathlib import Path

from graphprompt_bench.benchmark.core.axes import axis_name
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.reporting.figures.files import file_stem, save
from graphprompt_bench.benchmark.reporting.latex_options import LatexOptions
from graphprompt_bench.benchmark.reporting.paper_tables import table_names
from graphprompt_bench.benchmark.reporting.tables import Table


def write_curves(out: Path, tables: list[Table], shown: list[Table], overwrite: bool) -> list[Path]:
    """One for each axis of the `shown` among a folder's tables. It returns their PDF files."""
    written = []
    for name, table in zip(table_names(tables), tables, strict=True):
        if not (table.axes and any(table is own for own in shown)):
            continue
        from graphprompt_bench.benchmark.reporting.figures.axis_curves import (
            curves_of,
            draw,
        )  # slow to import

        math_labels = LatexOptions.read(out).math_labels_of(table)
        for axis in (axis for axis in table.axes if curves_of(table, axis)):
            stem = out / "figures" / file_stem(name, axis_name(axis))
            try:
                pdf, _ = save(draw(table, axis, math_labels), stem, overwrite)
                written.append(pdf)
            except BenchmarkError as error:  # a user's own file has the name, which must not cost the table
                log.warning(f"A curve was not drawn: {error}")
    return written
