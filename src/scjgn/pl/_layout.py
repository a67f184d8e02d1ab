"""Where the genes of a graph go.

Each connected part is laid out by stress majorisation, which makes distances on the page follow
those in the graph. The parts are packed around the largest, and crowded genes are pushed apart.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

_N_PIVOTS = 40
# Pairs of genes times sweeps: large graphs get fewer sweeps.
_WORK = 6e7


def _classical_scaling(distance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a rough layout, from the distances to a few genes."""
    squares = distance[:, rng.permutation(len(distance))[:_N_PIVOTS]].astype(float) ** 2
    squares -= squares.mean(0)
    squares -= squares.mean(1, keepdims=True)
    left, values, _ = np.linalg.svd(squares, full_matrices=False)
    points = left[:, :2] * np.sqrt(values[:2])
    return points * distance.mean() / np.abs(points).mean() / 3


def _stress_layout(lengths: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Minimise the sum over pairs of (distance on the page / distance in the graph - 1)^2."""
    n_genes = lengths.shape[0]
    if n_genes < 3:
        return np.array([[0, 0], [0.9, 0.4]])[:n_genes]
    distance = csgraph.dijkstra(lengths, directed=True).astype(np.float32)
    points = _classical_scaling(distance, rng) + rng.normal(0, 0.1, (n_genes, 2))
    points = points.astype(np.float32)
    np.fill_diagonal(distance, np.inf)
    inverse = 1 / distance
    weight = inverse**2
    total = weight.sum(1, keepdims=True)
    for _ in range(int(np.clip(_WORK / n_genes**2, 10, 50 if n_genes < 8 else 300))):
        norms = (points**2).sum(1)
        push = points @ (-2 * points.T)
        push += norms[:, None]
        push += norms
        np.sqrt(np.maximum(push, 1e-4, out=push), out=push)
        np.divide(inverse, push, out=push)
        target = (weight @ points + push.sum(1, keepdims=True) * points - push @ points) / total
        points += 0.8 * (target - points)
    return points - points.mean(0)


def _pack(parts: list[np.ndarray], outlines: list[np.ndarray], aspect: float) -> list[np.ndarray]:
    """Move each part to the free place nearest the centre, on a grid of half an edge's length."""
    cells = [np.unique(np.rint(2 * outline).astype(int), axis=0) for outline in outlines]
    reach = max(np.abs(own).max() for own in cells) + 2
    radius = int(2 * reach + 2 * np.sqrt(sum((np.ptp(own, axis=0) + 3).prod() for own in cells)))
    taken = np.zeros((2 * (radius + reach) + 1,) * 2, dtype=bool)
    places = np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius
    places = places[np.argsort((np.abs(places / [aspect, 1]) ** 6).sum(1), kind="stable")]
    places += radius + reach
    around = np.argwhere(np.ones((3, 3))) - 1
    moved = []
    for points, own in zip(parts, cells, strict=True):
        for batch in np.split(places, range(2000, len(places), 2000)):
            if len(free := batch[~taken[tuple((batch[:, None] + own).T)].any(0)]):
                break
        taken[tuple((free[0] + own[:, None] + around).T)] = True
        moved.append(points + free[0] / 2)
    return moved


def _outline(points: np.ndarray, lengths: sparse.csr_array) -> np.ndarray:
    """Return points along a part's edges and inside it, so that no other part is put there."""
    source, target = (points[end] for end in lengths.nonzero())
    along = [source + step * (target - source) for step in (0.25, 0.5)]
    return np.vstack([*along, *(share * points for share in np.linspace(0, 1, 20))])


def _fill(points: np.ndarray, size: np.ndarray, max_scale: float) -> np.ndarray:
    """Centre points in a box, as large as they fit, stretched one way by at most a half."""
    scale = np.minimum(size / np.maximum(np.ptp(points, axis=0), 1e-9), max_scale)
    middle = (points.min(0) + points.max(0)) / 2
    return (points - middle) * np.minimum(scale, 1.5 * scale.min()) + size / 2


def _spread(points: np.ndarray, size: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Push genes apart, within the box, until each has an ellipse of this size to itself."""
    room = room * min(1, np.sqrt(0.6 * size.prod() / (len(points) * room.prod())))
    points = points / room
    for _ in range(200 if len(points) < 300 else 20):
        first, second = KDTree(points).query_pairs(0.97, output_type="ndarray").T
        if not len(first):
            break
        apart = points[first] - points[second] + 1e-6
        length = np.linalg.norm(apart, axis=1, keepdims=True)
        step = 0.25 * (1 - length) * apart / length
        np.add.at(points, first, step)
        np.add.at(points, second, -step)
        points = points.clip(0, size / room)
    return points * room


def graph_layout(
    pairs: np.ndarray, n_genes: int, size: np.ndarray, room: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each gene's place in a box of this size, with room for its label where possible."""
    # Before scipy 1.15, csgraph takes only 32-bit indices.
    source, target = np.vstack([pairs, pairs[:, ::-1]]).T.astype(np.int32)
    degree = np.bincount(source, minlength=n_genes)
    # Edges between busy genes are longer, which opens up dense clusters.
    length = ((degree[source] + degree[target]) / 2) ** 0.3
    lengths = sparse.csr_array((length, (source, target)), shape=(n_genes, n_genes))
    _, part = csgraph.connected_components(lengths, directed=False)
    by_size = np.argsort(-np.bincount(part), kind="stable")
    members = [np.flatnonzero(part == i).astype(np.int32) for i in by_size]
    graphs = [lengths[genes][:, genes] for genes in members]
    parts = [_stress_layout(graph, rng) for graph in graphs]
    outlines = [_outline(*each) for each in zip(parts, graphs, strict=True)]
    points = np.empty((n_genes, 2))
    points[np.concatenate(members)] = np.vstack(_pack(parts, outlines, size[0] / size[1]))
    return _spread(_fill(points, size, max_scale=3 * room[0]), size, room)


def wheel_layout(n_spokes: int, size: np.ndarray) -> np.ndarray:
    """Return the centre of a box, then places on a ring around it, clockwise from the top."""
    angles = 2 * np.pi * (np.arange(n_spokes) + 0.5) / max(n_spokes, 2)
    ring = (
        np.column_stack([np.sin(angles), np.cos(angles)]) * np.minimum(size, 1.6 * size.min()) / 2
    )
    return np.vstack([[0, 0], ring]) + size / 2
