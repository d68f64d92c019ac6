"""Which plots a table gets: one panel of them for each column with a score."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.reporting.captions import metric_label
from graphprompt_bench.benchmark.reporting.figures import plots
from graphprompt_bench.benchmark.reporting.figures.looks import row_looks
from graphprompt_bench.benchmark.reporting.figures.series import Series
from graphprompt_bench.benchmark.reporting.grids import RULE_MARKS
from graphprompt_bench.benchmark.reporting.tables import Table
from graphprompt_bench.benchmark.suites.schema import Suite

DAMAGE_NAMES = {
    "edge_noise": ("edge noise", "Share of edges flipped at random"),
    "feature_noise": ("feature noise", "Share of nodes given another's features"),
    "edge_attack": ("edge attack", "Attack's budget, as a share of edges"),
}


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    plot: plots.Plot
    group: str = ""  # the charts of a group are exported as one figure, side by side


@dataclass(frozen=True)
class Panel:
    column: str
    series: list[Series]
    charts: list[Chart]


def panels_of(table: Table) -> list[Panel]:
    panels = []
    looks = row_looks(table)
    for column, metric in table.metrics.items():
        cells = enumerate((row, cells[column]) for row, cells in table.rows.items())
        series = [Series(number, row, cell, looks[row]) for number, (row, cell) in cells if cell.scores]
        if series and metric:
            name = metric_label(metric)
            ablations = _ablations(table.suite, table.backbone, series, name) if table.suite else ()
            panels.append(
                Panel(
                    column,
                    series,
                    [*ablations, *_robustness(series, name), *_curves(series, name), *_costs(series, name)],
                )
            )
    return panels


def _curves(series: list[Series], metric: str) -> Iterator[Chart]:
    series = [each for each in series if each.cell.runs[0].result.curve]  # an estimator has no epochs
    if not series:
        return
    scored = all(None not in run.result.curve["val"] for each in series for run in each.cell.runs)
    validation = ("val", f"Validation {metric}") if scored else ("val_loss", "Validation loss")
    note = "The mean over seeds. The band spans the lowest to the highest."
    if all(run.data.n_val for each in series for run in each.cell.runs):
        yield Chart("Learning curve: validation", note, plots.curves(series, *validation))
    note = "Each method's own loss, so compare the shapes and not the heights."
    yield Chart("Learning curve: training", note, plots.curves(series, "loss", "Training loss"))


def _robustness(series: list[Series], metric: str) -> Iterator[Chart]:
    note = "The mean over seeds, with nothing retrained. The band spans the lowest to the highest."
    for kind, (title, axis) in DAMAGE_NAMES.items():
        if shown := [each for each in series if all(kind in run.result.robustness for run in each.cell.runs)]:
            plot = plots.under_damage(shown, kind, axis, f"Test {metric}")
            yield Chart(f"Robustness: {title}", note, plot, group="Robustness")


def _costs(series: list[Series], metric: str) -> Iterator[Chart]:
    hardware = sorted({run.provenance.machine["hardware"] for each in series for run in each.cell.runs})
    where = f"Timed on {'different hardware: ' if len(hardware) > 1 else ''}{'; '.join(hardware)}."
    for key, title, axis, note in (
        ("trainable_params", "trainable parameters", "Trainable parameters", "The head is counted."),
        ("seconds", "time", "Seconds a run", where),
    ):
        points = [(cost, each) for each in series if (cost := each.cell.mean_of(key)) is not None]
        if not points:
            continue
        plot = plots.against_cost(points, axis, _score_axis(series, metric))
        yield Chart(f"Score against {title}", f"{_score_note(series)} {note}", plot)


def _ablations(suite: Suite, backbone: str, series: list[Series], metric: str) -> Iterator[Chart]:
    for option in suite.plot if len(series) > 1 else ():
        if option == "rows":
            yield Chart(
                "Ablation: rows", _score_note(series), plots.bars(series, _score_axis(series, metric))
            )
        elif lines := _lines(suite, backbone, series, canonical(option)):
            shown = [each for points in lines.values() for _, each in points]
            plot = plots.against_option(lines, option, _score_axis(shown, metric))
            yield Chart(f"Ablation: {option}", _score_note(shown), plot)


def _lines(suite: Suite, backbone: str, series: list[Series], option: str) -> dict[str, plots.Points]:
    """A line for each method. Other options may move with this one, unless two rows then share a value."""
    rows = (row for row in suite.rows if suite.backbone_of(row) == backbone)
    labels = {row.label for row in rows if option in map(canonical, row.set)}
    methods: dict[str, plots.Points] = defaultdict(list)
    for each in series:
        if each.row in labels:
            spec = each.cell.runs[0].spec.method
            methods[spec.name].append((spec.options[option], each))
    lines: dict[str, plots.Points] = defaultdict(list)
    for method, points in methods.items():
        repeats = len({repr(value) for value, _ in points}) < len(points)
        traits = [each.cell.runs[0].spec.method.options for _, each in points]
        varied = [key for key in traits[0] if any(own.get(key) != traits[0][key] for own in traits)]
        keys = [key for key in varied if key != option and repeats]
        for point, own in zip(points, traits, strict=True):
            lines[f"{method} {describe({key: own.get(key) for key in keys})}".strip()].append(point)
    return lines


def _score_axis(series: list[Series], metric: str) -> str:
    rules = {each.cell.rule for each in series}
    return f"Test {metric}{RULE_MARKS[rules.pop()] if len(rules) == 1 else ''}"


def _score_note(series: list[Series]) -> str:
    note = "Mean ± standard deviation."
    for rule, name in (("best_on_test", "Best on test, drawn hollow"), ("last", "Last epoch")):
        if rows := ", ".join(each.row for each in series if each.cell.rule == rule):
            note += f" {name}: {rows}."
    return note
