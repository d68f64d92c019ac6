"""The rows of `runs.csv`, `leaderboard.csv` and `targets.csv`."""

from collections.abc import Iterator
from typing import Any

from graphprompt_bench.benchmark.core.overrides import describe
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.core.settings import notable_settings
from graphprompt_bench.benchmark.records.record import RunRecord
from graphprompt_bench.benchmark.reporting.captions import conditions_text
from graphprompt_bench.benchmark.reporting.tables import Table


def run_row(record: RunRecord) -> dict[str, Any]:
    result, data = record.result, record.data
    spec = record.spec.with_tuned(result.tuned) if result.tuned else record.spec
    return {
        "method": spec.method.name,
        "backbone": spec.backbone_name,
        "weights": spec.weights and spec.weights.name,
        "dataset": spec.data.name,
        "protocol": spec.protocol.name,
        "seed": spec.seed,
        "metric": spec.metric.name,
        "val": result.val,
        "test": result.test,
        "n_train": data.n_train,
        "n_val": data.n_val,
        "n_test": data.n_test,
        "trainable_params": result.trainable_params,
        "seconds": result.seconds,
        "best_epoch": result.best_epoch,
        "val_at_start": result.val_at_start,
        "still_rising": result.still_rising,
        "shots": spec.data.shots,
        "status": result.status,
        **{
            field: getattr(result, field)
            for field in ("test_last", "test_best_on_test", "pcr", "apm", "error")
        },
        "split": data.split,
        "tuned": describe(result.tuned),
        "options": describe(spec.method.options),
        "settings": describe(notable_settings(spec.protocol.settings)),
        "run": record.name,
        "version": spec.method.version,
        "commit": record.provenance.commit,
        **{f"test_{score.metric.name}": score.value for score in result.test_scores[1:]},
    }


def cell_rows(table: Table) -> Iterator[dict[str, Any]]:
    published = _published_beside(table)
    settings = {column: conditions_text(table, column) for column in table.metrics}
    for row, cells in table.rows.items():
        for column, cell in cells.items():
            like = next((run.spec for run in cell.runs or table.runs_in(column) or table.runs), None)
            metric = table.metrics[column]
            yield {
                "method": row,
                "backbone": (cell.runs and cell.runs[0].spec.backbone_name) or table.backbone,
                "weights": like and like.weights and like.weights.name,
                "dataset": column,
                "protocol": like and like.protocol.name,
                "shots": like and like.data.shots,
                "metric": metric and metric.name,
                "mean": cell.mean,
                "std": cell.std,
                "seeds": len(cell.runs),
                "epoch_chosen_by": cell.rule if cell.runs else None,
                "standing": table.standings.get((row, column)),
                "average_rank": table.ranks.get(row),
                "val_mean": cell.mean_of("val"),
                **{field: cell.mean_of(field) for field in ("trainable_params", "seconds", "pcr", "apm")},
                "majority_class": table.constant_scores.get(column),
                "status": cell.status,
                "settings": settings[column],
                "suite": table.suite and table.suite.name,
                "published_not_measured": published.get(row, {}).get(column),
                "command": cell.command,
                **{
                    f"{name}_mean": own.value
                    for name, own in cell.mean_scores.items()
                    if own.metric != metric
                },
            }


def target_rows(record: RunRecord) -> Iterator[dict[str, Any]]:
    """Each target's test scores, where a task has several."""
    spec, scores = record.spec, record.result.test_scores
    if scores and scores[0].by_target:
        for number, target in enumerate(spec.data.task.names):
            run = {"method": spec.method.name, "dataset": spec.data.name, "seed": spec.seed, "target": target}
            yield (
                run | {"run": record.name} | {score.metric.name: score.by_target[number] for score in scores}
            )


def _published_beside(table: Table) -> dict[str, dict[str, str]]:
    """By row. A published number stands only beside the backbone that it is for."""
    if table.suite is None:
        return {}
    rows = table.suite.published_rows()
    own = (
        row for row in rows if canonical(row.get("Backbone") or table.suite.backbone or "") == table.backbone
    )
    return {row["Method"]: row for row in own}
