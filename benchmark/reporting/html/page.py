"""The report's sections, and the file that holds them."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from graphprompt_bench.benchmark.core.axes import ALL_SHOTS
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.records.spec import WeightsSpec
from graphprompt_bench.benchmark.reporting.board import Board
from graphprompt_bench.benchmark.reporting.captions import conditions_text
from graphprompt_bench.benchmark.reporting.figures.panels import Panel, panels_of
from graphprompt_bench.benchmark.reporting.grids import detail_grids, published_grids
from graphprompt_bench.benchmark.reporting.html import svg
from graphprompt_bench.benchmark.reporting.html.sheets import Sheet, measured_sheet, plain_sheet
from graphprompt_bench.benchmark.reporting.tables import Table

ASSETS = Path(__file__).resolve().parent
# How the template begins, which tells a report from a user's own page.
OPENING = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src"""


@dataclass(frozen=True)
class Section:
    kind: str  # `measured` or `published`
    sheet: Sheet
    conditions: str = ""  # tells apart, in the contents, tables with the same title
    weights: list[WeightsSpec] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    details: list[Sheet] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)


def render(board: Board) -> str:
    templates = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((ASSETS / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    page = templates.get_template("report.html.jinja").render(
        records=board.records,
        sections=[*_sections(board.tables)],
        svg=svg.render,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # A file name that is not UTF-8 reaches a record as lone surrogates.
    return page.encode(errors="replace").decode()


def _sections(tables: list[Table]) -> Iterator[Section]:
    for suite, members in groupby(tables, lambda table: table.suite):
        for table in members:
            yield Section(
                kind="measured",
                sheet=measured_sheet(table),
                conditions=_conditions(table),
                weights=list(dict.fromkeys(run.spec.weights for run in table.runs if run.spec.weights)),
                cautions=[*_cautions(table)],
                details=[*map(plain_sheet, detail_grids(table))],
                panels=panels_of(table),
            )
        for grid in published_grids(suite) if suite else []:
            yield Section("published", plain_sheet(grid))


def _conditions(table: Table) -> str:
    if not table.runs:
        return "not run"
    spec = table.runs[0].spec
    counts = dict.fromkeys(run.spec.data.shots or ALL_SHOTS for run in table.runs)
    shots = {} if [*counts] == [ALL_SHOTS] else {"shots": [*counts]}
    return f"{describe({'protocol': spec.protocol.name} | shots)} {conditions_text(table)}"


def _cautions(table: Table) -> Iterator[str]:
    suite = table.suite
    tags = [*map(suite.weights_of, suite.columns.values())] if suite else []
    if suite and any(tags):
        tags += [row.weights for row in suite.rows]
    declared = {canonical(Path(tag).name): tag for tag in tags if tag}
    others = (run for run in table.runs if canonical(Path(run.invocation.weights or "").name) not in declared)
    for name in dict.fromkeys(run.spec.weights.name for run in others if run.spec.weights):
        if name.startswith("stand-in"):
            yield f"These weights are a {name}, not a released checkpoint."
        elif declared and canonical(name) not in declared:
            yield f"Stand-in weights: these runs use {name}. The suite names {', '.join(declared.values())}."
    if any(run.spec.protocol.epoch_rule == "best_on_test" for run in table.runs):
        yield "A score marked “best on test” had its epoch chosen on the test set, so it is optimistic."
