"""Split a mask into bodies at its necks, and keep those that belong to the object."""

import numpy as np

from ...jit import kernel
from ...shapes.distance import distance_to


def bodies(core: np.ndarray, neck: float) -> np.ndarray:
    """A label from 1 for each cell of `core`, whose outermost cells must be false.

    Two bodies are told apart where the widest ball that can pass between them has less than `neck` times
    the radius of the widest ball in either. So a tube, or a lobe that tapers, is no body of its own.
    """
    depth = distance_to(~core)
    cells = np.flatnonzero(core)
    order = np.argsort((depth.ravel()[cells] * -8).astype(np.int16), kind="stable")
    return _flood(depth, cells[order], neck)


def chosen(faces: np.ndarray, gains: np.ndarray, price: float) -> np.ndarray:
    """Which labels to keep for the most of their `gains`, less `price` for each of `faces` that is cut."""
    if not len(faces):
        return (gains > 0) & (np.arange(len(gains)) > 0)
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    a, b = faces.T
    source, sink, nodes = 0, len(gains), np.arange(1, len(gains))
    wanted, gains = gains[1:] > 0, np.minimum(np.abs(gains[1:]), 2**24)
    rows = np.concatenate([a, b, np.where(wanted, source, nodes)]).astype(np.int32)
    columns = np.concatenate([b, a, np.where(wanted, nodes, sink)]).astype(np.int32)
    room = np.concatenate([np.full(2 * len(a), price), gains]).round().astype(np.int32)
    graph = csr_array((room, (rows, columns)), shape=(sink + 1, sink + 1))
    left = graph - maximum_flow(graph, source, sink).flow
    keep = np.zeros(sink, bool)
    keep[breadth_first_order(left > 0, source, return_predecessors=False)[1:]] = True
    return keep


@kernel
def _flood(depth: np.ndarray, cells: np.ndarray, neck: float) -> np.ndarray:
    """A watershed of `cells`, deepest first, that joins basins as they meet at a wide pass."""
    _, ny, nx = depth.shape
    flat, labels = depth.reshape(-1), np.zeros(depth.size, np.int32)
    parent, peak = np.zeros(len(cells) + 1, np.int32), np.zeros(len(cells) + 1, np.float32)
    count = 0
    for i in cells:
        own, deepest = 0, np.float32(0)
        around = (i - 1, i + 1, i - nx, i + nx, i - ny * nx, i + ny * nx)
        for j in around:
            if labels[j] and flat[j] > deepest:
                own, deepest = labels[j], flat[j]
        if not own:
            own = count = count + 1
            parent[own], peak[own] = own, flat[i]
        while parent[own] != own:
            own = parent[own]
        for j in around:
            other = labels[j]
            while parent[other] != other:
                other = parent[other]
            if other and other != own and flat[i] >= neck * min(peak[own], peak[other]):
                parent[max(own, other)] = min(own, other)  # the earlier basin is the deeper
                own = min(own, other)
        labels[i] = own
    kept = 0
    for label in range(1, count + 1):  # a parent precedes its children, so it already has its final label
        kept += parent[label] == label
        parent[label] = kept if parent[label] == label else parent[parent[label]]
    for i in cells:
        labels[i] = parent[labels[i]]
    return labels.reshape(depth.shape)


@kernel
def contacts(labels: np.ndarray) -> np.ndarray:
    """The two labels at each face between bodies."""
    _, ny, nx = labels.shape
    flat, out, count = labels.reshape(-1), np.empty((3 * labels.size, 2), np.int32), 0
    for i in range(len(flat)):
        if flat[i]:
            for j in (i + 1, i + nx, i + ny * nx):
                if flat[j] and flat[j] != flat[i]:
                    out[count, 0], out[count, 1] = flat[i], flat[j]
                    count += 1
    return out[:count]


@kernel
def spread(labels: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Grow each body by one cell into the `allowed` ones, which must not be the array's outermost."""
    _, ny, nx = labels.shape
    flat, free, out = labels.reshape(-1), allowed.reshape(-1), labels.copy().reshape(-1)
    for i in range(len(flat)):
        if free[i] and not flat[i]:
            for j in (i - 1, i + 1, i - nx, i + nx, i - ny * nx, i + ny * nx):
                if flat[j] and (not out[i] or flat[j] < out[i]):
                    out[i] = flat[j]
    return out.reshape(labels.shape)
