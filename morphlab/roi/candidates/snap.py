"""Move a voted boundary to where the pixels put it, as far as they leave no doubt."""

import numpy as np

from ...jit import kernel

REACH = 3.0  # the farthest that the boundary moves, in cells
STEP = 4  # cells over which a blurred step rises
DOUBT = 250.0  # the squared contrast over variance at which pixels get half their say


@kernel
def snapped(distance: np.ndarray, values: np.ndarray, radius: float, generosity: float) -> np.ndarray:
    """Shift a signed distance map towards the level midway between the local inner and outer means.

    Where the pixels are in doubt, it is shifted out by `generosity` instead. Lengths are in cells.
    """
    mixed = min(max(radius / 9, 1.5), REACH)  # nearer cells may lie on the wrong side
    window = int(mixed + 4)
    rows, columns = distance.shape
    sums, line = np.zeros((rows + 1, columns + 1, 6)), np.empty(6)  # summed-area tables
    for y in range(rows):
        line[:] = 0
        for x in range(columns):
            if abs(distance[y, x]) > mixed:
                k, value = 3 * (distance[y, x] < 0), np.float64(values[y, x])
                line[k] += 1
                line[k + 1] += value
                line[k + 2] += value * value
            for k in range(6):
                sums[y + 1, x + 1, k] = sums[y, x + 1, k] + line[k]
    out = distance.copy()
    for y in range(rows):
        top, bottom = max(y - window, 0), min(y + window + 1, rows)
        for x in range(columns):
            if abs(distance[y, x]) > REACH + 1:
                continue
            left, right = max(x - window, 0), min(x + window + 1, columns)
            for k in range(6):
                line[k] = (
                    sums[bottom, right, k] - sums[top, right, k] - sums[bottom, left, k] + sums[top, left, k]
                )
            if line[0] < 1 or line[3] < 1:
                continue
            inner, outer = line[1] / line[0], line[4] / line[3]
            variance = max(line[2] / line[0] - inner**2 + line[5] / line[3] - outer**2, 0.0) / 2
            contrast = inner - outer
            say = contrast**2 / (contrast**2 + DOUBT * variance + 1e-9)
            side = (2 * values[y, x] - inner - outer) * contrast / (contrast**2 + 1e-9)
            pixels = REACH * min(max(side, -1.0), 1.0)
            out[y, x] = say * pixels + (1 - say) * (distance[y, x] + generosity)
    return out


@kernel
def two_levels(distance: np.ndarray, values: np.ndarray, radius: float) -> tuple[float, float, float]:
    """The levels deep inside a boundary and round it, and how far cells stray from the nearer, as a share.

    Cells beside a step between the levels do not count. Those well outside must have the outer level.
    """
    rows, columns = distance.shape
    deep, inner, outer, cores, others = 0.6 * distance.max(), 0.0, 0.0, 1e-9, 1e-9
    for y in range(rows):
        for x in range(columns):
            if distance[y, x] > deep:
                inner, cores = inner + values[y, x], cores + 1
            elif -0.35 * radius < distance[y, x] < -REACH:
                outer, others = outer + values[y, x], others + 1
    inner, outer = inner / cores, outer / others
    middle, squares, count = (inner + outer) / 2, 0.0, 1e-9
    for y in range(STEP, rows - STEP):
        for x in range(STEP, columns - STEP):
            if distance[y, x] > -0.35 * radius:
                around = values[y - STEP, x], values[y + STEP, x], values[y, x - STEP], values[y, x + STEP]
                if (min(around) > middle) == (max(around) > middle):
                    within = distance[y, x] > -REACH and (values[y, x] > middle) == (inner > middle)
                    squares, count = squares + (values[y, x] - (inner if within else outer)) ** 2, count + 1
    return inner, outer, np.sqrt((squares + 1e-9) / count) / (abs(inner - outer) + 1e-9)


@kernel
def likeness(distance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """1 where a cell looks like the seed, at which `values` are 0, and -1 like the band round the object.

    If the two cannot be told apart, it is 1 throughout.
    """
    flat, depth = values.reshape(-1), distance.reshape(-1)
    count, band = 1e-9, 0.0
    for i in range(len(flat)):
        if -4 < depth[i] < -1:
            count, band = count + 1, band + flat[i]
    band /= count
    out = np.ones(values.shape, np.float32)
    result, inner, between = out.reshape(-1), 0, 0
    for i in range(len(flat)):
        result[i] = 1 - 2 * flat[i] / band if band else 1
        inner += depth[i] > 1.5
        between += (depth[i] > 1.5) & (abs(result[i]) < 0.4)
    if between > 0.2 * inner:
        out[:] = 1
    return out
