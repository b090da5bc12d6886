"""What the image's own pixels add to a boundary that was predicted on a coarser grid."""

import numpy as np

from ...jit import kernel

DOUBT = 100.0  # the squared contrast over variance at which the pixels get half the weight
MIXED = 0.5  # within this many of the prediction's cells, a pixel may lie on the wrong side of its boundary


def telling(distance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mix of channels along which the two sides of a boundary differ. A plain mean may show nothing."""
    if values.shape[-1] == 1:
        return values[..., 0]
    inner, band = values[distance > 0], values[(distance > -5) & (distance < 0)]
    mix = inner.mean(axis=0) - band.mean(axis=0) if len(inner) and len(band) else np.ones(values.shape[-1])
    return values @ (mix / (np.abs(mix).sum() or 1)).astype(np.float32)


def snapped(distance: np.ndarray, values: np.ndarray, cell: float) -> np.ndarray:
    """Shift a signed distance map towards the level midway between the local inner and outer means.

    It moves only where both sides are even. `cell` is the width of one of the prediction's cells, in ours.
    """
    mixed = 1.5 + MIXED * cell
    shape = (1,) * (3 - distance.ndim) + distance.shape
    level, values = (np.ascontiguousarray(array, np.float32).reshape(shape) for array in (distance, values))
    block, out = max(int(mixed), 3), level.copy()
    sums, totals = np.zeros((2, shape[0] // block + 3, shape[1] // block + 5, shape[2] // block + 5, 6))
    _snap(out, values, mixed, block, sums, totals)
    return out.reshape(distance.shape)


@kernel
def _snap(
    distance: np.ndarray, values: np.ndarray, mixed: float, block: int, sums: np.ndarray, totals: np.ndarray
) -> None:
    """The means are those of a band on each side, in the blocks of cells round each cell's own."""
    nz, ny, nx = distance.shape
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if mixed < abs(distance[z, y, x]) < 2 * mixed + 1:
                    own = sums[z // block + 1, y // block + 2, x // block + 2, 3 * (distance[z, y, x] < 0) :]
                    own[0] += 1
                    own[1] += values[z, y, x]
                    own[2] += np.float64(values[z, y, x]) ** 2
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if abs(distance[z, y, x]) > mixed + 1:
                    continue
                i, j, k = z // block, y // block, x // block
                near = totals[i, j, k]
                if near[0] + near[3] == 0:
                    for n in range(75):
                        for m in range(6):
                            near[m] += sums[i + n // 25, j + n // 5 % 5, k + n % 5, m]
                if near[0] < 4 or near[3] < 4:
                    continue
                inner, outer = near[1] / near[0], near[4] / near[3]
                variance = max(near[2] / near[0] - inner**2 + near[5] / near[3] - outer**2, 0.0) / 2
                contrast = inner - outer
                weight = contrast**2 / (contrast**2 + DOUBT * variance + 1e-9)
                side = (2 * values[z, y, x] - inner - outer) * contrast / (contrast**2 + 1e-9)
                distance[z, y, x] += weight * (mixed * min(max(side, -1.0), 1.0) - distance[z, y, x])


def likeness(distance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """1 where a cell looks like most of the object, and -1 like the band round it.

    If the two cannot be told apart, it is 1 throughout.
    """
    inner, band = values[distance > 1.5], values[(distance > -4) & (distance < -1)]
    if len(inner) and len(band) and (contrast := band.mean() - (own := np.median(inner))):
        found = 1 - 2 * (values - own) / contrast
        if np.mean(np.abs(found[distance > 1.5]) < 0.4) <= 0.2:
            return found
    return np.ones_like(values)
