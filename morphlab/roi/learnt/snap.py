"""What the image's own pixels add to a boundary that was predicted on a coarser grid."""

import numpy as np

from ...jit import kernel

DOUBT = 100.0  # the squared contrast over variance at which the pixels get half the weight
MIXED = 0.5  # within this many of the prediction's cells, a pixel may lie on the wrong side of its boundary


def snapped(distance: np.ndarray, values: np.ndarray, cell: float) -> np.ndarray:
    """Shift a signed distance map towards the level midway between the local inner and outer means.

    It moves only where both sides are even. `cell` is the width of one of the prediction's cells, in ours.
    """
    mixed = 1.5 + MIXED * cell
    return _snapped(distance, values, mixed, max(int(mixed), 3), DOUBT)


@kernel
def _snapped(distance: np.ndarray, values: np.ndarray, mixed: float, block: int, doubt: float) -> np.ndarray:
    """The means are those of a band on each side, in the 5 x 5 blocks of pixels round each pixel's own."""
    rows, columns = distance.shape
    sums = np.zeros((rows // block + 5, columns // block + 5, 6))
    for y in range(rows):
        for x in range(columns):
            if mixed < abs(distance[y, x]) < 2 * mixed + 1:
                i, j, k, value = (
                    y // block + 2,
                    x // block + 2,
                    3 * (distance[y, x] < 0),
                    np.float64(values[y, x]),
                )
                sums[i, j, k] += 1
                sums[i, j, k + 1] += value
                sums[i, j, k + 2] += value * value
    out, near = distance.copy(), np.zeros(sums.shape)
    for y in range(rows):
        for x in range(columns):
            if abs(distance[y, x]) > mixed + 1:
                continue
            i, j = y // block, x // block
            if near[i, j, 0] == 0:
                for di in range(5):
                    for dj in range(5):
                        for k in range(6):
                            near[i, j, k] += sums[i + di, j + dj, k]
            if near[i, j, 0] < 4 or near[i, j, 3] < 4:
                continue
            inner, outer = near[i, j, 1] / near[i, j, 0], near[i, j, 4] / near[i, j, 3]
            variance = (
                max(near[i, j, 2] / near[i, j, 0] - inner**2 + near[i, j, 5] / near[i, j, 3] - outer**2, 0.0)
                / 2
            )
            contrast = inner - outer
            weight = contrast**2 / (contrast**2 + doubt * variance + 1e-9)
            side = (2 * values[y, x] - inner - outer) * contrast / (contrast**2 + 1e-9)
            out[y, x] = weight * mixed * min(max(side, -1.0), 1.0) + (1 - weight) * distance[y, x]
    return out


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
