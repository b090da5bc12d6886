"""Find the object on a coarse grid: propose whole solids, score them, and let them vote."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...jit import kernel
from ...shapes.components import fill_holes
from ...shapes.distance import redistance, signed_distance
from ...shapes.prompt import Prompt
from ...shapes.region import Region, whole, widened
from ..edges import blur, edge_strength
from ..view import Frame, resample
from .appearance import Grey, compressed, posterior, typical
from .bodies import bodies, chosen, contacts, spread
from .rays import RADII, Rays

CELLS = 8  # to the radius of the seed's section
REACH = 3.0  # radii that the first look takes in
SIDE = 46  # a later look has about this many cells, cubed
COARSEST = 4.0  # voxels to a cell, past which the object gets a closer look
LOOKS = 4
THRESHOLDS = (0.4, 0.6, 0.8)  # shares of the likeness of the seed's own cells
NECK = 0.88
LENGTHS = (0.6, 2.5)  # in radii: a body is cut off if its volume exceeds this times the area of the cut
SURFACES = (
    (1, 0, 0, 0.015),
    (1, 1, 1, 0.03),
    (0, 1, 1, 0.04),
)  # weights of likeness, edge, region; stiffness
WEIGHTS = {
    "edge": 6,
    "section": 20,
    "size": -1,
    "round": 2,
    "shell": 0,
    "rough": 0,
    "open": -10,
    "like": 0,
    "ray": 0,
}
P = dict(b0=0.6, ring=0.5, pb=0.7, eg=1.0, vt=0.5, grow=2, pin=3, margin=4, calm=2.0, vb=0.7, touch=0.15)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The object on `frame`: its signed distance, and the `solids` that voted, each with its share."""

    frame: Frame
    distance: np.ndarray
    solids: list[np.ndarray]
    shares: np.ndarray
    open_sides: np.ndarray  # (2, 3): whether the object runs out of the frame, before and after each axis

    def on(self, frame: Frame, values: np.ndarray) -> np.ndarray:
        """One of our maps, on another frame."""
        return resample(
            values, self.frame.from_image(frame.origin), frame.step / self.frame.step, frame.shape
        )

    def box(self, margin: float) -> np.ndarray:
        """The corners of a box round the object and `margin` cells more, in the image's voxels."""
        window = Region.of(self.distance > 0).window
        return self.frame.to_image(
            np.array([(s.start - 0.5 - margin, s.stop - 0.5 + margin) for s in window]).T
        )


def survey(grey: Grey, prompt: Prompt, centre: np.ndarray, radius: float) -> Estimate:
    """Look round the seed, then again while the object runs out of view or is seen too coarsely."""
    spacing, step = grey.scene.spacing, radius / CELLS
    ends = np.array([(s.start, s.stop - 1) for s in prompt.seed.window]).T
    box = centre + np.outer([-1, 1], REACH * radius / spacing)
    box = np.array(
        [np.minimum(box[0], ends[0] - radius / spacing), np.maximum(box[1], ends[1] + radius / spacing)]
    )
    step = max(step, _size(box, spacing) / (2 * SIDE))
    found = Look(grey, prompt, grey.frame(centre, step, box), centre, radius).vote()
    for turn in range(1, LOOKS):
        if not found.open_sides.any() and (turn > 1 or step <= COARSEST):
            break
        box = found.box(P["margin"])
        box += found.open_sides * np.outer([-1, 1], np.ptp(box * spacing, axis=0).max() / spacing)
        frame = grey.frame(centre, _size(box, spacing) / SIDE, box)
        found = Look(grey, prompt, frame, centre, radius, found).vote()
    return found


def _size(box: np.ndarray, spacing: np.ndarray) -> float:
    return float(((box[1] - box[0]) * spacing).prod() ** (1 / 3))


class Look:
    """The cues on one frame. They are learnt from the seed's sections, or from the estimate `before`."""

    def __init__(
        self,
        grey: Grey,
        prompt: Prompt,
        frame: Frame,
        centre: np.ndarray,
        radius: float,
        before: Estimate | None = None,
    ) -> None:
        self.frame, self.first = frame, before is None
        self.centre, self.radius = frame.from_image(centre), radius / frame.step[0] / grey.scene.spacing[0]
        self.depth = _sections(prompt.seed, frame)
        self.planes = np.flatnonzero(self.depth.max(axis=(1, 2)) > 0)
        self.section, self.seed = self.depth > 0, self.depth > min(1, self.depth.max() / 2)
        self.beside = (self.depth < -1) & (self.depth > -1 - P["ring"] * self.radius)
        self.barred = np.zeros(frame.shape, bool)
        cells = np.rint(frame.from_image(prompt.exclude.reshape(-1, 3))).astype(int)
        self.barred[tuple(cells[((cells >= 0) & (cells < frame.shape)).all(axis=1)].T)] = True
        self.barred &= ~self.section
        # The frame's sides that are not the volume's.
        past = frame.to_image(np.array([(-1, -1, -1), frame.shape]))
        self.inner_sides = np.array([past[0] > -0.5, past[1] < np.array(grey.scene.shape) - 0.5])
        self.rim = np.zeros(frame.shape, bool)
        for end, axis in np.argwhere(self.inner_sides):
            self.rim.swapaxes(0, axis)[-end] = True

        outside: list[np.ndarray | tuple[slice, ...]]
        if before is None:
            near = (
                slice(max(int(c - 2 * self.radius), 0), int(c + 2 * self.radius) + 1) for c in self.centre
            )
            inside, edge, outside = self.section, np.abs(self.depth) < 1, [self.beside, tuple(near)]
        else:
            depth = before.on(frame, before.distance)
            inside, edge, outside = (
                (depth > 0) | self.section,
                np.abs(depth) < 0.7,
                [(depth < -0.7) & (depth > -4)],
            )
            self.centre, self.radius = Region.of(inside).centre, (inside.sum() / 4.2) ** (1 / 3)
        values = grey.read(frame)
        self.tones = blur(compressed(values, inside, outside[0]), P["b0"])
        self.slope = edge_strength(self.tones, 0)
        likeness = posterior(self.tones, inside, *outside)
        self.likeness = np.minimum(likeness / np.float32(typical(likeness[self.seed], 0.75) + 1e-6), 1)
        self.likeness[self.barred] = 0
        # A thin wall hardly changes a coarse cell's value, but it shows in the gradient.
        within = self.slope[self.seed]
        wall = max(
            P["eg"] * np.sqrt(typical(self.slope[edge]) * typical(within)), typical(within, 0.75), 1e-4
        )
        self.core = blur(self.likeness / (1 + (self.slope / np.float32(P["calm"] * wall)) ** 2), P["pb"])

    def bodies(self, threshold: float) -> Iterator[np.ndarray]:
        """The cells like the seed's that are joined to it, less the large bodies that hang on by a neck."""
        like = (self.core > threshold * typical(self.core[self.seed], 0.65)) | self.seed
        piece = Region.of(_pieces_under(like, self.seed))
        window = widened(piece.window, 3)
        labels = bodies(fill_holes(piece.within(window)), NECK)
        seed, beside, rim, barred, allowed = (
            Region(mask, (0, 0, 0)).within(window)
            for mask in (self.seed, self.beside, self.rim, self.barred, self.likeness > 0.5)
        )
        count = int(labels.max()) + 1
        volume, seed, beside, rim, barred = (
            np.bincount(cells, minlength=count)
            for cells in (labels[labels > 0], labels[seed], labels[beside], labels[rim], labels[barred])
        )
        gains = self.radius * (30 * (seed - barred) - 3 * beside - 2 * rim) - volume
        gains[seed.argmax()] = np.inf
        faces = contacts(labels)
        for axis in range(3):
            allowed.swapaxes(0, axis)[[0, -1]] = False
        for _ in range(P["grow"]):  # back out to the boundary, which the gradient had worn away
            labels = spread(labels, allowed)
        for length in LENGTHS:
            # A slanted cut shows 1.5 faces for each unit of its area.
            kept = chosen(faces, gains, length * self.radius / 1.5).take(labels)
            yield Region(kept, tuple(s.start for s in window)).within(whole(self.frame.shape))

    def surfaces(self) -> Iterator[np.ndarray]:
        rays = Rays(self.frame.shape, self.centre, self.radius)
        likeness, width = rays.read(blur(self.likeness, 0.5), 0), np.gradient(RADII) * self.radius
        fall = np.sqrt(np.maximum(-np.gradient(likeness, axis=2), 0) / width)
        edge = np.sqrt(np.abs(np.gradient(rays.read(self.tones), axis=2)) / width)
        edge *= 0.2 / (edge.mean() + 1e-9)
        region = np.cumsum(0.5 - likeness, axis=2) * np.log(RADII[1] / RADII[0])
        pinned = np.zeros_like(region)
        if self.first:
            section = np.broadcast_to(self.depth[round(self.centre[0])], self.frame.shape)
            middle = len(pinned) // 2
            pinned[middle] = P["pin"] * np.minimum(np.abs(rays.read(section)[middle]) / self.radius, 0.5)
        for a, b, c, stiffness in SURFACES:
            yield rays.enclosed(pinned - a * fall - b * edge + c * region, stiffness)

    def features(self, solid: np.ndarray, ray: bool) -> list[float]:
        """In the order of `WEIGHTS`."""
        faces, edge, shell, volume, rough, like = _tally(solid, self.contrast, self.likeness) + 1e-6
        cut = solid[self.planes]
        shared = np.count_nonzero(cut & self.section[self.planes])
        wrong = np.count_nonzero(solid & self.barred)
        return [
            np.log(edge / faces),
            2 * shared / (np.count_nonzero(cut) + np.count_nonzero(self.section) + wrong),
            np.log(volume / (4.2 * self.radius**3)) ** 2,
            np.log(volume ** (2 / 3) / (faces + 1)),
            shell / faces,
            np.log(rough / volume),
            np.count_nonzero(solid & self.rim) / (faces + 1) * 1.7,
            like / volume,
            ray,
        ]

    @cached_property
    def contrast(self) -> np.ndarray:
        return np.sqrt(np.sqrt(self.slope))

    def vote(self) -> Estimate:
        solids = [solid for threshold in THRESHOLDS for solid in self.bodies(threshold)]
        count = len(solids)
        solids += self.surfaces()
        features = np.array([self.features(solid, i >= count) for i, solid in enumerate(solids)])
        if "log" in P:
            P["log"].append((self.frame, solids, features))
        scores = features @ list(WEIGHTS.values())
        shares = np.exp(scores - scores.max(), dtype=np.float32)
        shares /= shares.sum()
        level = blur(
            sum(share * solid for share, solid in zip(shares, solids, strict=True)), P["vb"]
        ) - np.float32(P["vt"])
        inside = fill_holes(level > 0) | self.section
        level[inside] = np.maximum(level[inside], 0.01)
        touching = [[inside.take(-end, axis).sum() for axis in range(3)] for end in (0, 1)]
        open_sides = self.inner_sides & (
            np.array(touching) > P["touch"] * self.section.sum() / len(self.planes)
        )
        return Estimate(self.frame, redistance(level), solids, shares, open_sides)


def _pieces_under(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    from ...shapes.components import components

    labels, sizes = components(mask)
    return (np.bincount(labels[seed], minlength=len(sizes)) > 0).take(labels)


def _sections(seed: Region, frame: Frame) -> np.ndarray:
    """In the frame's planes nearest the seed's slices, the signed distance to its outline. Elsewhere -inf."""
    depth, flat = (
        np.full(frame.shape, -np.inf, np.float32),
        Frame(frame.origin[1:], frame.step[1:], frame.shape[1:]),
    )
    for z in np.flatnonzero(seed.mask.any(axis=(1, 2))):
        plane = int(np.clip(round((z + seed.corner[0] - frame.origin[0]) / frame.step[0]), 0, len(depth) - 1))
        section = flat.region_from_image(Region.of(seed.mask[z], seed.corner[1:]))
        inside = np.pad(section.within(whole(flat.shape)), 1)
        np.maximum(depth[plane], signed_distance(inside)[1:-1, 1:-1], out=depth[plane])
    return depth


@kernel
def _tally(solid: np.ndarray, contrast: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Over a solid's faces: their count, the contrast, the likeness outside. Over its cells: the same, inside."""
    nz, ny, nx = solid.shape
    out = np.zeros(6)
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if not solid[z, y, x]:
                    continue
                out[3] += 1
                out[4] += contrast[z, y, x]
                out[5] += likeness[z, y, x]
                for cell in (
                    (max(z - 1, 0), y, x),
                    (min(z + 1, nz - 1), y, x),
                    (z, max(y - 1, 0), x),
                    (z, min(y + 1, ny - 1), x),
                    (z, y, max(x - 1, 0)),
                    (z, y, min(x + 1, nx - 1)),
                ):
                    if not solid[cell]:
                        out[0] += 1
                        out[1] += (contrast[z, y, x] + contrast[cell]) / 2
                        out[2] += likeness[cell]
    return out
