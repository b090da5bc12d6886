"""Smoothing, gradients and edge maps. Neither paper names its edge detector; ours is Canny's."""

from functools import lru_cache

import numpy as np

from ..jit import kernel
from ..shapes.components import components
from ..shapes.distance import distance_to


def blur(values: np.ndarray, sigma: float, ndim: int | None = None) -> np.ndarray:
    """Gaussian smoothing along the first `ndim` axes (all by default), repeating the edge, as float32."""
    out = np.ascontiguousarray(values, np.float32)
    if sigma > 0:
        before = 1
        for n in values.shape[:ndim]:
            out = _convolve(out.reshape(before, -1), values.size // before // n, _gaussian(float(sigma)))
            before *= n
    return out.reshape(values.shape)


def gradient(values: np.ndarray) -> np.ndarray:
    """Central differences along each axis, stacked first, repeating the edge."""
    values = np.ascontiguousarray(values, np.float32)
    out, before = np.empty((values.ndim, *values.shape), np.float32), 1
    for axis, n in enumerate(values.shape):
        lines = _convolve(values.reshape(before, -1), values.size // before // n, _DIFFERENCE)
        out[axis], before = lines.reshape(values.shape), before * n
    return out


def edge_strength(grey: np.ndarray, sigma: float) -> np.ndarray:
    """The squared gradient magnitude of the smoothed image."""
    slope = gradient(blur(grey, sigma))
    return (slope * slope).sum(axis=0)


def edge_map(grey: np.ndarray, sigma: float, threshold: float = 0.2) -> np.ndarray:
    """Canny's edges, in 2D or 3D.

    An edge starts where the gradient exceeds `threshold` times its 99th percentile, and goes on while it
    exceeds half of that.
    """
    slope = gradient(blur(grey, sigma))
    size = np.sqrt((slope * slope).sum(axis=0))
    high = threshold * (np.percentile(size, 99) or size.max())
    shape = (1,) * (3 - grey.ndim) + grey.shape
    crests = _crests(size.reshape(shape), slope.reshape(-1, *shape), high / 2).reshape(grey.shape)
    joined = crests.copy()  # thickened, because a thin edge connects through corners
    for axis in range(grey.ndim):
        along = np.moveaxis(joined, axis, 0)
        along[1:] |= along[:-1].copy()
    labels, sizes = components(joined)
    strong = np.zeros(len(sizes), bool)
    strong[labels[crests & (size > high)]] = True
    return crests & strong[labels]


def edge_distance(edges: np.ndarray) -> np.ndarray:
    """The distance to the nearest edge: MetaMorphs' "shape image". With no edge at all, it is flat."""
    return np.minimum(distance_to(edges), np.float32(sum(edges.shape)))


_DIFFERENCE = np.array([-0.5, 0, 0.5], np.float32)


@lru_cache(maxsize=64)
def _gaussian(sigma: float) -> np.ndarray:
    reach = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


@kernel
def _convolve(rows: np.ndarray, stride: int, weights: np.ndarray) -> np.ndarray:
    """Correlate each row with `weights`, whose taps lie `stride` entries apart."""
    count, n = rows.shape
    margin = len(weights) // 2 * stride
    out = np.zeros((count, n), np.float32)
    padded = np.empty(n + 2 * margin, np.float32)
    for row in range(count):
        source, target = rows[row], out[row]
        for offset in range(0, margin, stride):
            for i in range(stride):
                padded[offset + i], padded[margin + n + offset + i] = source[i], source[n - stride + i]
        middle = padded[margin:]
        for i in range(n):
            middle[i] = source[i]
        for tap in range(len(weights)):
            shifted, weight = padded[tap * stride :], weights[tap]
            for i in range(n):
                target[i] += weight * shifted[i]
    return out


@kernel
def _crests(size: np.ndarray, slope: np.ndarray, floor: float) -> np.ndarray:
    """Cells above `floor` whose gradient is no smaller than at the neighbours up and down it."""
    nz, ny, nx = size.shape
    out = np.zeros(size.shape, np.bool_)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                here = size[z, y, x]
                if here <= floor:
                    continue
                dz = int(np.rint(1.3 * slope[0, z, y, x] / here)) if len(slope) == 3 else 0
                dy = int(np.rint(1.3 * slope[-2, z, y, x] / here))
                dx = int(np.rint(1.3 * slope[-1, z, y, x] / here))
                up = size[
                    min(max(z + dz, 0), nz - 1), min(max(y + dy, 0), ny - 1), min(max(x + dx, 0), nx - 1)
                ]
                down = size[
                    min(max(z - dz, 0), nz - 1), min(max(y - dy, 0), ny - 1), min(max(x - dx, 0), nx - 1)
                ]
                out[z, y, x] = here > up and here >= down
    return out
