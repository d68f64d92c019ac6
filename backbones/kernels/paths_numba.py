"""Shortest paths between all nodes of each graph, by breadth-first search."""

import numpy as np
from numba import njit


@njit(cache=True)
def shortest_paths(
    starts: np.ndarray,
    sizes: np.ndarray,
    edge_ptr: np.ndarray,
    neighbours: np.ndarray,
    edge_digits: np.ndarray,
    place_values: np.ndarray,
    unreachable: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's distance and path, (G, n, n) each, where n is the largest of `sizes`.

    A path is written as a number, with a digit for each of its first edges. Of several shortest paths the
    smallest number is taken, so the order of the nodes does not matter.

    Args:
        starts: Each graph's first node.
        sizes: Each graph's number of nodes.
        edge_ptr: Where each node's edges start.
        neighbours: The node that each edge leads to.
        edge_digits: Each edge's digit.
        place_values: What the digit of a path's first edge, its second and so on is multiplied by.
        unreachable: The distance of unconnected pairs, below 256. Others are capped at one less.
    """
    longest = sizes.max()
    distances = np.full((len(sizes), longest, longest), unreachable, np.uint8)
    paths = np.zeros(distances.shape if len(place_values) else (0, 0, 0), np.int32)
    queue = np.empty(longest, np.int64)
    for graph, start in enumerate(starts):
        for source in range(sizes[graph]):
            distance = distances[graph, source]
            distance[source] = 0
            queue[0] = source
            visited = 0
            queued = 1
            while visited < queued:
                node = queue[visited]
                visited += 1
                onward = min(distance[node] + 1, unreachable - 1)
                for edge in range(edge_ptr[start + node], edge_ptr[start + node + 1]):
                    neighbour = neighbours[edge] - start
                    is_new = distance[neighbour] == unreachable
                    if is_new:
                        distance[neighbour] = onward
                        queue[queued] = neighbour
                        queued += 1
                    if len(place_values) and distance[neighbour] == onward:
                        path = paths[graph, source, node]
                        if distance[node] < len(place_values):
                            path += edge_digits[edge] * place_values[distance[node]]
                        if is_new or path < paths[graph, source, neighbour]:
                            paths[graph, source, neighbour] = path
    return distances, paths
