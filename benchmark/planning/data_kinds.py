"""Settles a suite whose rows depend on the kind of data, such as `shortlist`."""

from dataclasses import replace

from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import SingleGraph
from graphprompt_bench.benchmark.core.overrides import parse_assignments
from graphprompt_bench.benchmark.planning.assignments import first_data_options
from graphprompt_bench.benchmark.planning.request import Request
from graphprompt_bench.benchmark.planning.resources import ResourceCache
from graphprompt_bench.benchmark.planning.suite_selection import new_columns
from graphprompt_bench.benchmark.suites.schema import DataKind


def for_its_data(request: Request, resources: ResourceCache) -> Request:
    """The request, with an ordinary suite in place of one that has `by_data`."""
    layout = request.layout
    if layout is None or not layout.by_data:
        return request
    if not request.datasets:
        raise BenchmarkError(f"{layout.name} has no data of its own. Name yours with --dataset.")
    options = DataOptions.parse(first_data_options(request))
    kinds = dict.fromkeys(_kind_of(resources.dataset(source, options)) for source in request.datasets)
    if len(kinds) > 1:
        raise BenchmarkError(f"{layout.name} has other rows for {' than for '.join(kinds)}. Run each alone.")
    [kind] = kinds
    if kind not in layout.by_data:
        raise BenchmarkError(f"{layout.name} has no rows for {kind}, only for {', '.join(layout.by_data)}.")
    suite = layout.for_data(kind, new_columns(request.datasets))
    return replace(
        request,
        suite=suite.model_dump(exclude_defaults=True),
        seeds=suite.seeds if request.seeds is None else request.seeds,
        set=parse_assignments(suite.set) | request.assignments,
    )


def _kind_of(dataset: Dataset) -> DataKind:
    if dataset.inputs.modality == "molecule":
        return "molecules"
    if dataset.inputs.modality == "image":
        return "images"
    return "nodes" if isinstance(dataset.inputs, SingleGraph) else "graphs"
