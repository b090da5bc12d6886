"""Corrections in a volume. A mark mends the wrong part in every slice that it runs through, and no other."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..correction import Marks as PlaneMarks
from ..correction import corrected, unmet
from ..evolution import Method, Outcome, Status
from ..features.edges import blur
from ..features.view import Scene
from ..roi.learnt import Candidates
from ..roi.learnt.solid import frame_round, median, median_box, thin
from ..roi.learnt.sweeps import FAR, Sweep, sweep
from ..roi.learnt.weights import load
from ..shapes.components import pieces, pieces_under
from ..shapes.distance import distance_map, distance_to
from ..shapes.region import Field, Region, stacked, union, whole
from ..shapes.request import Marks
from ..shapes.seeds import Index, nearest
from ..threads import mapped
from .others import Planes
from .propagate import between
from .stack import Stack

CENTRAL = 0.7  # an exclusion at this share of a section's depth, or deeper, means all of that section
LOCAL = 1.3  # radii of the correction in its plane, within which it acts freely
MOST_SPREAD = 12  # marks that are followed in 3D in one call; any others act in their own slices


def mended(
    stack: Stack,
    method: Method,
    planes: Planes,
    marks: Marks,
    kept: Collection[Index] = (),
    earlier: Mapping[Index, PlaneMarks] | None = None,
) -> dict[Index, Outcome]:
    """The planes that `marks` change. Of those in `kept`, only the marked ones do."""
    now, earlier = dict(planes), earlier or {}
    roi = getattr(method, "roi", None)
    if "z" in stack.leading and isinstance(roi, Candidates):
        for frame in sorted({index[:-1] for index in marks}):
            fixed = {index[-1] for index in kept if index[:-1] == frame and index not in marks}
            here = {index[-1]: own for index, own in marks.items() if index[:-1] == frame}
            before = {index[-1]: o for index, o in now.items() if index[:-1] == frame}
            for z, outcome in _in_volume(stack.volume((*frame, 0)), method, roi, before, here, fixed).items():
                now[*frame, z] = outcome
    for index, own in sorted(marks.items()):
        if index in now and now[index].region.size:
            now[index] = corrected(stack.plane(index), method, now[index], own, earlier.get(index))
        elif own.keys() - {"exclude"}:
            now |= {
                i: o
                for i, o in _reached(stack, method, now, index, own).items()
                if i == index or i not in kept
            }
    changed = {index: outcome for index, outcome in now.items() if outcome is not planes.get(index)}
    # A slice that a correction has emptied has `ended`, as the user wants; nothing there has collapsed.
    left = any(outcome.region.size for outcome in now.values())
    return {
        i: Outcome(o.region, Status.CONVERGED) if left and not o.region.size else o
        for i, o in changed.items()
    }


def _reached(
    stack: Stack, method: Method, planes: Planes, index: Index, marks: PlaneMarks
) -> dict[Index, Outcome]:
    """The object up to a marked plane past its end, where the image did not show it: its last outline,
    brought to the marks, and the shapes between."""
    held = sorted(i for i, outcome in planes.items() if outcome.region.size)
    if not held:
        return {}
    start = nearest(held, index)
    last = planes[start]
    end = corrected(stack.plane(index), method, between(last, last), marks)
    found = {index: replace(end, confidence=last.confidence and 0.0)}
    for place in range(*sorted((start[-1], index[-1])))[1:] if start[:-1] == index[:-1] else ():
        found[*index[:-1], place] = between(last, end, (place - start[-1]) / (index[-1] - start[-1]))
    return found


def _in_volume(
    volume: Scene,
    method: Method,
    roi: Candidates,
    planes: Mapping[int, Outcome],
    marks: Mapping[int, PlaneMarks],
    fixed: set[int],
) -> dict[int, Outcome]:
    held = np.array(sorted(z for z, outcome in planes.items() if outcome.region.size))
    runs = np.split(held, 1 + np.flatnonzero(np.diff(held) > 1))
    # Slices that have not been propagated yet are no solid.
    inside = [z for run in runs if len(run) > 1 for z in run.tolist()]
    marks = {z: here for z, here in marks.items() if z in inside or z not in held}
    if not inside or not marks:
        return {}
    solid, fixed = stacked({z: planes[z].region for z in inside}), fixed | (set(held.tolist()) - set(inside))
    points = [
        (kind, np.column_stack([np.full(len(own), z), own]))
        for z, here in marks.items()
        for kind, stroke in here.items()
        for own in _strokes(stroke)
    ]
    unseen = {z for z, outcome in planes.items() if outcome.status is Status.INTERPOLATED}
    for kind, stroke in points[:MOST_SPREAD]:
        if kind != "exclude" or len(stroke) == 1 or stroke[0, 0] not in unseen:
            solid = _spread(volume, method, roi, solid, kind, stroke)
    found = {}
    for z in {*planes, *range(solid.window[0].start, solid.window[0].stop)} - fixed:
        old = planes.get(z) or replace(
            planes[min(inside, key=lambda k: abs(k - z))], region=Region.empty(), ranking=None, history=[]
        )
        if (new := old.cut_to(solid.section(0, z))) is not old:
            found[z] = new
    return found


def _strokes(points: np.ndarray) -> list[np.ndarray]:
    return np.split(points, 1 + np.flatnonzero(np.abs(np.diff(points, axis=0)).max(axis=1) > 1.5))


def _spread(
    volume: Scene, method: Method, roi: Candidates, solid: Region, kind: str, stroke: np.ndarray
) -> Region:
    """Correct the solid in the planes through a mark, sweep from those, and keep the change at the mark."""
    z = int(stroke[0, 0])
    if not solid.size:
        return solid
    section = solid.section(0, z)
    wrong = getattr(unmet(section, {kind: stroke[:, 1:]}), kind)
    if not len(wrong):
        return solid
    point = np.rint([z, *wrong[len(wrong) // 2]]).astype(int).clip(0, np.subtract(volume.shape, 1))
    grows = not solid.holds(point[None])[0]

    areas, k = solid.mask.sum(axis=(1, 2)), z - solid.corner[0]
    if (
        kind == "exclude"
        and len(stroke) == 1
        and min(areas[:k].sum(), areas[k + 1 :].sum()) < solid.size / 8
        and _central(section, point[1:])
    ):
        return _cut_off(solid, point)

    def swept(axis: int) -> Sweep | None:
        place, index = np.delete(point, axis).astype(float), int(point[axis])
        start = solid.section(
            axis, int(np.clip(index, solid.window[axis].start, solid.window[axis].stop - 1))
        )
        if not start.size or (kind == "exclude" and len(stroke) == 1 and _central(start, place)):
            return None
        marks = {kind: place[None] if axis else stroke[:, 1:]}
        outline = corrected(
            volume.section(axis, index), method, Outcome(start, Status.CONVERGED), marks
        ).region
        return sweep(load(roi.weights), volume, axis, {index: outline}) if outline.size else None

    sweeps = [one for one in mapped(swept, range(3 if thin(volume, areas.max()) else 1)) if one]
    if not sweeps:
        return solid if grows else _cut_off(solid, point)
    ours = np.array([solid.corner, np.add(solid.corner, solid.mask.shape) - 1])
    corners = np.vstack([median_box(sweeps), ours, point])
    frame = frame_round(volume, np.array([corners.min(axis=0), corners.max(axis=0)]), cubic=False)
    level = median(mapped(lambda one: one.level(frame), sweeps)) * (1 if grows else -1)
    old = frame.region_from_image(solid).within(whole(frame.shape))
    # People mark the middle of a fault, so far from the mark the sweeps must be surer to change anything.
    size = np.median([_width(one, solid, volume) for one in sweeps])
    axes = zip(frame.origin - point, frame.step, frame.shape, volume.spacing, strict=True)
    squares = np.ix_(*(((first + step * np.arange(n)) * unit) ** 2 for first, step, n, unit in axes))
    level -= FAR * np.maximum(np.sqrt(sum(squares)) / size / LOCAL - 1, 0).astype(np.float32)
    changed = (level > 0) & (old != grows)
    near = Region.at(frame.from_image(point[None]).clip(0, np.subtract(frame.shape, 1))).within(
        whole(frame.shape)
    )
    # The two solids differ by a thin skin nearly everywhere, which must not join one change to another.
    thick = np.moveaxis(blur(np.moveaxis(changed, 0, -1), 1.2, 2), -1, 0) > 0.7
    part = pieces_under(
        thick & (blur(changed, 0.8) > 0.6) if len(sweeps) > 1 else thick, distance_to(near) <= 4, least=0
    )
    if not part.any():
        return solid
    change = frame.region_to_image(Field(np.minimum(level, 2.5 - distance_to(part)), (0, 0, 0)), volume.shape)
    if grows:
        return union([solid, change])
    rest = solid.without(change)
    scraps = (
        [p for p in pieces(rest, most=200) if p.size < change.size / 4 and p.size < rest.size / 4]
        if rest.size
        else []
    )
    whole_before = {p.size for p in pieces(solid, most=200)} if scraps else set()
    return rest.without(union((p for p in scraps if p.size not in whole_before), 3))


def _width(one: Sweep, solid: Region, volume: Scene) -> float:
    """The radius of a disc as large as the correction in the plane that a sweep started from."""
    [(index, chain)] = one.chains.items()
    before, after = solid.section(one.axis, index), chain[index]
    area = before.size + after.size - 2 * before.overlap(after)
    return float(np.sqrt(max(area, 9) * np.delete(volume.spacing, one.axis).prod() / np.pi))


def _central(section: Region, point: np.ndarray) -> bool:
    for piece in pieces(section):
        if piece.holds(point[None])[0]:
            depth = distance_map(piece, 1)
            return bool(depth.values[tuple(point.astype(int) - depth.corner)] >= CENTRAL * depth.values.max())
    return False


def _cut_off(solid: Region, point: np.ndarray) -> Region:
    """Without the section at `point`, and whatever hung on by it alone, if that is the lesser part."""
    z = int(point[0])
    marked = [piece for piece in pieces(solid.section(0, z)) if piece.holds(point[None, 1:])[0]]
    rest = solid.without(stacked({z: union(marked)}))
    beside = [stacked({z + step: union(marked)}) for step in (-1, 1)]
    ends = sorted(
        (part for part in pieces(rest) if any(map(part.overlap, beside))), key=lambda part: part.size
    )
    lesser = union(ends[:-1], 3)
    return rest.without(lesser) if lesser.size < solid.size / 3 else solid
