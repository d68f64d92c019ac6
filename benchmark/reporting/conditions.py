"""What a table's runs have in common, and notes on the rows and columns that differ."""

from collections import Counter, defaultdict
from itertools import product

from graphprompt_bench.benchmark.core.axes import SHOTS, TRAINING, WEIGHTS, describe_value
from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.axes import Point, point_of, varied_axes
from graphprompt_bench.benchmark.reporting.grouping import shared_settings
from graphprompt_bench.benchmark.reporting.tables import Table

SHOT_RULES = {
    "per_class": "{} shots a class",
    "per_class_at_most": "up to {} shots a class",
    "per_class_of_all": "{} shots a class from the whole set, with no validation split",
    "total": "{} shots in total",
    "total_scaffolds": "up to {} shots in total, by whole scaffolds",
}
BACKBONE, SHOT_RULE = "backbone", "shot rule"


def common_settings(runs: list[RunRecord]) -> Point:
    """The notable settings and `pretrain.` keys on which the runs agree."""
    axes = _setting_axes(runs)
    points = [point_of(run, axes) for run in runs]
    varied = varied_axes(points)
    values = {axis: value for point in points for axis, value in point.items()}
    return {axis: values[axis] for axis in axes if axis in values and axis not in varied}


def shots_text(runs: list[RunRecord]) -> str:
    """Empty if every run had all the labels."""
    few_shot = [run for run in runs if run.spec.data.shots]
    if not few_shot:
        return ""
    is_one_count = len({run.spec.data.shots for run in runs}) == 1
    count = few_shot[0].spec.data.shots if is_one_count else "K"
    text = " or ".join(dict.fromkeys(_shot_rule(run).format(count) for run in few_shot))
    if not is_one_count:
        text += ", with K as shown"
    is_redrawn = all(run.spec.data.options["redraw_shots"] for run in few_shot)
    return f"{text}, drawn anew for each seed" if is_redrawn else text


def differences(table: Table) -> list[str]:
    """A line for each column and row that has what neither the caption nor its label says."""
    axes = [SHOTS, WEIGHTS, *_setting_axes(table.runs)]
    facts = {
        column: {
            row: _facts(cells[column].runs[0], axes)
            for row, cells in table.rows.items()
            if cells[column].runs
        }
        for column in table.metrics
    }
    varied = varied_axes([own for by_row in facts.values() for own in by_row.values()])
    of_columns: dict[str, list[str]] = defaultdict(list)
    of_rows: dict[str, list[str]] = defaultdict(list)
    for column, key in product(facts, [BACKBONE, *axes, SHOT_RULE]):
        texts = {row: own[key] for row, own in facts[column].items() if key in own}
        if not texts or key not in varied:
            continue
        [(usual, _)] = Counter(texts.values()).most_common(1)
        unusual = {row: text for row, text in texts.items() if text != usual}
        is_in_label = key in table.column_headings[column].point
        is_in_title = key == WEIGHTS and not unusual
        if not (is_in_label or is_in_title):
            of_columns[column].append(usual)
        for row, text in unusual.items():
            of_rows[row].append(text)
    ending = ", unless noted for a row" if of_rows else ""
    lines = [f"{name_columns(table, own)}: {text}{ending}." for text, own in _by_text(of_columns).items()]
    return lines + [f"{', '.join(own)}: {text}." for text, own in _by_text(of_rows).items()]


def name_columns(table: Table, columns: list[str]) -> str:
    """A dataset's name stands for all its columns on an axis."""
    subjects = {column: table.column_headings[column].subject for column in table.metrics}
    partly_named = {subject for column, subject in subjects.items() if column not in columns}
    names = dict.fromkeys(
        column if subjects[column] in partly_named else subjects[column] for column in columns
    )
    return ("; " if any(", " in name for name in names) else ", ").join(names)


def _by_text(texts_of: dict[str, list[str]]) -> dict[str, list[str]]:
    labels_of = defaultdict(list)
    for label, texts in texts_of.items():
        labels_of[", ".join(dict.fromkeys(texts))].append(label)
    return labels_of


def _facts(run: RunRecord, axes: list[str]) -> dict[str, str]:
    facts = {axis: describe_value(axis, value) for axis, value in point_of(run, axes).items()}
    if run.spec.backbone:
        facts[BACKBONE] = describe({BACKBONE: run.spec.backbone_name})
    if run.spec.data.shots:
        facts[SHOT_RULE] = _shot_rule(run).format("K")
    return facts


def _setting_axes(runs: list[RunRecord]) -> list[str]:
    searched = {key for run in runs if run.spec.tuning for key in run.spec.tuning.space}
    settings = (f"{TRAINING}.{key}" for run in runs for key in shared_settings(run) if key not in searched)
    pretraining = (key for run in runs for key in run.invocation.pretraining)
    return list(dict.fromkeys([*settings, *pretraining]))


def _shot_rule(run: RunRecord) -> str:
    rule = run.spec.data.options["shot_rule"]
    # Format 1 took what a short class had, without saying so.
    return SHOT_RULES["per_class_at_most" if (rule, run.spec.protocol.version) == ("per_class", 0) else rule]
