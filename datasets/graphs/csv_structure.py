"""Turns the ids in a user's tables into node and graph numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.datasets.graphs.headings import GRAPH, NODE, OWN_GRAPH, SOURCE, TARGET, Role, heading
from graphprompt_bench.datasets.tables.table import Table, stripped


@dataclass(frozen=True)
class Structure:
    """Nodes are numbered by their rows, and graphs by their first nodes."""

    pairs: np.ndarray  # (E, 2)
    ids: list[str]  # of the graphs if there are any, and otherwise of the nodes
    owners: np.ndarray | None = None  # each node's graph
    listed: np.ndarray | None = None  # the graph of each row of graphs.csv


def read_structure(nodes: Table, edges: Table, graphs: Table | None) -> Structure:
    has_graphs, edges_name_graphs = (heading(GRAPH, table.columns) is not None for table in (nodes, edges))
    if not has_graphs and (other := edges if edges_name_graphs else graphs):
        raise BenchmarkError(f"{other.source} names graphs, so {nodes.source} needs a 'graph' column.")

    def keys(table: Table, role: Role) -> Sequence[Hashable]:
        # Where edges name their graph, node ids may start again in each graph.
        ids = _ids(table, role)
        return list(zip(_ids(table, GRAPH), ids, strict=True)) if edges_name_graphs else ids

    hint = f" If ids start again in each graph, add a 'graph' column to {edges.source}."
    numbers = _number_rows(
        nodes, NODE, keys(nodes, NODE), hint if has_graphs and not edges_name_graphs else ""
    )
    known = f"a node {'of that graph ' if edges_name_graphs else ''}in {nodes.source}"
    pairs = np.column_stack(
        [_look_up(edges, end, keys(edges, end), numbers, known) for end in (SOURCE, TARGET)]
    )
    is_total = _cells(nodes, NODE)[-1].strip(" :").casefold() in ("total", "totals", "grand total", "sum")
    if is_total and not (pairs == len(numbers) - 1).any():
        raise BenchmarkError(
            f"{_place(nodes, NODE, -1)} has no edges and looks like a totals row. Remove it."
        )
    if not has_graphs:
        return Structure(pairs, stripped(_cells(nodes, NODE)))

    graph_ids = _ids(nodes, GRAPH)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(graph_ids))}
    known = f"a graph in {nodes.source}"
    owners = _look_up(nodes, GRAPH, graph_ids, numbers, known)
    if (crossing := owners[pairs[:, 0]] != owners[pairs[:, 1]]).any():
        raise BenchmarkError(
            f"{_place(edges, TARGET, crossing.argmax())} is in another graph than its source."
        )
    listed = None if graphs is None else _look_up(graphs, OWN_GRAPH, _ids(graphs, OWN_GRAPH), numbers, known)
    spelled = dict(zip(graph_ids, _cells(nodes, GRAPH), strict=True))
    return Structure(pairs, stripped(spelled.values()), owners, listed)


def nodes_of(edges: Table) -> Table:
    """The table of nodes that a lone list of edges implies, in order of appearance."""
    ends = chain.from_iterable(zip(_ids(edges, SOURCE), _ids(edges, TARGET), strict=True))
    columns: dict[str, Sequence[str]]
    if heading(GRAPH, edges.columns) is None:
        columns = {"id": list(dict.fromkeys(ends))}
    else:
        graphs = (graph for graph in _ids(edges, GRAPH) for _ in range(2))
        distinct = dict.fromkeys(zip(graphs, ends, strict=True))
        columns = {"graph": [graph for graph, _ in distinct], "id": [node for _, node in distinct]}
    return Table(edges.source, edges.delimiter, columns, np.arange(len(columns["id"])))


def per_graph(table: Table, names: list[str], owners: np.ndarray, count: int) -> Table:
    """Columns with a row for each graph. Its rows must agree, though some may be blank."""
    columns: dict[str, Sequence[str]] = {}
    row_numbers = np.zeros(count, np.int64)
    for name in names:
        cells = columns[name] = [""] * count
        for row, (graph, cell) in enumerate(zip(owners.tolist(), stripped(table.columns[name]), strict=True)):
            if cell and not cells[graph]:
                cells[graph], row_numbers[graph] = cell, table.row_numbers[row]
            elif cell and cell.casefold() != cells[graph].casefold():
                raise BenchmarkError(
                    f"{table.source}, row {table.row_numbers[row]}: {cell!r} in column {name!r} differs from "
                    f"{cells[graph]!r} earlier in the same graph."
                )
    return Table(table.source, table.delimiter, columns, row_numbers)


def _cells(table: Table, role: Role) -> Sequence[str]:
    return table.columns[str(heading(role, table.columns))]


def _place(table: Table, role: Role, row: int | np.integer) -> str:
    cell, name = _cells(table, role)[int(row)].strip(), heading(role, table.columns)
    return f"{table.source}, row {table.row_numbers[row]}: {cell!r} in column {name!r}"


def _ids(table: Table, role: Role) -> list[str]:
    # pandas writes 7.0 for 7 once a column has had a gap.
    ids = [
        cell[:-2] if cell.endswith(".0") and cell[:-2].isdigit() else cell
        for cell in stripped(_cells(table, role))
    ]
    if "" in ids:
        raise BenchmarkError(f"{_place(table, role, ids.index(''))} is empty, and needs an id.")
    return ids


def _number_rows(table: Table, role: Role, keys: Sequence[Hashable], hint: str) -> dict[Hashable, int]:
    numbers: dict[Hashable, int] = {}
    for row, key in enumerate(keys):
        if (first := numbers.setdefault(key, row)) != row:
            earlier = table.row_numbers[first]
            raise BenchmarkError(f"{_place(table, role, row)} repeats the id of row {earlier}.{hint}")
    return numbers


def _look_up(
    table: Table, role: Role, keys: Sequence[Hashable], numbers: dict[Hashable, int], known: str
) -> np.ndarray:
    found = np.fromiter(map(numbers.get, keys, repeat(-1)), np.int64, len(keys))
    if found.min() < 0:
        raise BenchmarkError(f"{_place(table, role, found.argmin())} is not {known}.")
    return found
