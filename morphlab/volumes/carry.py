"""One step of propagation: start from an object's boundary in one plane, and find it in another."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..evolution import Method, Outcome, Status, converge, joined
from ..features.view import Frame, Scene
from ..shapes.components import sizeable
from ..shapes.distance import core_of
from ..shapes.prompt import Previous, Prompt
from ..shapes.region import Region

PATCH, SLACK = 24, 8  # the cells that are compared round the object, and the most that they may have shifted
RIM = 0.4  # of the object's depth
LEAST_DICE = 0.6  # with the plane before, for methods that give no confidence
_SHIFTS = np.indices((2 * SLACK + 1,) * 2).reshape(2, -1).T - SLACK


def carry(method: Method, source: Scene, outcome: Outcome, target: Scene, gap: float) -> tuple[Outcome, bool]:
    """What `outcome` in `source` becomes in `target`, and whether that is likely to be the same object.

    The planes are `gap` pixels apart. Of an object in several pieces, those that end are dropped, unless
    all do.
    """
    found, good, familiar = [], [], None if outcome.ranking is None else outcome.ranking.familiar
    for part in sizeable(outcome.region):
        prompt = _start(source, part, target, gap, familiar)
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


def _start(source: Scene, region: Region, target: Scene, gap: float, familiar: bool | None) -> Prompt:
    """The seed is the old shape less its rim, which may no longer be in the object."""
    low, high = np.array(region.corner), np.subtract(target.shape, region.mask.shape)
    shift = np.clip(low + np.rint(registered(source, region, target)[0]).astype(int), 0, high) - low
    moved = Region(region.mask, tuple((low + shift).tolist()))
    return Prompt(core_of(moved, RIM), kind="click", previous=Previous(source, moved, shift, gap, familiar))


def _continues(found: Outcome, before: Region) -> bool:
    if found.status in (Status.COLLAPSED, Status.LEAKED):
        return False
    if found.ranking is not None:
        return found.ranking.present >= 0.5
    return found.region.dice(before) >= LEAST_DICE


def _best_shift(before: np.ndarray, after: np.ndarray) -> tuple[int, int, float]:
    """Normalised cross-correlation, less a little for each cell of shift, so that in doubt nothing moves."""
    template, around = ((values - values.mean()) / (values.std() or 1) for values in (before, after))
    windows = sliding_window_view(around.astype(np.float32), before.shape).reshape(-1, before.size)
    spread = np.einsum("ij,ij->i", windows, windows) / before.size - windows.mean(axis=1) ** 2
    matches = windows @ template.ravel().astype(np.float32) / before.size / np.sqrt(np.maximum(spread, 1e-3))
    best = int((matches - 0.02 * np.hypot(*_SHIFTS.T)).argmax())
    down, right = _SHIFTS[best].tolist()
    return down, right, float(matches[best])
