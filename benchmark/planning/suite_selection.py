"""How `--method`, `--backbone` and `--dataset` narrow a suite, or add to it."""

from collections.abc import Callable
from pathlib import Path

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.registry import canonical
from graphprompt_bench.benchmark.planning.grid import CellRequest, suite_cell
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.suites.schema import Column, Row, Suite


def select(suite: Suite, request: Request) -> Suite:
    """A name that the suite has selects its rows or its column. Any other name adds one."""
    rows = [row.model_copy(update={"backbone": suite.backbone_of(row)}) for row in suite.rows]
    if request.backbones:
        rows = [row for name in request.backbones for row in _on_backbone(suite, rows, name)]
    if request.methods:
        chosen = [row for row in rows if canonical(row.method) in request.methods]
        new = [name for name in request.methods if all(canonical(row.method) != name for row in chosen)]
        backbones = dict.fromkeys(row.backbone for row in rows)
        rows = chosen + [Row(label=name, method=name, backbone=on) for name in new for on in backbones]
    columns: dict[str, Column] = {}
    for label, column in new_columns(request.datasets).items():
        columns |= _own_columns(suite, column.dataset) or {label: column}
    selected = suite.model_copy(update={"rows": rows, "columns": columns or suite.columns})
    if request.weight_list:
        _check_one_backbone(selected)
    return selected


def new_columns(sources: list[str | Path]) -> dict[str, Column]:
    """Each is labelled by its file's name, or by its path where two share a name."""
    names = [Path(source).name for source in sources]
    return {
        name if name and names.count(name) == 1 else str(source): Column(dataset=str(source))
        for name, source in zip(names, sources, strict=True)
    }


def _check_one_backbone(suite: Suite) -> None:
    rows = [row for row in suite.rows if not row.weights]
    if len({suite.backbone_of(row, column) for row in rows for column in suite.columns.values()}) > 1:
        flag = "--dataset" if any(column.backbone for column in suite.columns.values()) else "--backbone"
        raise BenchmarkError(f"{suite.name} has several backbones. Say which --weights is for with {flag}.")


def with_fitting_baselines(suite: Suite, request: Request, fits: Callable[[CellRequest], bool]) -> Suite:
    """Without the optional rows, such as those of `--method baselines`, that fit none of the columns."""

    def stays(row: Row) -> bool:
        cells = (suite_cell(suite, row, column, request) for column in suite.columns.values())
        return any(not cell.is_optional or fits(cell) for cell in cells)

    return suite.model_copy(update={"rows": [row for row in suite.rows if stays(row)]})


def _on_backbone(suite: Suite, rows: list[Row], name: str) -> list[Row]:
    main = [row for row in rows if row.backbone == canonical(suite.backbone or "")] or rows
    return [row for row in rows if row.backbone == name] or [
        row.model_copy(update={"backbone": name}) for row in main
    ]


def _own_columns(suite: Suite, source: str) -> dict[str, Column]:
    return {label: own for label, own in suite.columns.items() if canonical(own.dataset) == canonical(source)}
