"""What a candidate boundary is judged on. None of it depends on the image's intensity scale.

The image is read on the contour and 1 and 3 steps inside it and 1, 3 and 5 steps outside, where a step is
8% of the candidate's half-width.
"""

import numpy as np

from ...jit import kernel
from ...shapes.contour import area, nearest, normals, perimeter
from . import bits
from .bits import SIDE
from .polygon import POINTS, moments
from .profiles import FLOOR, ROWS, STOPS, F, alike, gap, lean, mean, ripple, sampled, versus

NAMES = (
    # The edge
    "alignment",  # the image changes across the contour, not along it
    "sharpness",  # and changes at the contour, not beside it
    "gaps",  # the share of the contour with no edge
    "edge level",  # how far from the inside's level to the outside's the contour lies
    "mean level",  # the same, of the mean profile
    "edge ripple",  # log change along the contour
    "strength",  # log size of the edge, against the variation round the seed
    "weakest",  # the edge along its weakest sixth
    # Either side of it. Slopes are logs of sizes; a rise is positive if it goes the way of the edge.
    "dark",  # 1 for an object darker than its surroundings, -1 for a brighter one
    "inner slope",
    "outer slope",
    "far slope",
    "inner rise",
    "inner ripple",
    "outer ripple",
    "outer spread",
    "ridge",  # there is a wall outside, beyond which the level comes back
    "blank",  # the share of the outside that was not scanned, such as beyond an ultrasound's fan
    # The interior
    "inner spread",
    "overlap",  # of its histogram with that of the band outside, from 0 to 1
    "inner step",  # log of the largest step on the way from the seed
    "crossing",  # that step against the edge's own
    "mean",  # above the seed's level
    "outside",  # the mean of the band outside
    # The shape
    "bending",
    "corners",
    "roughness",  # log perimeter, against a circle's
    "irregularity",  # 0 for an ellipse
    "elongation",
    "radius",  # log pixels, up to LARGE
    "smallness",
    "cells",  # log radius on its tile
    "border",  # the share of the contour on the image's border
    # The seed. Those that need its size are 0 for a click.
    "depth",  # of the seed's centre, in half-widths
    "covered",  # the share of the seed that lies inside
    "seed ratio",  # log half-width over the seed's radius
    "over seed",  # the candidate is many times the seed's size
    "under seed",  # the candidate is hardly larger than the seed
    "clearance",  # the contour keeps clear of the seed
    "revisit",  # it comes from the second look
)
LARGE = 64.0  # pixels; beyond this radius, size says nothing more
BINS = 16


@kernel
def describe(
    contours: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
    pixels: float,
    seed: np.ndarray,
    seed_radius: float,
    gain: float,
    textured: bool,
    revisit: bool,
) -> np.ndarray:
    """A row of `NAMES` for each contour on a tile with `pixels` to a cell.

    A click has a radius of 0. `gain` is this tile's unit over that of the seed's own. An image that is not
    `textured` round the seed has nothing blank, since all of it may be flat.
    """
    out, weights = np.empty((len(contours), len(NAMES)), F), np.empty(POINTS, F)
    y = x = seed_level = 0.0
    for k in range(len(seed)):
        row = min(max(int(seed[k, 0] + 0.5), 0), SIDE - 1)
        column = min(max(int(seed[k, 1] + 0.5), 0), SIDE - 1)
        y, x = y + seed[k, 0] / len(seed), x + seed[k, 1] / len(seed)
        seed_level += values[row, column] / len(seed)
    for c in range(len(contours)):
        contour, outward = contours[c], normals(contours[c])
        size, length, mask = area(contour), perimeter(contour), bits.inside(contour)
        half_width, radius = 2 * size / length, np.sqrt(size / np.pi)
        border = _weigh(contour, bounds, weights)
        table = sampled(values, contour, outward, max(0.08 * half_width, 0.7), y, x)
        inside = _interior(values, mask, 1 + int(radius / 7))
        row_of_features = (
            _appearance(table, weights, inside, seed_level, gain, textured)
            + _bends(outward)
            + _form(contour, length)
            + (np.log(min(radius * pixels, LARGE)), 4 / (radius * pixels + 1), np.log(radius), border)
            + _seeding(contour, mask, half_width, y, x, seed, seed_radius)
            + (1.0 * revisit,)
        )
        for k in range(len(NAMES)):
            out[c, k] = row_of_features[k]
    return out


@kernel
def _appearance(
    table: np.ndarray, w: np.ndarray, inside: np.ndarray, seed_level: float, gain: float, textured: bool
) -> tuple[float, ...]:
    in3, in1, on, out1, out3, out5 = table[0], table[1], table[2], table[3], table[4], table[5]
    level, spread = _level_and_spread(inside)
    band, levels, outsides = np.empty(POINTS, F), np.empty(POINTS, F), np.empty(POINTS, F)
    sharpness = ridge = blank = F(0)
    for i in range(POINTS):
        band[i], levels[i], rise = (out1[i] + out3[i]) * F(0.5), level, abs(out1[i] - in1[i])
        sharpness += w[i] * rise / (rise + abs(in1[i] - in3[i]) + abs(out3[i] - out1[i]) + FLOOR)
        up, down = out1[i] - in3[i], out1[i] - out5[i]
        ridge += w[i] * (abs(up) * down + abs(down) * up) / (up * up + down * down + FLOOR * FLOOR)
        blank += w[i] * F(abs(out5[i] - out3[i]) < F(1e-3))
    outside = mean(band, w)
    for i in range(POINTS):
        outsides[i] = outside
    sign, edge, wide = 1.0 if outside > level else -1.0, gap(out1, in1, w), gap(out3, in3, w)
    m0, m1, m3, m4, m5 = mean(in3, w), mean(in1, w), mean(out1, w), mean(out3, w), mean(out5, w)
    travel = FLOOR + abs(m0 - level) + abs(m1 - m0) + abs(m3 - m1) + abs(m4 - m3) + abs(m5 - m4)
    step, crossing = _steps(table, w, seed_level)
    return (
        versus(out1, in1, table[6], table[7], w),
        np.float64(sharpness),
        alike(out1, in1, w, 0.3 * edge),
        versus(on, levels, on, out3, w),
        sign * (mean(on, w) - level) / travel,
        np.log(ripple(on, w)),
        np.log(min(max(wide * gain, 0.1), 100.0)) / 2,
        _weakest(out1, in1, w, edge),
        lean(band, levels, w, 0.2 * gap(band, levels, w)),
        np.log(gap(in1, in3, w)),
        np.log(gap(out3, out1, w)),
        np.log(gap(out5, out3, w)),
        sign * lean(in1, in3, w, 0.3 * wide),
        np.log(ripple(in3, w)),
        np.log(ripple(out3, w)),
        np.log(gap(band, outsides, w)),
        sign * ridge,
        np.float64(blank * textured),
        np.log(spread),
        _overlap(inside, out1, out3, w),
        np.log(step),
        crossing,
        level,
        outside,
    )


@kernel
def _weakest(outer: np.ndarray, inner: np.ndarray, w: np.ndarray, edge: float) -> float:
    rises, arc = np.empty(POINTS, F), POINTS // 6
    for i in range(POINTS):
        rise = abs(outer[i] - inner[i])
        rises[i] = rise / (rise + F(edge)) if w[i] else F(0.5)
    total = F(0)
    for i in range(POINTS - arc, POINTS):
        total += rises[i]
    least = total
    for i in range(POINTS):
        total += rises[i] - rises[i - arc]
        least = min(least, total)
    return np.float64(least / arc)


@kernel
def _form(contour: np.ndarray, length: float) -> tuple[float, float, float]:
    size, _, _, yy, yx, xx = moments(contour)
    spread = np.sqrt(max(yy * xx - yx * yx, 1e-6))
    irregularity, elongation = 1 - size / (4 * np.pi * spread), 1 - 2 * spread / (yy + xx + 1e-6)
    roughness = np.log(length * length / (4 * np.pi * size))
    return roughness, np.sqrt(max(irregularity, 0.0)), np.sqrt(max(elongation, 0.0))


@kernel
def _weigh(contour: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> float:
    """Fill `weights`, leaving out the points on the image's border. Returns the share left out."""
    used = 0
    for i in range(POINTS):
        y, x = contour[i, 0], contour[i, 1]
        weights[i] = min(min(y - bounds[0], bounds[2] - y), min(x - bounds[1], bounds[3] - x)) > 0.6
        used += weights[i] > 0
    for i in range(POINTS):
        weights[i] /= F(max(used, 1))
    return 1 - used / POINTS


@kernel
def _interior(values: np.ndarray, mask: np.ndarray, stride: int) -> np.ndarray:
    found, count = np.empty((SIDE // stride + 1) ** 2, F), 0
    for y in range(0, SIDE, stride):
        if mask[y]:
            for x in range(0, SIDE, stride):
                found[count] = values[y, x]
                count += bits.has(mask, y, x)
    return found[:count]


@kernel
def _level_and_spread(inside: np.ndarray) -> tuple[float, float]:
    total = roots = F(0)
    for i in range(len(inside)):
        total += inside[i]
    level = total / F(max(len(inside), 1))
    for i in range(len(inside)):
        roots += np.sqrt(abs(inside[i] - level))
    return np.float64(level), (roots / max(len(inside), 1)) ** 2 + FLOOR


@kernel
def _overlap(inside: np.ndarray, out1: np.ndarray, out3: np.ndarray, w: np.ndarray) -> float:
    inner, outer, shared = np.zeros(BINS, F), np.zeros(BINS, F), 0.0
    for i in range(len(inside)):
        inner[_bin(inside[i])] += F(1) / F(len(inside))
    for i in range(POINTS):
        outer[_bin(out1[i])] += w[i] * F(0.5)
        outer[_bin(out3[i])] += w[i] * F(0.5)
    for k in range(BINS):
        shared += 2 * inner[k] * outer[k] / (inner[k] + outer[k] + 1e-6)
    return shared


@kernel
def _bin(value: float) -> np.uint8:
    """Bins are narrow near the object's level."""
    return np.uint8((value / (abs(value) + F(0.7)) + F(1)) * F(BINS / 2 - 1e-3))


@kernel
def _steps(table: np.ndarray, w: np.ndarray, seed_level: float) -> tuple[float, float]:
    way, roots, crossing = table[ROWS - STOPS :], F(0), F(0)
    for i in range(POINTS):
        near = max(abs(way[1, i] - F(seed_level)), abs(way[2, i] - way[0, i]))
        most = max(near, max(abs(way[3, i] - way[1, i]), abs(way[4, i] - way[2, i])))
        roots += w[i] * np.sqrt(most)
        crossing += w[i] * most / (most + abs(table[3, i] - table[1, i]) + FLOOR)
    return np.float64(roots * roots + FLOOR), np.float64(crossing)


@kernel
def _bends(outward: np.ndarray) -> tuple[float, float]:
    bending = corners = 0.0
    for i in range(POINTS):
        bending += 1 - outward[i, 0] * outward[i - 2, 0] - outward[i, 1] * outward[i - 2, 1]
        corners += (1 - outward[i, 0] * outward[i - 3, 0] - outward[i, 1] * outward[i - 3, 1]) ** 2
    return np.log(bending / POINTS + 0.01), np.log(corners / POINTS + 0.005)


@kernel
def _seeding(
    contour: np.ndarray,
    mask: np.ndarray,
    half_width: float,
    y: float,
    x: float,
    seed: np.ndarray,
    radius: float,
) -> tuple[float, ...]:
    _, dy, dx = nearest(contour, y, x)
    distance, covered = np.hypot(dy, dx) * (1 if _holds(mask, y, x) else -1), 0.0
    for k in range(len(seed)):
        covered += _holds(mask, seed[k, 0], seed[k, 1]) / len(seed)
    depth = min(max(distance / half_width, -1.0), 1.0)
    if not radius:
        return depth, covered, 0.0, 0.0, 0.0, 0.0
    ratio, clearance = np.log(half_width / radius), np.log(max(distance, 0.05) / radius)
    return (
        depth,
        covered,
        min(ratio, 2.5),
        min(max(ratio - 1.6, 0.0), 1.2),
        max(0.5 - ratio, 0.0),
        min(max(clearance, -0.1), 0.25),
    )


@kernel
def _holds(mask: np.ndarray, y: float, x: float) -> bool:
    return -0.5 < y < SIDE - 0.5 and -0.5 < x < SIDE - 0.5 and bits.has(mask, int(y + 0.5), int(x + 0.5))
