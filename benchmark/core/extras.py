"""The attributes of a PyG `Data` that only a user's own model reads, such as `pos` and `edge_type`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

# These have fields of their own.
STRUCTURE = ("x", "edge_index", "edge_attr", "edge_weight", "ptr", "batch", "num_nodes", "center_node_idx")
# No model is shown the labels or the split.
_MASKS = [f"{owner}{split}_mask" for owner in ("", "edge_") for split in ("train", "val", "test")]
WITHHELD = ("y", "targets", "edge_label", "edge_label_index", *_MASKS)


class Extras(NamedTuple):
    """Tensors or arrays by name, with a row for each node or edge. `graph` has all other values."""

    node: Mapping[str, Any]
    edge: Mapping[str, Any]
    graph: Mapping[str, Any]

    @classmethod
    def of(cls, data: Any) -> Extras | None:
        """None if the `Data` has no further attributes."""
        keys = data.keys() if hasattr(data, "keys") else ()
        groups: dict[str, dict[str, Any]] = {owner: {} for owner in cls._fields}
        for name in sorted({*keys} - {*STRUCTURE, *WITHHELD}):
            groups[owner_of(name, [data])][name] = data[name]
        return cls(**groups) if any(groups.values()) else None

    def by_name(self) -> dict[str, Any]:
        return {**self.node, **self.edge, **self.graph}

    def apply(self, change: Callable[[Any], Any]) -> Extras:
        """Changes every tensor and array."""
        return Extras._make(
            {
                name: change(value) if isinstance(value, Tensor | np.ndarray) else value
                for name, value in group.items()
            }
            for group in self
        )

    def rows(self, **chosen: Any) -> Extras:
        """Some rows of the `node`, `edge` or `graph` attributes. The others stay whole."""
        picked = {
            owner: {name: values[rows] for name, values in getattr(self, owner).items()}
            for owner, rows in chosen.items()
        }
        return self._replace(**picked)


def owner_of(name: str, graphs: list[Any]) -> str:
    """Whether an attribute has a row for each "node" or "edge" in all the graphs, or else "graph"."""
    values = [graph[name] for graph in graphs]
    if "index" in name or not all(isinstance(value, Tensor) and value.ndim for value in values):
        return "graph"
    lengths = [len(value) for value in values]
    fits_nodes = lengths == [graph.num_nodes for graph in graphs]
    fits_edges = lengths == [graph.edge_index.shape[1] for graph in graphs]
    if fits_edges and ("edge" in name or not fits_nodes):
        return "edge"
    return "node" if fits_nodes else "graph"
