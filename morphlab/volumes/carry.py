"""One step of propagation: start from an object's boundary in one plane, and find it in another."""

import numpy as np

from ..evolution import Method, Outcome, Status, converge, joined
from ..features.view import Frame, Scene
from ..jit import kernel
from ..shapes.components import sizeable
from ..shapes.distance import distance_map
from ..shapes.prompt import Previous, Prompt
from ..shapes.region import Region

PATCH, SLACK = 24, 8  # the cells that are compared round the object, and the most that they may have shifted
RIM = 0.4  # of the object's depth
LEAST_DICE = 0.6  # with the plane before, for methods that give no confidence


def carry(method: Method, source: Scene, outcome: Outcome, target: Scene, gap: float) -> tuple[Outcome, bool]:
    """What `outcome` in `source` becomes in `target`, and whether that is likely to be the same object.

    The planes are `gap` pixels apart. Of an object in several pieces, those that end are dropped, unless
    all do.
    """
    found, good = [], []
    for part in sizeable(outcome.region):
        prompt = _start(source, part, target, gap)
        found.append(converge(target, {"": [prompt]}, method)[""])
        if _continues(found[-1], prompt.outline):
            good.append(found[-1])
    return joined(good or found), bool(good)


def registered(source: Scene, region: Region, target: Scene) -> tuple[np.ndarray, float]:
    """The shift that best lays `source` on `target` round a region, and their correlation."""
    low, high = np.array([region.corner, np.add(region.corner, region.mask.shape)]) - 0.5
    step = max(((high - low) * source.spacing).max() * 1.3, PATCH) / PATCH / source.spacing
    before, after = (
        scene.read(Frame((low + high - step * (side - 1)) / 2, step, (side, side))).mean(axis=-1, dtype=float)
        for scene, side in ((source, PATCH), (target, PATCH + 2 * SLACK))
    )
    down, right, match = _best_shift(before, after)
    return step * (down, right), match


def _start(source: Scene, region: Region, target: Scene, gap: float) -> Prompt:
    """The seed is the old shape less its rim, which may no longer be in the object."""
    low, high = np.array(region.corner), np.subtract(target.shape, region.mask.shape)
    shift = np.clip(low + np.rint(registered(source, region, target)[0]).astype(int), 0, high) - low
    moved = Region(region.mask, tuple((low + shift).tolist()))
    depth = distance_map(moved, 1)
    seed = Region.of(depth.values >= RIM * depth.values.max(), depth.corner)
    return Prompt(seed, kind="click", previous=Previous(source, moved, shift, gap))


def _continues(found: Outcome, before: Region) -> bool:
    if found.status in (Status.COLLAPSED, Status.LEAKED):
        return False
    if found.ranking is not None:
        return found.ranking.present >= 0.5
    return found.region.dice(before) >= LEAST_DICE


@kernel
def _best_shift(before: np.ndarray, after: np.ndarray) -> tuple[int, int, float]:
    """Normalised cross-correlation, less a little for each cell of shift, so that in doubt nothing moves."""
    patch, around = np.zeros(after.shape, np.float32), np.empty(after.shape, np.float32)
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
    return down, right, match
