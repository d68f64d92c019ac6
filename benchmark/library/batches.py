"""From what a user's loader yields to what a method takes."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.data import Level, Task
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.method import Batch


def level_of(example: Any) -> Level:
    """What the example's labels belong to. Without labels, whole graphs or images."""
    if hasattr(example, "edge_label_index"):
        return "link"
    labels = getattr(example, "y", None)
    return "node" if isinstance(labels, Tensor) and labels.shape[:1] == (example.num_nodes,) else "graph"


def inputs_of(inputs: Any, level: Level) -> Any:
    """Images as they are, or graphs whose samples are all their nodes, or their `edge_label_index`."""
    if isinstance(inputs, Tensor):
        return inputs
    if not hasattr(inputs, "edge_index"):
        raise BenchmarkError(f"Expected a tensor of images or a PyG `Data`, not a {type(inputs).__name__}.")
    batch = GraphBatch.of(inputs)
    if level == "graph" or batch.targets is not None:
        return batch
    if level == "node":
        return batch._replace(targets=torch.arange(len(batch.x), device=batch.x.device)[:, None])
    return batch._replace(targets=_attribute(inputs, "edge_label_index", "the pairs to score").T)


def labelled_batch(item: Any, task: Task, device: torch.device) -> Batch:
    """The training samples of a pair of inputs and labels, or of a `Data`."""
    if _is_pair(item):
        inputs = inputs_of(item[0], task.level)
        labels = item[1]
    else:
        inputs = inputs_of(item, task.level)
        labels = _attribute(item, "edge_label" if task.level == "link" else "y", "the labels")
        if task.level == "node":
            nodes = _training_nodes(item)
            inputs = inputs._replace(targets=nodes[:, None])
            labels = labels[nodes]
    count = sample_count(inputs)
    shape = (count,) if task.kind == "multiclass" else (count, task.outputs)
    if labels.numel() != torch.Size(shape).numel():
        raise BenchmarkError(
            f"A {task.kind} task at the {task.level} level needs labels of shape {shape} for this batch, "
            f"not {tuple(labels.shape)}."
        )
    labels = labels.long() if task.kind == "multiclass" else labels.float()
    return Batch(inputs.to(device), labels.reshape(shape).to(device))


def as_loader(data: Any) -> Iterable[Any]:
    """Something that yields batches, and can do so again."""
    if isinstance(data, Iterator):
        return list(data)
    # A PyG dataset may show its graphs' joined attributes as its own, and is still many batches.
    is_one_graph = hasattr(data, "edge_index") and not isinstance(data, torch.utils.data.Dataset)
    return [data] if is_one_graph or _is_pair(data) else data


def sample_count(inputs: Any) -> int:
    if isinstance(inputs, Tensor):
        return len(inputs)
    return len(inputs.sizes if inputs.targets is None else inputs.targets)


def take(batch: Batch, rows: Tensor) -> Batch:
    """Some samples of a batch, by their numbers in ascending order."""
    inputs = batch.inputs
    rows = rows.to(batch.labels.device)
    if isinstance(inputs, Tensor):
        inputs = inputs[rows]
    elif inputs.targets is not None:
        inputs = inputs._replace(targets=inputs.targets[rows])
    else:
        inputs = _take_graphs(inputs, rows)
    return Batch(inputs, batch.labels[rows])


def _take_graphs(batch: GraphBatch, graphs: Tensor) -> GraphBatch:
    taken = batch.keep_nodes(torch.isin(batch.graph_of_node, graphs))
    extras = taken.extras
    if extras is not None:
        cut = {name: _of_graphs(values, graphs, len(batch.sizes)) for name, values in extras.graph.items()}
        extras = extras._replace(graph=cut)
    return taken._replace(
        ptr=torch.cat([taken.ptr[graphs], taken.ptr[-1:]]),
        center_node_idx=None if batch.center_node_idx is None else batch.center_node_idx[graphs],
        extras=extras,
    )


def _of_graphs(values: Any, graphs: Tensor, graph_count: int) -> Any:
    """Some graphs' rows of an attribute that has one for each graph. Any other attribute stays whole."""
    if isinstance(values, list) and len(values) == graph_count:
        return [values[graph] for graph in graphs.tolist()]
    has_rows = isinstance(values, Tensor) and values.shape[:1] == (graph_count,)
    return values[graphs] if has_rows else values


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Tensor)


def _training_nodes(data: Any) -> Tensor:
    if hasattr(data, "n_id") and hasattr(data, "batch_size"):  # PyG's samplers put the seed nodes first
        return torch.arange(data.batch_size, device=data.edge_index.device)
    # Taking every node instead would train on the test labels.
    mask = _attribute(data, "train_mask", "the nodes whose labels may be learned")
    if mask.ndim != 1 or mask.dtype not in (torch.bool, torch.uint8):
        raise BenchmarkError("`train_mask` must be one boolean for each node. Choose one split's column.")
    return mask.nonzero()[:, 0]


def _attribute(data: Any, name: str, meaning: str) -> Tensor:
    if getattr(data, name, None) is None:
        raise BenchmarkError(f"The data has no `{name}`, which should hold {meaning}.")
    return getattr(data, name)
