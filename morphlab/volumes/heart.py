"""Both ventricles and the left one's wall, in each slice of a short-axis stack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..evolution import Outcome, Status
from ..features.view import Scene
from ..measurements.cardiac import LV, MYOCARDIUM, RV
from ..methods import wall
from ..roi.learnt.heart import CELLS, SIDE, WIDE, Pose, evidence, predicted, tiles
from ..roi.learnt.weights import HeartWeights
from ..shapes.components import components, fill_holes, piece_under
from ..shapes.contour import area
from ..shapes.distance import distance_to
from ..shapes.raster import fill, sampled, trace
from ..shapes.region import Field, Region
from ..shapes.seeds import Index
from ..threads import mapped
from .stack import Stack

Heart = dict[str, dict[Index, Outcome]]  # here the myocardium is all that the epicardium holds
LEAST_CELLS = 4
LEAST_CHANCE = 0.1  # a part has ended where its confidence is lower
LEAST_SLICES, LEAST_SURE = 3, 0.8  # a heart has a cavity in so many slices, with this mean soft Dice
_RADII = np.arange(0, SIDE / 2, 0.5, dtype=np.float32)
_NO_HEART = InputError(
    "there is no left ventricle of a short-axis MR stack at the click; click inside that cavity, in a slice "
    "where it is round. For any other image, use an ordinary seed"
)


def whole_heart(weights: HeartWeights, stack: Stack, index: Index, click: np.ndarray) -> Heart:
    """The heart in each frame, from a click at y, x in the plane `index`."""
    if stack.sizes.get("z", 1) < LEAST_SLICES:
        raise InputError(f"a whole heart needs a short-axis stack of {LEAST_SLICES} slices or more")
    if not stack.calibrated:
        raise InputError("a whole heart needs the scan's spacing, and this one has none; use ml.as_image")
    frames = list(np.ndindex(stack.values.shape[:-4]))
    pose = _located(weights, stack, index, click)
    # The pose comes from fixed frames, so that it matters little which one was clicked.
    pose = _refitted(weights, [stack.volume((*frames[k], 0)) for k in {0, 2 * len(frames) // 5}], pose)
    heart: Heart = {LV: {}, MYOCARDIUM: {}, RV: {}}
    found = mapped(lambda frame: list(_Frame(weights, stack.volume((*frame, 0)), pose).outcomes()), frames)
    for frame, own in zip(frames, found, strict=True):
        for name, z, outcome in own:
            heart[name][*frame, z] = outcome
    return heart


def _located(weights: HeartWeights, stack: Stack, index: Index, click: np.ndarray) -> Pose:
    width = min(WIDE, float(max(np.multiply(stack.values.shape[-3:-1], stack.spacing[1:]))) * 1.2)
    wide = Pose(np.array(stack.spacing), click, width)
    planes, inside = tiles(stack.volume(index), wide.to_image(CELLS))
    # Of many thin slices, a few show the heart well enough.
    step = max(round(width / 28 / stack.spacing[0]), 1)
    places = np.arange(index[-1] % step, len(planes), step)
    near = np.abs(places - index[-1]) * stack.spacing[0] < 0.6 * width
    places = places[near].tolist()
    seen = mapped(lambda z: predicted(weights.network, planes, inside, wide, z), places)
    chances, ups = (np.array(part) for part in zip(*seen, strict=True))
    under = np.zeros(chances[:, 0].shape, bool)
    under[places.index(index[-1])] = np.hypot(*CELLS) < 3
    left = piece_under(chances[:, 2:].sum(axis=1) > 0.5, under)
    if not (left & (chances[:, 3] > 0.5)).any():
        raise _NO_HEART
    pose = wide.fitted(left, _beside(chances[:, 1] > 0.5, left), 1 if ups @ left.sum(axis=(1, 2)) > 0 else -1)
    return replace(pose, middle=places[0] + step * pose.middle)


def _refitted(weights: HeartWeights, volumes: Sequence[Scene], pose: Pose) -> Pose:
    """The pose that holds the heart in all of `volumes`, if the network is sure that it is one."""
    left, right = np.zeros((2, volumes[0].shape[0], SIDE, SIDE), bool)
    for slices in mapped(lambda volume: _Frame(weights, volume, pose, views=1).slices(), volumes):
        cavities = [chances[3] for chances in slices.values() if (chances[3] > 0.5).any()]
        if len(cavities) < LEAST_SLICES or evidence(np.array(cavities))[0] < np.log(
            LEAST_SURE / (1 - LEAST_SURE)
        ):
            raise _NO_HEART
        for z, chances in slices.items():
            left[z] |= _largest(chances[2] + chances[3] > 0.5)
            right[z] |= _largest(chances[1] > 0.5)
    return pose.fitted(left, right, pose.up)


def _beside(right: np.ndarray, left: np.ndarray) -> np.ndarray:
    return piece_under(right, np.array([distance_to(plane) < 4 for plane in left]))


def _largest(mask: np.ndarray) -> np.ndarray:
    labels, sizes = components(mask)
    return labels == sizes.argmax() if sizes.max() >= LEAST_CELLS else np.zeros_like(mask)


@dataclass(frozen=True, eq=False)
class _Frame:
    weights: HeartWeights
    volume: Scene
    pose: Pose
    views: int = 2  # the second is the mirror image

    def slices(self) -> dict[int, np.ndarray]:
        """The network's chances, from the middle outwards. A part that has ended does not come back."""
        planes, inside = tiles(self.volume, self.pose.to_image(CELLS))
        middle, found = round(self.pose.middle), {}
        for step, end in ((1, len(planes)), (-1, -1)):
            going = np.ones(4, bool)
            for z in range(middle + min(step, 0), end, step):
                seen = (
                    predicted(self.weights.network, planes, inside, self.pose, z, k > 0)
                    for k in range(self.views)
                )
                chances = np.mean([own for own, _ in seen], axis=0)
                going &= (chances > 0.5).sum(axis=(1, 2)) >= LEAST_CELLS
                going &= [z == middle or self.weights.confidence(own) >= LEAST_CHANCE for own in chances]
                # Past the cavity, the wall goes on only at the apex.
                going[2] = going[3] or (going[2] and step != self.pose.up)
                if not going[1:].any():
                    break
                chances[2] += chances[3] * (going[2] and not going[3])
                found[z] = chances * going[:, None, None]
        return found

    def outcomes(self) -> Iterator[tuple[str, int, Outcome]]:
        for z, (_, right, muscle, cavity) in self.slices().items():
            held = Region.empty()
            if (left := _largest(muscle + cavity > 0.5)).any():
                core = piece_under(cavity > 0.5, left)
                centre = Region.of(core if core.any() else left).centre
                radii = wall.deformed(_reach(cavity * core.any(), centre), _reach(muscle + cavity, centre))
                for name, own, chances in zip((LV, MYOCARDIUM), radii, (cavity, muscle), strict=True):
                    outcome = self._outcome([centre + (own * wall.DIRECTIONS).T], chances, wall.STEPS)
                    if (held := outcome.region).size:
                        yield name, z, outcome
            if (piece := _largest(right > 0.5)).any():
                level = np.where(fill_holes(piece), np.abs(right - 0.5), -np.abs(right - 0.5))
                outcome = self._outcome(trace(Field(level, (0, 0))), right, 0)
                if (outcome := outcome.cut_to(outcome.region.without(held))).region.size:
                    yield RV, z, outcome

    def _outcome(self, cells: list[np.ndarray], chances: np.ndarray, steps: int) -> Outcome:
        contours = [np.ascontiguousarray(self.pose.to_image(c.T - (SIDE - 1) / 2).T) for c in cells]
        contours = [c if area(c) > 0 else c[::-1].copy() for c in contours]
        confidence = self.weights.confidence(chances)
        region = fill(contours, self.volume.shape[1:])
        return Outcome(
            Region.of(region.mask, region.corner), Status.CONVERGED, steps, contours, confidence
        ).judged()


def _reach(chances: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How far along each ray the chance first falls to a half."""
    rows, columns = (centre[:, None, None] + wall.DIRECTIONS[..., None] * _RADII).astype(np.float32)
    level = sampled(np.ascontiguousarray(chances, np.float32), rows, columns) - 0.5
    level[:, -1] = -0.5
    first, rays = (level <= 0).argmax(axis=1), np.arange(wall.RAYS)
    before, after = level[rays, first - 1], level[rays, first]
    return np.where(first > 0, _RADII[first] - 0.5 * after / np.minimum(after - before, -1e-9), 0)
