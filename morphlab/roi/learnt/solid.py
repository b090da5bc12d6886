"""The learnt ROI in a volume: the median of sweeps along the three axes, looked over as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...features.density import kernel_density, quantise
from ...features.edges import blur
from ...features.view import Frame, Scene
from ...shapes.components import components, fill_holes, pieces_under
from ...shapes.distance import distance_map, distance_to, redistance
from ...shapes.prompt import Prompt
from ...shapes.region import Field, Region, stacked, union, whole
from ...threads import mapped
from ..prediction import ROI
from . import snap
from .block import Block, Outlines
from .estimate import Estimator
from .sweeps import Sweep, looked_over, sweep
from .weights import Weights

SIDE = 64  # a box this many voxels across, or fewer, is seen voxel by voxel
NECK = 0.76  # of the seeded body's depth
SWEPT = 0.3  # the sweeps' say in the end, as the third network's planes lie too far apart for thin parts
THIN = 0.5  # slices are thin if they are at most this many of the object's radii apart


def frame_round(volume: Scene, box: np.ndarray, cubic: bool = True) -> Frame:
    """A frame round a box of voxels. Larger boxes get more cells, but fewer for each voxel."""
    size = float(np.prod((box[1] - box[0] + 1) * volume.spacing)) ** (1 / 3)
    step = max((size / SIDE) ** 0.8, float(volume.spacing.min())) / volume.spacing
    step = step if cubic else np.maximum(step, 1)
    margin = np.ceil(3 * step)
    low, high = np.maximum(box[0] - margin, 0), np.minimum(box[1] + margin + 1, volume.shape)
    shape = np.maximum(np.rint((high - low) / step), 1).astype(int)
    step = (high - low) / shape
    return Frame(low - 0.5 + step / 2, step, tuple(shape.tolist()))


def thin(volume: Scene, area: float) -> bool:
    """Whether planes across the slices show an object that covers `area` pixels of a slice."""
    radius = (area * volume.spacing[1:].prod() / np.pi) ** 0.5
    return bool(volume.spacing[0] <= max(THIN * radius, 1.5 * volume.spacing[1:].min()))


def median(maps: Sequence[np.ndarray]) -> np.ndarray:
    """Of up to three maps, cell by cell. numpy's median sorts each cell's values, which is far slower."""
    first, second, third = maps if len(maps) == 3 else (maps[0], maps[-1], (maps[0] + maps[-1]) / 2)
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))


def median_box(sweeps: Sequence[Sweep]) -> np.ndarray:
    boxes = np.array([one.box() for one in sweeps])
    return np.median(boxes, axis=0) if len(boxes) > 2 else np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])


@dataclass(frozen=True, eq=False)
class Agreement:
    """The `Ranking` of a solid: each sweep's own result, on `frame`."""

    frame: Frame
    levels: list[np.ndarray]
    unbounded, present, finished, familiar = False, 1.0, False, None

    def confidence(self, found: Region) -> float:
        """The mean Dice of the sweeps with `found`, squared."""
        cells = self.frame.region_from_image(found)
        return float(np.mean([cells.dice(Region(level > 0, (0, 0, 0))) for level in self.levels]) ** 2)

    def alternatives(self) -> list[tuple[list[np.ndarray], float]]:
        return []


class SolidGuide:
    """Predicts the ROI once. After that it changes only to give way to other objects."""

    def __init__(self, weights: Weights, volume: Scene, prompt: Prompt) -> None:
        sweeps = _sweeps(weights, volume, prompt)
        frame = frame_round(volume, median_box(sweeps))
        levels = mapped(lambda one: one.level(frame), sweeps)
        self.ranking = Agreement(frame, levels)
        level, under = median(levels), _cells(frame, prompt.seed)
        if not (level[under] > 0).any():
            level = levels[0]
        if looks := _looks(volume, prompt, frame.region_to_image(Field(level, (0, 0, 0)), volume.shape)):
            wider = frame_round(volume, median_box(looks))
            maps = mapped(lambda one: one.level(wider), [*sweeps, *looks])
            swept, better = maps[: len(sweeps)], np.mean(maps[len(sweeps) :], axis=0)
            better += SWEPT * (median(swept) - better)
            if (better[held := _cells(wider, prompt.seed)] > 0).any():
                frame, levels, level, under = wider, swept, better, held
        self.view, level = volume.viewed(frame, prompt.seed.spread(1)), redistance(level)
        level = snap.snapped(level, blur(snap.telling(level, self.view.values), 0.5), 1.0)
        level = _own_body(redistance(level), under)
        rivals = frame.from_image(prompt.rivals.reshape(-1, 3))
        if len(held := rivals[Region(level > 1, (0, 0, 0)).holds(rivals)]):
            level = np.minimum(
                level, (distance_to(Region.at(held).within(whole(frame.shape))) - distance_to(under)) / 2
            )
        inside = pieces_under(level > 0, under, least=0)
        inside = fill_holes(inside, inside.sum() / 4)
        level = np.where(inside, np.maximum(level, np.float32(0.01)), np.minimum(level, np.float32(-0.01)))
        # Past the view, the map falls, so that the object ends where the volume does.
        self.start = Field(redistance(np.pad(level, 1, constant_values=-1)), (-1, -1, -1))
        probability = Field(np.mean([one > 0 for one in levels], axis=0, dtype=np.float32), (0, 0, 0))
        density = kernel_density(quantise(self.view.grey[inside]), 2.0)
        self._roi = ROI(Region.of(inside), Region.empty(3), probability, density, self.start)

    def predict(self, model: Region, rivals: Region | None = None) -> ROI:
        roi = self._roi
        if rivals is not None and rivals.overlap(roi.region):
            taken = rivals.within(self.start.window)
            level = np.where(taken, np.minimum(self.start.values, np.float32(-0.5)), roi.distance.values)
            distance = Field(redistance(level), self.start.corner)
            self._roi = ROI(distance.positive(), roi.background, roi.probability, roi.density, distance)
        return self._roi


def _cells(frame: Frame, solid: Region) -> np.ndarray:
    return frame.region_from_image(solid).within(whole(frame.shape))


def _looks(volume: Scene, prompt: Prompt, solid: Region) -> list[Sweep]:
    """The third network's answers to the sweeps' solid, along each axis that has outlines."""
    if not solid.size:
        return []

    def look(axis: int) -> Sweep | None:
        given = {k: outline for across, k, outline in prompt.sections if across == axis and prompt.found}
        if not (block := Block.around(volume, axis, solid, given)).shows(solid):
            return None
        return looked_over(block, solid, given, bounded=prompt.bounded and axis == 0)

    return [one for one in mapped(look, sorted({axis for axis, *_ in prompt.sections} or {0})) if one]


def _own_body(depth: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """A signed distance map without the bodies of like thickness that only a neck joins to the seed's."""
    own = float(depth[seed].max())
    labels, sizes = components(depth > NECK * own)
    ours = pieces_under(labels > 0, seed, least=0)
    thick = np.zeros(len(sizes), bool)
    thick[labels[(depth > (1 + NECK) / 2 * own) & ~ours]] = True
    if own < 3 or not thick.any():
        return depth
    return np.minimum(depth, (distance_to(thick.take(labels)) - distance_to(ours)) / 2)


def _sweeps(weights: Weights, volume: Scene, prompt: Prompt) -> list[Sweep]:
    """One for each axis that has outlines. A single outline is joined by two more, if slices are thin."""
    given: dict[int, dict[int, Region]] = {}
    slices = ((0, z, prompt.seed.section(0, z)) for z in range(volume.shape[0]))  # of models that have merged
    for axis, index, outline in prompt.sections or (one for one in slices if one[2].size):
        given.setdefault(axis, {})[index] = outline
    if sum(map(len, given.values())) == 1 and (
        0 not in given or thin(volume, sum(r.size for r in given[0].values()))
    ):
        given |= {axis: _seeded(weights, volume, prompt, axis) for axis in range(3) if axis not in given}

    def swept(axis: int) -> Sweep:
        own, bounded = given[axis], prompt.bounded and axis == 0
        if len(given) == 3:
            across = union((stacked(given[other], other) for other in given if other != axis), 3)
        elif len(own) > 1 and not bounded and (axis or thin(volume, max(r.size for r in own.values()))):
            across = _reach(weights, volume, axis, own)
        else:
            across = Region.empty(3)
        reach = across.window[axis]
        seen = (reach.start, reach.stop - 1) if across.size else (-np.inf, np.inf)
        return sweep(weights, volume, axis, own, bounded, seen)

    return mapped(swept, list(given))


def _reach(weights: Weights, volume: Scene, axis: int, outlines: Outlines) -> Region:
    """The first and last outlines, and the planes through them that show where the object ends."""
    ends = [Prompt(stacked({k: outlines[k]}, axis), found=True) for k in (min(outlines), max(outlines))]
    others = [other for other in range(3) if other != axis]
    found = [stacked(_seeded(weights, volume, end, other), other) for end in ends for other in others]
    return union([*found, *(end.seed for end in ends)], 3)


def _seeded(weights: Weights, volume: Scene, prompt: Prompt, axis: int) -> dict[int, Region]:
    """The outline across `axis` that the same seed gives there; for an outline, a disc well inside it."""
    points = prompt.seed.points()
    centre = points[np.linalg.norm(points - prompt.seed.centre, axis=1).argmin()]
    radius = np.sqrt(len(points) * volume.spacing[1:].prod() / np.pi) * 0.85
    if prompt.found:
        flat = int(np.argmin(prompt.seed.mask.shape))
        depth = distance_map(prompt.seed.section(flat, prompt.seed.corner[flat]), 1)
        deepest = np.add(np.unravel_index(depth.values.argmax(), depth.values.shape), depth.corner)
        centre = np.insert(deepest, flat, prompt.seed.corner[flat])
        radius = 0.55 * depth.values.max() * np.delete(volume.spacing, flat).min()
    radius = max(radius, volume.spacing.min())
    plane, spacing = volume.section(axis, centre[axis]), np.delete(volume.spacing, axis)
    y, x = (
        (np.arange(n) - at) * step
        for n, at, step in zip(plane.shape, np.delete(centre, axis), spacing, strict=True)
    )
    seed = Region.of(np.hypot(y[:, None], x) <= radius)
    found = Estimator(
        weights, plane, Prompt(seed, kind="click" if prompt.kind == "click" else "disc")
    ).first()
    return {int(centre[axis]): found.region if found.region.size else seed}
