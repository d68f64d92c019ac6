"""Applies a registered transform, such as a positional encoding, to each graph once."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.device import seeded
from graphprompt_bench.benchmark.core.errors import BenchmarkError, first_line
from graphprompt_bench.benchmark.core.extras import Extras
from graphprompt_bench.benchmark.core.graphs import GraphBatch, PackedGraphs, SingleGraph
from graphprompt_bench.benchmark.core.plugin_identity import function_digest
from graphprompt_bench.benchmark.core.registry import TRANSFORMS, canonical
from graphprompt_bench.datasets.graphs.pyg import as_data
from graphprompt_bench.datasets.graphs.pyg_extras import joined_extras


def transformed(inputs: Inputs, features: str | None, name: str | None) -> tuple[Inputs, str | None]:
    """The new inputs, and words for their features that tell a saved run if the transform has changed."""
    if name is None or not isinstance(inputs, SingleGraph | PackedGraphs):
        return inputs, features
    transform = TRANSFORMS[name]
    digest = function_digest(transform)  # before it can keep anything of these graphs
    if isinstance(inputs, SingleGraph):
        batches: Iterable[GraphBatch] = [inputs.copied()]
    else:
        batches = map(inputs.batch, np.arange(len(inputs))[:, None])
    with seeded(0, torch.device("cpu")):
        graphs = [_applied(name, transform, batch) for batch in batches]
    if len({graph.x.shape[1] for graph in graphs}) > 1:
        raise BenchmarkError(f"The transform {name} gave the graphs different numbers of features.")

    x = torch.cat([graph.x.detach() for graph in graphs]).numpy()
    if inputs.modality != "graph" and not np.array_equal(x, inputs.x):
        raise BenchmarkError(
            f"The transform {name} changed x, which holds a {inputs.modality}'s codes. Add an attribute."
        )
    if not np.isfinite(x).all():
        raise BenchmarkError(f"The transform {name} gave features that hold NaN or infinity.")
    extras = Extras(**joined_extras(graphs))
    x = x.astype(np.float32, copy=False) if inputs.modality == "graph" else inputs.x
    words = f"{features or inputs.modality}, through {canonical(name)} (code {digest[:8]})"
    return replace(inputs, x=x, extras=extras if any(extras) else None), words


def _applied(name: str, transform: Callable[[Any], Any], batch: GraphBatch) -> Any:
    """It sees no label and no split."""
    try:
        graph = transform(as_data(batch, {}).clone())
    except Exception as error:  # a user's function can raise anything
        raise BenchmarkError(
            f"The transform {name} failed: {type(error).__name__}: {first_line(error)}"
        ) from error
    if getattr(graph, "x", None) is None or graph.x.ndim != 2:
        raise BenchmarkError(f"The transform {name} must return a `Data` whose x has a row for each node.")
    if (
        len(graph.x) != len(batch.x)
        or graph.edge_index is None
        or not graph.edge_index.equal(batch.edge_index)
    ):
        raise BenchmarkError(f"The transform {name} changed a graph's nodes or edges, which it may not.")
    for key in ("edge_attr", "edge_weight"):
        before, after = getattr(batch, key), getattr(graph, key)
        if after is not None and (before is None or not after.equal(before)):
            raise BenchmarkError(
                f"The transform {name} changed {key}. Add an attribute of another name instead."
            )
    return graph
