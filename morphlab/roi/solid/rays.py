"""Stiff surfaces that every ray from a centre crosses once. They bridge gaps in a boundary."""

from functools import cache

import numpy as np

from ...jit import kernel
from ...shapes.mesh import read_at
from ...shapes.region import Field

LATITUDES, LONGITUDES = 17, 32  # an odd count puts the middle circle in the centre's slice
RADII = np.geomspace(0.25, 3, 40)  # in units of the object's radius


class Rays:
    """Rays from `centre` through a grid of `shape`, for an object of about `radius` cells."""

    def __init__(self, shape: tuple[int, ...], centre: np.ndarray, radius: float) -> None:
        self._points = (_spokes() * radius + centre).astype(np.float32)
        self._within = ((self._points > -0.5) & (self._points < np.array(shape) - 0.5)).all(axis=1)
        z, y, x = (
            axis.astype(np.float32)
            for axis in np.ix_(*(np.arange(n) - c for n, c in zip(shape, centre, strict=True)))
        )
        across = np.hypot(y, x)
        self._latitude = np.arctan2(across, z) * np.float32(LATITUDES / np.pi) - np.float32(0.5)
        self._longitude = np.arctan2(y, x)[0] * np.float32(LONGITUDES / 2 / np.pi) + np.float32(LONGITUDES)
        self._distance, self._radius = np.sqrt(across * across + z * z), radius

    def read(self, values: np.ndarray, beyond: float | None = None) -> np.ndarray:
        """A map along the rays, as (latitude, longitude, radius). Past the grid it is `beyond`, if given."""
        along = read_at(Field(values, (0, 0, 0)), self._points)
        if beyond is not None:
            along[~self._within] = beyond
        return along.reshape(LATITUDES, LONGITUDES, -1)

    def enclosed(self, cost: np.ndarray, stiffness: float) -> np.ndarray:
        """The cells inside a surface of about the least `cost`, where each step in radius costs too."""
        belief = _beliefs(np.ascontiguousarray(cost, np.float32), stiffness)
        reach = (RADII[belief.argmin(axis=-1)] * self._radius).astype(np.float32)
        return _inside(reach, self._latitude, self._longitude, self._distance)


@cache
def _spokes() -> np.ndarray:
    down = (np.arange(LATITUDES)[:, None] + 0.5) * np.pi / LATITUDES
    turn = np.arange(LONGITUDES) * 2 * np.pi / LONGITUDES
    unit = np.broadcast_arrays(np.cos(down), np.sin(down) * np.sin(turn), np.sin(down) * np.cos(turn))
    return (np.stack(unit, axis=-1)[:, :, None] * RADII[:, None]).reshape(-1, 3)


@kernel
def _beliefs(cost: np.ndarray, stiffness: float) -> np.ndarray:
    """Tree-reweighted min-sum messages, passed both ways round every parallel and every meridian."""
    rows, columns, n = cost.shape
    belief, heard = cost.copy(), np.zeros((4, rows, columns, n), np.float32)
    said, told = np.empty(n + 6, np.float32), np.empty(n, np.float32)
    for sweep in range(16):
        way = sweep % 4
        sign = 1 - 2 * (way % 2)
        for a in range(rows):
            i = a if sign > 0 else rows - 1 - a
            for b in range(columns):
                j = b if sign > 0 else columns - 1 - b
                k, m, slot, price = i + sign, j, way, np.float32(stiffness)
                if way < 2:  # parallels shrink towards the poles
                    k, m, price = (
                        i,
                        (j + sign) % columns,
                        np.float32(stiffness / np.sin((i + 0.5) * np.pi / rows)),
                    )
                elif not 0 <= k < rows:
                    k, m, slot = i, (j + columns // 2) % columns, way ^ 1
                least = np.float32(np.inf)
                for r in range(n):
                    said[r + 3] = np.float32(0.5) * belief[i, j, r] - heard[way ^ 1, i, j, r]
                    least = min(least, said[r + 3])
                for r in range(3):
                    said[r] = said[n + 3 + r] = 1e9
                for r in range(n):
                    one = min(said[r + 2], said[r + 4]) + price
                    two = min(said[r + 1], said[r + 5]) + np.float32(3) * price
                    three = min(said[r], said[r + 6]) + np.float32(6) * price
                    told[r] = min(min(said[r + 3], one), min(two, three)) - least
                for r in range(n):
                    belief[k, m, r] += told[r] - heard[slot, k, m, r]
                    heard[slot, k, m, r] = told[r]
    return belief


@kernel
def _inside(
    reach: np.ndarray, latitude: np.ndarray, longitude: np.ndarray, distance: np.ndarray
) -> np.ndarray:
    rows, columns = reach.shape
    out, farthest = np.zeros(distance.shape, np.bool_), reach.max()
    for z in range(distance.shape[0]):
        for y in range(distance.shape[1]):
            for x in range(distance.shape[2]):
                if distance[z, y, x] < farthest:
                    u, v = min(max(latitude[z, y, x], 0), rows - 1.001), longitude[y, x]
                    i, j, k = int(u), int(v) % columns, (int(v) + 1) % columns
                    u, v = u - i, v - int(v)
                    upper = (1 - v) * reach[i, j] + v * reach[i, k]
                    lower = (1 - v) * reach[i + 1, j] + v * reach[i + 1, k]
                    out[z, y, x] = distance[z, y, x] < (1 - u) * upper + u * lower
    return out
