"""One coarse look at the volume: the cues on a frame, and the solids that they suggest."""

from collections.abc import Iterator

import numpy as np

from ...features.edges import blur, edge_strength
from ...features.view import Frame
from ...shapes.components import fill_holes, pieces_under
from ...shapes.distance import signed_distance
from ...shapes.prompt import Prompt
from ...shapes.region import Region, corner_of, whole, widened
from .appearance import Cells, Grey, compressed, posterior, typical
from .bodies import bodies, chosen, contacts, spread
from .rays import RADII, Rays

LENGTHS = (0.4, 1.6)  # in radii: a body is cut off if its volume exceeds this times the area of the cut
ORIGIN = (0, 0, 0)


class Look:
    """The cues on `frame`, for an object of about `radius` cells round `centre`.

    They are learnt from `before`, the signed distance to an earlier estimate, or else from the seed's slices.

    Attributes
    ----------
    section, seed, beside, barred
        The cells of the seeded outlines, well inside them, just outside them, and of other objects.
    tones, slope
        The image, `compressed`, and its squared gradient.
    likeness
        P(object | tone), scaled to 1 for the seed's own cells.
    strict
        The same, less for tones that are commoner among all the likely cells than in the object.
    """

    def __init__(
        self,
        grey: Grey,
        prompt: Prompt,
        frame: Frame,
        centre: np.ndarray,
        radius: float,
        before: np.ndarray | None,
    ) -> None:
        self.frame, self.centre, self.radius = frame, centre, radius
        depth = _sections(prompt.seed, frame)
        self._outline = depth[round(centre[0])] if before is None else None
        self.section, self.seed = depth > 0, depth > min(1, depth.max() / 2)
        self.planes = np.flatnonzero(self.section.any(axis=(1, 2)))
        self.area = self.section.sum() / len(self.planes)
        self.beside = (depth < -1) & (depth > -1 - radius / 2)
        self.barred = np.zeros(frame.shape, bool)
        cells = np.rint(frame.from_image(prompt.rivals.reshape(-1, 3))).astype(int)
        self.barred[tuple(cells[((cells >= 0) & (cells < frame.shape)).all(axis=1)].T)] = True
        self.barred &= ~self.section
        self.inner_sides = grey.inner_sides(frame)

        outside: list[Cells]
        if before is None:
            near = tuple(slice(max(int(c - 2 * radius), 0), int(c + 2 * radius) + 1) for c in centre)
            inside, edge, outside = self.section, np.abs(depth) < 1, [self.beside, near]
        else:
            inside, edge = (before > 0) | self.section, np.abs(before) < 0.7
            outside = [(before < -0.7) & (before > -4)]
        self.tones = blur(compressed(grey.read(frame), inside, outside[0]), 0.6)
        self.slope = edge_strength(self.tones, 0)
        likeness = posterior(self.tones, inside, *outside)
        self.likeness = np.minimum(likeness / np.float32(typical(likeness[self.seed], 0.75) + 1e-6), 1)
        self.likeness[self.barred] = 0
        self.strict = (
            self.likeness
            * np.minimum(
                2 * posterior(self.tones, self.seed if before is None else inside, self.likeness > 0.4), 1
            )
            ** 2
        )
        # A thin wall hardly changes a coarse cell's value, but it shows in the gradient.
        within = self.slope[self.seed]
        wall = max(np.sqrt(typical(self.slope[edge]) * typical(within)), typical(within, 0.75), 1e-4)
        self._calm = 1 / (1 + (self.slope / np.float32(1.3 * wall)) ** 2)

    def exits(self, solid: np.ndarray) -> np.ndarray:
        """(2, 3): the area in which a solid runs out of view on each side, over that of a seeded outline."""
        return self.inner_sides * side_areas(solid) / self.area

    def thresholded(self, neck: float) -> Iterator[np.ndarray]:
        """Solids of any shape: likely cells joined to the seed, less bodies that hang on by a neck."""
        for likeness, thresholds in ((self.likeness, (0.45, 0.7)), (self.strict, (0.6,))):
            core = blur(likeness * self._calm, 0.7)
            for threshold in thresholds:
                yield from self._trimmed(
                    (core > threshold * typical(core[self.seed], 0.65)) | self.seed, neck
                )

    def _trimmed(self, core: np.ndarray, neck: float) -> Iterator[np.ndarray]:
        piece = Region.of(pieces_under(core, self.seed, least=0))
        window = widened(piece.window, 3)
        labels = bodies(fill_holes(piece.within(window)), neck)
        rim = np.zeros_like(core)
        for end, axis in np.argwhere(self.inner_sides):
            rim.swapaxes(0, axis)[-end] = True
        volume = np.bincount(labels[labels > 0])
        seed, beside, rim, barred = (
            np.bincount(labels[Region(cells, ORIGIN).within(window)], minlength=len(volume))
            for cells in (self.seed, self.beside, rim, self.barred)
        )
        # A cell of a slice speaks for a column some radii long; one on the frame's rim, for what lies beyond.
        gains = self.radius * (10 * seed - 2 * beside - 2 * rim - 30 * barred) - volume
        gains[seed.argmax()] = np.inf
        faces, allowed = contacts(labels), Region(self.likeness > 0.5, ORIGIN).within(window)
        for axis in range(3):
            allowed.swapaxes(0, axis)[[0, -1]] = False
        labels = spread(
            spread(labels, allowed), allowed
        )  # back out to the boundary, which the gradient wore away
        for length in LENGTHS:
            kept = chosen(faces, gains, length * self.radius / 1.5)  # 1.5 faces show for a unit of area
            yield Region(kept.take(labels), corner_of(window)).within(whole(core.shape))

    def stiff(self) -> Iterator[np.ndarray]:
        """Solids that bridge gaps and take in unlike cells: surfaces on rays from the centre."""
        rays = Rays(self.frame.shape, self.centre, self.radius)
        width = (np.gradient(RADII) * self.radius).astype(np.float32)
        edge = np.sqrt(np.abs(np.gradient(rays.read(self.tones), axis=2)) / width)
        edge *= 0.2 / (edge.mean() + 1e-9)
        pinned = np.zeros_like(edge)
        if self._outline is not None:
            gap = np.abs(rays.read(self._outline[None])[len(pinned) // 2]) / self.radius
            pinned[len(pinned) // 2] = 3 * np.minimum(gap, 0.5)

        def costs(likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            along = rays.read(blur(likeness, 0.5), beyond=0)
            fall = np.sqrt(np.maximum(-np.gradient(along, axis=2), 0) / width)
            return fall, np.cumsum(0.5 - along, axis=2) * np.float32(np.log(RADII[1] / RADII[0]))

        fall, unlike = costs(self.likeness)
        yield rays.enclosed(pinned - fall, stiffness=0.015)
        yield rays.enclosed(pinned - fall - edge + unlike, stiffness=0.03)
        yield rays.enclosed(pinned - edge + unlike, stiffness=0.04)
        fall, unlike = costs(self.strict)
        yield rays.enclosed(pinned - fall - edge / 2 + unlike, stiffness=0.03)


def side_areas(solid: np.ndarray) -> np.ndarray:
    """(2, 3): a solid's cells on its array's sides, before and after each axis."""
    return np.array(
        [[np.count_nonzero(solid.swapaxes(0, axis)[end]) for axis in range(3)] for end in (0, -1)]
    )


def _sections(seed: Region, frame: Frame) -> np.ndarray:
    """In the frame's planes nearest the seed's slices, the signed distance to its outline. Elsewhere -inf."""
    depth = np.full(frame.shape, -np.inf, np.float32)
    flat = Frame(frame.origin[1:], frame.step[1:], frame.shape[1:])
    for z in np.flatnonzero(seed.mask.any(axis=(1, 2))):
        plane = np.clip(round((z + seed.corner[0] - frame.origin[0]) / frame.step[0]), 0, len(depth) - 1)
        section = flat.region_from_image(Region.of(seed.mask[z], seed.corner[1:]))
        inside = section.within(widened(whole(flat.shape), 1))
        np.maximum(depth[plane], signed_distance(inside)[1:-1, 1:-1], out=depth[plane])
    if depth.max() < 0:  # outlines too thin for any cell
        depth[
            tuple(
                np.clip(np.rint(frame.from_image(seed.points())), 0, np.array(frame.shape) - 1).astype(int).T
            )
        ] = 0.5
    return depth
