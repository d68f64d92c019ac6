"""Receptive fields: the part of one large graph that some of its nodes' outputs depend on."""

from typing import NamedTuple

import numpy as np

from graphprompt_bench.benchmark.core.graphs import (
    FieldBatch,
    GraphBatch,
    SingleGraph,
    as_float,
    as_long,
    pointers,
    rows_of,
)

# In a graph that is sampled, a node has about this many nodes in the last hop of its field, at most.
MOST_NODES_IN_LAST_HOP = 400


class FieldRule(NamedTuple):
    """How the fields of a batch are cut."""

    hops: int
    most_neighbours: int | None = None  # of each node; without a limit, fields are exact
    # Whether each sample gets a graph of its own, for a model that reads all of whatever graph it is given.
    is_separate: bool = False

    @classmethod
    def sampled(cls, hops: int, is_separate: bool) -> FieldRule:
        return cls(hops, max(2, int(MOST_NODES_IN_LAST_HOP ** (1 / hops))), is_separate)

    @property
    def most_nodes(self) -> int:
        """In one node's sampled field."""
        assert self.most_neighbours is not None
        return sum(self.most_neighbours**hop for hop in range(self.hops + 1))


class Field(NamedTuple):
    """Rows that stand for nodes of a graph, with the nearest to the samples first, and edges between rows."""

    nodes: np.ndarray  # (n,): each row's node
    owners: np.ndarray  # (n,): each row's sample if fields are separate, or else 0
    targets: np.ndarray  # (B, 1) or (B, 2) rows
    edge_index: np.ndarray  # (2, e) rows: senders, then receivers
    edges: np.ndarray  # (e,): each edge's number in the graph
    rim_start: int  # the rows from this one on are in the last hop, and receive no edge


def find_field(graph: SingleGraph, targets: np.ndarray, rule: FieldRule) -> Field:
    """A breadth-first search from all targets at once, against the direction of the messages."""
    count = len(graph.x)
    owners = np.arange(len(targets)) if rule.is_separate else np.zeros(len(targets), np.int64)
    # A key names a node within one owner's field.
    keys, target_rows = _with_new_keys(owners[:0], (owners[:, None] * count + targets).ravel())
    edge_index, edges = [], []
    frontier_start = 0
    for _ in range(rule.hops):
        frontier_owners, frontier = np.divmod(keys[frontier_start:], count)
        numbers, sizes = edges_into(graph, frontier, rule.most_neighbours)
        receivers = np.repeat(np.arange(frontier_start, len(keys)), sizes)
        sender_keys = np.repeat(frontier_owners * count, sizes) + graph.edges[numbers, 0]
        frontier_start = len(keys)
        keys, senders = _with_new_keys(keys, sender_keys)
        edge_index.append(np.stack([senders, receivers]))
        edges.append(numbers)
    return Field(
        keys % count,
        keys // count,
        target_rows.reshape(targets.shape),
        np.concatenate(edge_index, axis=1),
        np.concatenate(edges),
        frontier_start,
    )


def field_batch(graph: SingleGraph, targets: np.ndarray, rule: FieldRule) -> GraphBatch:
    """The targets' fields, in which every node has the degree that it has in the whole graph.

    The edges that were drawn for a node weigh as much as all of its edges. A node in the last hop has one
    edge, from itself, that weighs as much. No message along that one reaches a target.
    """
    field = find_field(graph, targets, rule)
    degrees = graph.incoming.degrees[field.nodes]
    weights = np.ones(len(field.edges)) if graph.edge_weight is None else graph.edge_weight[field.edges]
    if rule.most_neighbours is not None:
        receivers = field.edge_index[1]
        drawn = np.bincount(receivers, weights)
        weights = weights * degrees[receivers] / drawn[receivers]

    order = np.argsort(field.owners, kind="stable")
    new_rows = np.empty_like(order)
    new_rows[order] = np.arange(len(order))
    ptr = pointers(np.bincount(field.owners))
    batch = graph.subgraphs(field.nodes[order], field.edges, new_rows[field.edge_index], ptr)
    batch = batch._replace(targets=as_long(new_rows[field.targets]), edge_weight=as_float(weights))
    rim = as_long(new_rows[field.rim_start :])
    batch = batch.add_edges(rim.expand(2, -1), as_float(degrees[field.rim_start :]))
    return batch if rule.is_separate else FieldBatch(*batch)


def edges_into(graph: SingleGraph, nodes: np.ndarray, most: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the edges into each node in turn, and how many each has.

    A node with more than `most` gets evenly spaced ones from a start that its own number decides. So it has
    the same neighbours in any batch, and a hub costs no more than another node.
    """
    ptr, numbers, _ = graph.incoming
    if most is None:
        entries, starts = rows_of(ptr, nodes)
        return numbers[entries], np.diff(starts)
    counts = ptr[nodes + 1] - ptr[nodes]
    sizes = np.minimum(counts, most)
    owners = np.repeat(np.arange(len(nodes)), sizes)
    turns = np.arange(len(owners)) - pointers(sizes)[owners]
    # Multiples of the golden ratio spread evenly over the unit interval.
    starts = (nodes * 0.6180339887498949 % 1 * counts).astype(np.int64)
    places = (turns * counts[owners] + starts[owners]) // sizes[owners]
    return numbers[ptr[nodes][owners] + places], sizes


def _with_new_keys(known: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known keys followed by the new ones among those found, and where each found key is in that list."""
    distinct, places = np.unique(np.concatenate([known, found]), return_inverse=True)
    rows = np.full(len(distinct), -1)
    rows[places[: len(known)]] = np.arange(len(known))
    is_new = rows < 0
    rows[is_new] = np.arange(len(known), len(distinct))
    return np.concatenate([known, distinct[is_new]]), rows[places[len(known) :]]
