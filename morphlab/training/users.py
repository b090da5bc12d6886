"""A simulated user, who seeds an object and corrects its outline, and is not always careful."""

from dataclasses import replace

import numpy as np

from ..features.edges import blur
from ..shapes.components import components
from ..shapes.distance import distance_map, distance_to
from ..shapes.prompt import Kind, Prompt
from ..shapes.region import Field, Region, corner_of, shape_of, whole, widened
from ..shapes.seeds import POINT_RADIUS, disc
from .example import log_uniform
from .textures import field

KINDS: dict[Kind, float] = {"click": 0.42, "disc": 0.34, "box": 0.11, "mask": 0.13}


def kind(rng: np.random.Generator) -> Kind:
    return list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))]


def seed(
    rng: np.random.Generator, truth: Region, shape: tuple[int, ...], kind: Kind, zoom: float = 1.0
) -> Prompt:
    """A seed of `kind` for `truth`, in an image of `shape`."""
    depth = distance_map(truth, 1)
    if kind == "box":
        slack = rng.uniform(-0.02, 0.13 if rng.random() < 0.8 else 0.3, (2, 2)) * truth.mask.shape
        sides = (
            slice(s.start - round(a), s.stop + round(b)) for s, a, b in zip(truth.window, *slack, strict=True)
        )
        window = widened(tuple(sides), 0, shape)
        return Prompt(Region(np.ones(shape_of(window), bool), corner_of(window)), kind=kind)
    # Most people aim for the middle, and take more care over a disc than over a click.
    aims = [0.78, 0.22, 0.0] if kind == "disc" else [0.68, 0.26, 0.06]
    centre, room = _inside(rng, depth, float(rng.choice([0.6, 0.27, 0.0], p=aims)))
    if kind == "mask":
        drawn = Region.of(_drawing(rng, truth, centre, room).within(whole(shape)))
        return Prompt(drawn if drawn.size else truth, kind=kind)
    radius = POINT_RADIUS * max(zoom, 0.5)
    if kind == "disc":
        draw = rng.random()
        share = (
            rng.uniform(0.28, 0.85)
            if draw < 0.8
            else rng.uniform(0.85, 1.5)
            if draw < 0.97
            else rng.uniform(0.1, 0.3)
        )
        radius = max(radius, share * (room + 0.5))
    return Prompt(disc(centre, radius, shape), kind=kind)


def _inside(rng: np.random.Generator, depth: Field, share: float) -> tuple[np.ndarray, float]:
    """A pixel that is at least `share` as deep as the deepest, and its depth."""
    cells = np.flatnonzero(depth.values >= max(share * depth.values.max(), 0.1))
    cell = np.unravel_index(cells[rng.integers(len(cells))], depth.values.shape)
    return np.add(cell, depth.corner, dtype=float), float(depth.values[cell])


def _drawing(rng: np.random.Generator, truth: Region, centre: np.ndarray, room: float) -> Region:
    """The outline itself, a rough one, a shrunken one, or a blob, a square or a stroke inside."""
    draw = rng.random()
    if draw < 0.47:
        return truth
    if draw < 0.57:
        return disturbed(rng, truth, rng.uniform(0.3, 1))
    depth = distance_map(truth, 1)
    if draw < 0.69:
        return Region.of(depth.values > depth.values.max() * rng.uniform(0.15, 0.7), depth.corner)
    y, x = (np.indices(depth.values.shape).T + depth.corner - centre).T
    size = max(room * rng.uniform(0.3, 1.1), 1.5)
    wobble = field(rng, y.shape, size + 1)
    if draw < 0.81:
        mask = np.hypot(y, x) < size * (1 + 0.25 * rng.integers(2) * wobble)
    elif draw < 0.9:
        turn = rng.uniform(0, np.pi) * int(rng.integers(2))
        u, v = y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)
        mask = np.maximum(np.abs(u), np.abs(v) * rng.uniform(0.8, 1.5)) < 0.8 * size
    else:
        turn = rng.uniform(0, np.pi)
        across = np.abs(y * np.cos(turn) + x * np.sin(turn) + 0.3 * size * wobble)
        mask = (across < rng.uniform(0.7, 1 + 0.15 * room)) & (depth.values > 0.3 * room)
    return Region.of(mask, depth.corner)


def disturbed(rng: np.random.Generator, truth: Region, amount: float) -> Region:
    """An outline that errs a little everywhere, or much in a few places."""
    radius = (truth.size / np.pi) ** 0.5
    depth = distance_map(truth, int(0.6 * radius * amount) + 2)
    error = field(rng, depth.values.shape, radius * log_uniform(rng, 0.25, 1) + 0.5)
    error = 0.12 * error if rng.random() < 0.5 else 0.6 * (error - np.clip(error, -0.9, 0.9))
    found = Region.of(depth.values + amount * radius * (error + rng.normal(0, 0.04)) > 0, depth.corner)
    return found if found.size > 4 else truth


def corrected(rng: np.random.Generator, prompt: Prompt, model: Region, truth: Region) -> Prompt | None:
    """`prompt` with one more mark, mostly at the worst error of `model`. None if there is no error to see."""
    window = widened(
        tuple(
            slice(min(a.start, b.start), max(a.stop, b.stop))
            for a, b in zip(model.window, truth.window, strict=True)
        ),
        2,
    )
    ours, theirs, corner = model.within(window), truth.within(window), corner_of(window)
    careless = np.exp(field(rng, ours.shape, 0.3 * truth.size**0.5 + 1) * rng.choice([0.0, 0.2, 0.8]))
    if rng.random() < 0.5:
        error = distance_to(_rim(ours)) * _rim(theirs)
        if error.max() <= 1:
            return None
        point = np.add(np.unravel_index((error * careless).argmax(), error.shape), corner)
        return replace(prompt, through=np.vstack([prompt.through, point + rng.normal(0, 0.3, 2)]))
    error = distance_to(ours == theirs)
    if error.max() < 1.5:
        return None
    cell = np.unravel_index((np.where(error < 1.5, 0, error) * careless).argmax(), error.shape)
    points = np.array([cell], float)
    if rng.random() < 0.5:  # a stroke, which keeps to the right side of the true boundary
        labels, _ = components(blur(theirs == theirs[cell], 0.8) > 0.8)
        turn, steps = rng.uniform(0, 7), np.arange(1, error[cell] * log_uniform(rng, 1, 8))
        for turns in (turn + steps * rng.normal(0, 0.02), turn + np.pi + 0 * steps):
            line = cell + np.cumsum(np.column_stack([np.sin(turns), np.cos(turns)]), axis=0)
            allowed = Region(labels > 0, (0, 0)).holds(line)
            points = np.vstack([points, line[np.logical_and.accumulate(allowed)]])
    if theirs[cell]:
        return replace(prompt, include=np.vstack([prompt.include, points + corner]))
    return replace(prompt, exclude=np.vstack([prompt.exclude, points + corner]))


def _rim(mask: np.ndarray) -> np.ndarray:
    return mask & ~(np.roll(mask, 1, 0) & np.roll(mask, -1, 0) & np.roll(mask, 1, 1) & np.roll(mask, -1, 1))
