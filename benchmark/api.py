"""The main command, for Python. The other commands' functions are in `commands/`."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import pandas as pd

from graphprompt_bench.benchmark.commands.run import answer
from graphprompt_bench.benchmark.core.console import showing_messages
from graphprompt_bench.benchmark.planning.merging import merged_request
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.reporting.csv_rows import run_row
from graphprompt_bench.datasets.sources import register_objects

Options = ParamSpec("Options")


def _taking_the_options_of[**Options](
    request_type: Callable[Options, Request],
) -> Callable[[Callable[[dict[str, Any]], pd.DataFrame]], Callable[Options, pd.DataFrame]]:
    """Gives a function the request's own typed signature, so that the options are declared only there."""
    signature = inspect.signature(request_type).replace(return_annotation=pd.DataFrame)

    def decorate(function: Callable[[dict[str, Any]], pd.DataFrame]) -> Callable[Options, pd.DataFrame]:
        def call(*args: Options.args, **kwargs: Options.kwargs) -> pd.DataFrame:
            return function(signature.bind(*args, **kwargs).arguments)

        call.__name__ = call.__qualname__ = function.__name__
        call.__doc__ = function.__doc__
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate


@_taking_the_options_of(Request)
def run(given: dict[str, Any]) -> pd.DataFrame:
    """Runs each method on each backbone, dataset and seed, and returns the rows of `runs.csv` for them.

    The arguments are the command line's options. Bad input raises `BenchmarkError`. A run that fails has
    `status` "failed" and its cause under `error`, unless `debug` raises it.

    `backbone` may also be a PyG or timm model, a list of models and names, or a dictionary of models by name.
    `dataset` may also be a PyG dataset, a list of `Data` or one `Data`, or a dictionary of those by name.
    Each of the `callbacks` is given an `EpochReport` after every epoch. Nothing is printed unless `verbose`.

    Lists for `shots`, `weights` or a value in `set` give one table and a curve. A suite such as `shortlist`
    leaves its advice in the result's `attrs["recommendations"]`.
    """
    request = merged_request(given | {"dataset": register_objects(given.get("dataset"))})
    with showing_messages(request.verbose):
        result = answer(request)
    if result.records is not None:
        rows = pd.DataFrame(map(run_row, result.records))
        if result.recommendations:
            rows.attrs["recommendations"] = result.recommendations
        return rows
    grid = result.grids[-1 if request.dry_run else 0]
    return pd.DataFrame(grid.rows, columns=grid.header)
