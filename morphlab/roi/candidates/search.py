"""Where to look for candidates: on tiles of every scale, round the likeliest, or round a known boundary."""

from collections.abc import Mapping

import numpy as np

from ...features.edges import blur
from ...features.view import Frame, Scene
from ...shapes.contour import normals, resample
from ...shapes.prompt import Prompt
from ...shapes.region import Region, widened
from .bits import SIDE
from .constants import Formula
from .features import NAMES, describe
from .likeness import CARRIED, compare
from .paths import paths_along, paths_near, paths_round_middle
from .polygon import POINTS, clipped, hulls, moments
from .pool import Pool, consensus, elected
from .thresholds import threshold_candidates
from .tile import MIDDLE, Tile, square_frame, tile_of

SAMPLES = 24  # points that stand for the seed
NO_PINS = np.empty((0, 2))
# Fitted terms cannot promise that the winner holds most of the seed, or has any edge. Penalties do.
PENALTY = 30.0
CREDIBLE = 0.0  # once a candidate scores this, a tile with no better one ends the survey


class Search:
    def __init__(self, scene: Scene, prompt: Prompt, formulas: Mapping[str, Formula]) -> None:
        self.scene, self.prompt, self.formulas = scene, prompt, formulas
        self.points = prompt.seed.spread(SAMPLES)
        self.radius = (prompt.seed.size / np.pi) ** 0.5
        self.reference = scene.colour(self.points) if prompt.previous is None else prompt.previous.colour
        self.unit = 0.0
        near = scene.values[widened(prompt.seed.window, 1 - prompt.sized, scene.shape)]
        self.textured = bool((near != near[len(near) // 2, near.shape[1] // 2]).mean() > 0.5)

    def survey(self) -> Pool:
        """Candidates on tiles centred on the seed, each twice as wide as the last."""
        centre, step = self.prompt.seed.centre, max(0.5, self.radius / 9)
        farthest = (np.abs(self.scene.corners - centre) * self.scene.spacing).max()
        pool = None
        while True:
            frame = square_frame(self.scene, centre, step)
            tile = tile_of(self.scene, frame, self.reference, self.points)
            reach, smallest = self.radius / step / 2 + 1.5, 30.0 if pool is None else 90.0
            pieces = threshold_candidates(tile.values, tile.bounds, MIDDLE, MIDDLE, reach, smallest, 0.1)
            found = self.scored(frame, tile, pieces, paths_round_middle(tile.values, NO_PINS), again=False)
            pool = found if pool is None else pool + found
            if MIDDLE * step > 0.8 * farthest:
                return pool
            if len(found) and max(found.scores.max(), CREDIBLE) < pool.scores.max():
                return pool
            step *= 2

    def revisit(self, pool: Pool, pins: np.ndarray = NO_PINS, extra: np.ndarray | None = None) -> Pool:
        """More candidates, on a tile that fits the pool's consensus. Paths go through `pins` if they can."""
        frame = pool.frame(self.scene, SIDE, 1.5)
        votes = pool.votes(frame)
        inside = frame.to_image(Region(elected(votes) > 0, (0, 0)).spread(SAMPLES))
        tile = tile_of(self.scene, frame, self.reference, inside)
        y, x = divmod(float(blur(votes, 4).argmax()), SIDE)
        pieces = [
            threshold_candidates(values, tile.bounds, y, x, 8.0, 100.0, 0.05)
            for values in (tile.values, blur(tile.values, 1.5))
        ]
        outline, pins = consensus(votes), frame.from_image(pins)
        paths = [paths_near(tile.values, pins, outline), paths_along(tile.values, pins, outline)]
        paths.append(outline + np.multiply.outer((-1.2, 0, 1.2, 2.4), normals(outline)))
        paths += [] if extra is None else [frame.from_image(extra)]
        return self.scored(frame, tile, np.concatenate(pieces), np.concatenate(paths), again=True)

    def follow(self) -> Pool:
        """Candidates round the object's boundary in the plane before."""
        previous = self.prompt.previous
        assert previous is not None
        outline = resample(previous.contour, POINTS)
        frame = Pool(outline[None], outline[:1], np.zeros(1)).frame(self.scene, SIDE, 1.7)
        tile = tile_of(self.scene, frame, self.reference, self.points)
        outline = frame.from_image(outline)
        y, x = frame.from_image(self.prompt.seed.centre)
        pieces = threshold_candidates(tile.values, tile.bounds, y, x, 10.0, 30.0, 0.07)
        middle = np.array(moments(outline)[1:3])
        scaled = middle + np.multiply.outer((0.6, 0.72, 0.82, 0.9, 0.95, 1, 1.06), outline - middle)
        paths = [scaled, *(paths_near(tile.values, NO_PINS, start) for start in (outline, scaled[0]))]
        return self.scored(frame, tile, pieces, np.concatenate(paths), again=True)

    def scored(self, frame: Frame, tile: Tile, pieces: np.ndarray, paths: np.ndarray, *, again: bool) -> Pool:
        contours = clipped(np.concatenate([pieces, hulls(pieces, again), paths]), tile.bounds)
        seed, radius = frame.from_image(self.points), self.prompt.sized * self.radius / tile.step
        self.unit = self.unit or tile.unit
        gain = tile.unit / (self.unit or 1)
        features = describe(
            contours, tile.values, tile.bounds, tile.step, seed, radius, gain, self.textured, again
        )
        scores = self.formulas["score"](features, NAMES)
        if (previous := self.prompt.previous) is not None:
            before = frame.from_image(resample(previous.contour, POINTS))
            level, unit = tile.level / previous.spread, tile.unit / previous.spread
            likeness = compare(contours, before, features, scores, level, unit, previous.match)
            features = np.hstack([features, likeness])
            scores = self.formulas["carried score"](features, NAMES + CARRIED)
        else:
            scores -= PENALTY * np.maximum(0.5 - features[:, NAMES.index("covered")], 0)
        scores -= 2 * PENALTY * np.maximum(0.45 - features[:, NAMES.index("alignment")], 0)
        return Pool(frame.to_image(contours), features, scores)
