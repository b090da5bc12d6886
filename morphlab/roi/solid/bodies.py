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
    count = len(gains)
    both_ways = np.concatenate([faces, faces[:, ::-1]]).astype(np.int64)
    arcs, areas = np.unique(both_ways @ (count, 1), return_counts=True)
    tails, heads = np.divmod(arcs, count)
    starts, reverse = (
        np.searchsorted(tails, np.arange(count + 1)),
        np.searchsorted(arcs, heads * count + tails),
    )
    keep = _cut(starts, heads, reverse, areas * float(price), gains.astype(float))
    keep[0] = False
    return keep


@kernel
def _cut(
    starts: np.ndarray, heads: np.ndarray, reverse: np.ndarray, room: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Edmonds and Karp's minimum cut: gains flow to losses, and the nodes that they can still reach are kept.

    SciPy's holds the GIL, and takes longer to set up than these small graphs take to solve.
    """
    queue, came = np.empty(len(gains), np.int64), np.empty(len(gains), np.int64)
    while True:
        reached = gains > 0
        sources = np.flatnonzero(reached)
        first, last = 0, len(sources)
        queue[:last] = sources
        while first < last and gains[queue[first]] >= 0:
            for arc in range(starts[queue[first]], starts[queue[first] + 1]):
                if room[arc] > 0 and not reached[heads[arc]]:
                    reached[heads[arc]], came[heads[arc]], queue[last] = True, arc, heads[arc]
                    last += 1
            first += 1
        if first == last:
            return reached
        node, flow, path = queue[first], -gains[queue[first]], []
        while gains[node] <= 0:
            path.append(came[node])
            node, flow = heads[reverse[came[node]]], min(flow, room[came[node]])
        flow = min(flow, gains[node])
        gains[node] -= flow
        gains[queue[first]] += flow
        for arc in path:
            room[arc] -= flow
            room[reverse[arc]] += flow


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
