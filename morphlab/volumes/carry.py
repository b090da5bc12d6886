"""One step of propagation: start from an object's boundary in one plane, and find it in another."""

from collections.abc import Mapping

import numpy as np

from ..evolution import Method, Outcome, Status, converge, joined
from ..features.view import Frame, Scene
from ..jit import kernel
from ..shapes.contour import area, normals, perimeter, resample
from ..shapes.prompt import Previous, Prompt
from ..shapes.raster import fill
from ..shapes.region import Region
from ..shapes.request import shared_out

PATCH, SLACK = 24, 8  # the cells that are compared round the object, and the most that they may have shifted
LEAST_CONFIDENCE = 0.4
AFRESH_CONFIDENCE, MOST_GROWTH = 0.7, 3.5
LEAST_DICE = 0.6  # with the plane before, for methods that give no confidence


def carry(
    method: Method,
    source: Scene,
    outcome: Outcome,
    target: Scene,
    *,
    marks: Mapping[str, np.ndarray] | None = None,
) -> tuple[Outcome, bool]:
    """What `outcome` in `source` becomes in `target`, and whether that is likely to be the same object.

    Of an object in several pieces, those that end are dropped, unless all do.
    """
    pieces = sorted((c for c in outcome.contours if area(c) > 0), key=area, reverse=True)
    starts = [_start(source, c, target) for c in pieces if area(c) >= area(pieces[0]) / 50]
    shares = shared_out(marks or {}, [seed for seed, _ in starts], [])
    found, good = [], []
    for (seed, previous), share in zip(starts, shares, strict=True):
        prompt = Prompt(seed, sized=False, previous=previous, **share)
        found.append(converge(target, {"": [prompt]}, method)[""])
        if len(prompt.through) or len(prompt.include) or _continues(found[-1], previous, target):
            good.append(found[-1])
    return joined(good or found), bool(good)


def afresh(method: Method, outcome: Outcome, target: Scene) -> Outcome | None:
    """A search with `outcome` as a mere seed, for an object that has changed too much to be carried."""
    if outcome.confidence is None:
        return None
    found, before = converge(target, {"": [Prompt(outcome.region, sized=False)]}, method)[""], outcome.region
    plausible = (
        found.region.overlap(before) > before.size / 2 and found.region.size < MOST_GROWTH * before.size
    )
    return found if plausible and (found.confidence or 0) >= AFRESH_CONFIDENCE else None


def registered(source: Scene, contour: np.ndarray, target: Scene) -> tuple[np.ndarray, float, float]:
    """The shift that best lays `source` on `target` round a contour, their correlation, and its spread."""
    low, high = contour.min(axis=0), contour.max(axis=0)
    step = max(((high - low) * source.spacing).max() * 1.3, PATCH) / PATCH / source.spacing
    before, after = (
        scene.read(Frame((low + high - step * (side - 1)) / 2, step, (side, side))).mean(axis=-1, dtype=float)
        for scene, side in ((source, PATCH), (target, PATCH + 2 * SLACK))
    )
    down, right, match, spread = _best_shift(before, after)
    return step * (down, right), match, spread


def _start(source: Scene, contour: np.ndarray, target: Scene) -> tuple[Region, Previous]:
    """The seed is the old shape less its rim, which may no longer be in the object."""
    shift, match, spread = registered(source, contour, target)
    contour = resample(contour, 48)
    moved = contour + shift
    seed = fill([moved - normals(moved) * (0.7 * area(moved) / perimeter(moved))], target.shape)
    if not seed.size:
        y, x = np.clip(np.rint(moved.mean(axis=0)), 0, np.subtract(target.shape, 1)).astype(int).tolist()
        seed = Region(np.ones((1, 1), bool), (y, x))
    before = np.clip(np.rint(seed.spread(24) - shift), 0, np.subtract(source.shape, 1))
    return seed, Previous(moved, source.colour(before), spread, match)


def _continues(found: Outcome, previous: Previous, target: Scene) -> bool:
    if found.status in (Status.COLLAPSED, Status.LEAKED):
        return False
    if found.confidence is not None:
        return found.confidence >= LEAST_CONFIDENCE
    return found.region.dice(fill([previous.contour], target.shape)) >= LEAST_DICE


@kernel
def _best_shift(before: np.ndarray, after: np.ndarray) -> tuple[int, int, float, float]:
    """Normalised cross-correlation, less a little for each cell of shift, so that in doubt nothing moves."""
    patch, around = np.zeros(after.shape, np.float32), np.empty(after.shape, np.float32)
    spread = 0.0
    for values, out in ((after, around), (before, patch)):
        mean, spread = values.sum() / values.size, 1e-300
        for value in values.flat:
            spread += (value - mean) ** 2
        for y in range(len(values)):
            for x in range(len(values)):
                out[y, x] = (values[y, x] - mean) / np.sqrt(spread)
    # With rows of one length, each shift is one long run, which vectorises.
    shifts, flat, length = 2 * SLACK + 1, around.reshape(-1), (PATCH - 1) * len(after) + PATCH
    template, used = patch.reshape(-1), np.zeros(after.size, np.float32)
    for i in range(length):
        used[i] = i % len(after) < PATCH
    best, down, right, match = -np.inf, 0, 0, 0.0
    for dy in range(shifts):
        for dx in range(shifts):
            product = total = squares = np.float32(0)
            for i in range(length):
                value = flat[np.uint64(dy * len(after) + dx + i)] * used[i]
                product += template[i] * value
                total += value
                squares += value * value
            correlation = product / np.sqrt(max(float(squares - total * total / PATCH**2), 1e-6))
            gain = correlation - 0.02 * np.hypot(dy - SLACK, dx - SLACK)
            if gain > best:
                best, down, right, match = gain, dy - SLACK, dx - SLACK, correlation
    return down, right, match, np.sqrt(spread / before.size)
