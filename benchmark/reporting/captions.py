"""The words around a table. They state what was done, which the records know, and not what was asked for."""

from graphprompt_bench.benchmark.core.axes import axis_name
from graphprompt_bench.benchmark.core.errors import listing
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.evaluation.intervals import CONFIDENCE
from graphprompt_bench.benchmark.records.spec import MetricSpec
from graphprompt_bench.benchmark.reporting.conditions import (
    common_settings,
    differences,
    name_columns,
    shots_text,
)
from graphprompt_bench.benchmark.reporting.tables import Table

MOST_WEIGHTS_IN_A_TITLE = 5


def metric_label(metric: MetricSpec) -> str:
    unit = " in %" if metric.is_percentage else ""
    return f"{metric.title}{unit}" if metric.higher_is_better else f"{metric.title}{unit} (lower is better)"


def has_mixed_metrics(table: Table) -> bool:
    return len({metric.name for metric in table.metrics.values() if metric}) > 1


def title(table: Table) -> str:
    names = dict.fromkeys(run.spec.weights.name for run in table.runs if run.spec.weights)
    weights = ", ".join(names) if len(names) <= MOST_WEIGHTS_IN_A_TITLE else "as labelled"
    backbones = " and ".join(dict.fromkeys(run.spec.backbone_name for run in table.runs if run.spec.backbone))
    subject = f"{backbones}, weights: {weights}" if backbones else table.backbone or "No backbone"
    return f"{table.suite.title}, measured on {subject}" if table.suite else subject


def conditions_text(table: Table, column: str | None = None) -> str:
    """The settings that all its runs had, or all the runs of one column."""
    settings = common_settings(table.runs) | (common_settings(table.runs_in(column)) if column else {})
    return describe({axis_name(axis): value for axis, value in settings.items()})


def setting(table: Table) -> str:
    """What tells the table from others with its title."""
    protocol = f"Protocol {table.runs[0].spec.protocol.name}{_shots(table)}"
    return ". ".join(filter(None, [protocol, conditions_text(table)]))


def caption(table: Table) -> str:
    if not table.runs:
        return "Nothing has been run."
    spec = table.runs[0].spec
    sentences = [setting(table)]
    if spec.tuning:
        sentences.append(f"Every method was tuned on validation for {spec.tuning.trials} trials")
    metric = "score" if has_mixed_metrics(table) else metric_label(spec.metric)
    is_usual = all(
        run.spec.protocol.name == "standard" and run.spec.protocol.epoch_rule == "validation"
        for run in table.runs
    )
    unless = "" if is_usual else " unless marked otherwise"
    sentences.append(
        f"Test {metric} at the best validation epoch{unless}, as mean ± standard deviation (seeds)"
    )
    if table.standings:
        sentences.append("★ is a column's best")
    if "tied" in table.standings.values():
        sentences.append(
            f"≈ is not shown to be worse than it, by a paired {CONFIDENCE:.0%} interval over seeds and test "
            "samples that is corrected for the number of methods"
        )
    return ". ".join(filter(None, sentences)) + "."


def notes(table: Table) -> list[str]:
    """What a reader must know of each column's data, and of the records that are not shown."""
    columns_of: dict[str, list[str]] = {}
    for column in table.metrics:
        runs = table.runs_in(column)
        # Each seed may have its own shots, so one split speaks for the column.
        of_one_split = (run for run in runs if run.data.split_digest == runs[-1].data.split_digest)
        for caveat in dict.fromkeys(caveat for run in of_one_split for caveat in run.data.caveats):
            columns_of.setdefault(caveat, []).append(column)
    is_everywhere = {caveat: len(own) == len(table.metrics) > 1 for caveat, own in columns_of.items()}
    found = differences(table)
    found += [
        f"{'Every column' if is_everywhere[text] else name_columns(table, own)}: {text}"
        for text, own in columns_of.items()
    ]
    found += _limits_of_the_marks(table) + _untrained_prompts(table)
    if table.outdated_rows:
        found.append(
            f"Run by an earlier version of the protocol or backbone: {', '.join(table.outdated_rows)}."
        )
    if table.hidden:
        count = "1 older record is" if table.hidden == 1 else f"{table.hidden:,} older records are"
        found.append(f"{count} hidden by newer versions of the same rows. runs.csv has them all.")
    return found


def _untrained_prompts(table: Table) -> list[str]:
    """A score from epoch 0 is the fitted head's, so it must not pass for the work of a trained prompt."""
    places = [
        f"{row} on {column} ({kept} of {len(cell.runs)} seeds)"
        for row, cells in table.rows.items()
        for column, cell in cells.items()
        if (kept := sum(run.result.best_epoch == 0 for run in cell.runs))
        and cell.runs[0].spec.method.name != "linear"
    ]
    return [f"No epoch beat the fitted head that training starts from: {listing(places)}."] if places else []


def _limits_of_the_marks(table: Table) -> list[str]:
    places: dict[str, list[str]] = {}
    for (row, column), lead in table.leads.items():
        if lead.why_untested:
            places.setdefault(lead.why_untested, []).append(f"{row} on {column}")
    if not table.is_tested:
        return [f"No difference was tested, since {reason}." for reason in places]
    found = [
        f"Not tested against the best, since {reason}: {listing(own)}." for reason, own in places.items()
    ]
    if unsure := sum(
        lead.needs_more_seeds(table.pairs_in(column)) for (_, column), lead in table.leads.items()
    ):
        found.append(f"Too few seeds alone leave {unsure} of the differences from the best unsure.")
    return found


def _shots(table: Table) -> str:
    text = shots_text(table.runs)
    return f", {text}" if text else ""
