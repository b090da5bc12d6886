"""Synthetic scenes: objects with rims, parts and neighbours, on made-up backgrounds or on real images."""

from dataclasses import dataclass

import numpy as np

from ..features.edges import gradient
from ..shapes.components import components, fill_holes
from ..shapes.distance import distance_to
from ..shapes.region import Region, Window, shape_of, widened
from ..shapes.seeds import disc
from .example import Example, log_uniform
from .imaging import imaged
from .outlines import random_shape
from .real import RealExamples
from .simple import simple_pair, simple_scene, visible_part
from .textures import field, texture

SIMPLE = 0.12  # the share of scenes that show one even object, of any size
EMPTY = 0.08  # the share of scenes in which the user misses every object
SHOWN = 3  # the most objects that are taken from one scene


def scene(rng: np.random.Generator, real: RealExamples | None) -> Example:
    if rng.random() < SIMPLE:
        return simple_scene(rng)
    if rng.random() < EMPTY:
        return _Painter(int(rng.integers(2**32)), None, 0.0, plain=True).background(rng)
    return _Painter(int(rng.integers(2**32)), _backdrop(rng, real), 0.0).finished(rng)


def scene_pair(rng: np.random.Generator, real: RealExamples | None) -> Example:
    """Two slices through one scene, whose objects grow, shrink, move and end."""
    if rng.random() < 2 * SIMPLE:
        return simple_pair(rng)
    key, backdrop, depth = int(rng.integers(2**32)), _backdrop(rng, real), log_uniform(rng, 0.15, 1)
    before, after = (_Painter(key, backdrop, z) for z in (0.0, depth))
    first = before.finished(rng)
    second = after.finished(rng, before.chosen)
    gap = depth * before.radius * 0.4 * (rng.random() < 0.8)
    return Example(second.values, second.objects, first.zoom, before=first, gap=gap)


def _backdrop(rng: np.random.Generator, real: RealExamples | None) -> np.ndarray | None:
    if real is None or rng.random() > 0.4:
        return None
    values = real.one(rng).values[:224, :224, :3]
    values = values if values.shape[-1] == 3 else values[..., :1]
    return (values - values.min()) / (np.ptp(values) + 1e-6) if min(values.shape[:2]) > 70 else None


@dataclass(frozen=True)
class _Style:
    """How a family of objects looks. `key` seeds the choices that they share."""

    kind: float
    colour: np.ndarray
    key: int


class _Painter:
    """Paints the scene that `key` stands for, as it is `depth` away from its middle slice."""

    def __init__(self, key: int, backdrop: np.ndarray | None, depth: float, plain: bool = False) -> None:
        rng = self.rng = np.random.default_rng(key)
        self.depth, self.real = depth, backdrop is not None
        self.clean = not self.real and rng.random() < (0.5 if plain else 0.12)  # as drawings and phantoms are
        self.radius = log_uniform(rng, 5, 42)
        if backdrop is None:
            self.shape = tuple(
                int(np.clip(self.radius * rng.uniform(3, 9), rng.uniform(48, 130), 224)) for _ in "yx"
            )
            self.channels = 3 if rng.random() < 0.25 else 1
            self.tint = log_uniform(rng, 0.04, 0.3)
            self.image = self._tissue(rng, self.shape, self._colour(rng, rng.random() ** 1.5))
            if not plain:
                self._regions()
        else:
            self.image, self.shape, self.channels = backdrop.copy(), backdrop.shape[:2], backdrop.shape[-1]
            self.tint, self.radius = 0.1, min(self.radius, min(self.shape) / 4)
        self.owner = np.zeros(self.shape, np.int16)
        self.objects: list[tuple[Window, np.ndarray, int]] = []
        if not plain or rng.random() < 0.6:
            self._arrange()

    def _colour(self, rng: np.random.Generator, level: float) -> np.ndarray:
        return (level + (self.channels > 1) * rng.normal(0, self.tint, self.channels)).astype(np.float32)

    def _unlike(self, rng: np.random.Generator, colour: np.ndarray, least: float, most: float) -> np.ndarray:
        """A colour that differs from `colour` by between `least` and `most`."""
        step = log_uniform(rng, least, most) * (1 if rng.random() > colour.mean() else -1)
        if self.channels > 1 and rng.random() < 0.3:
            step *= 0.2
        return np.clip(colour + self._colour(rng, step), 0, 1.1)

    def _tissue(self, rng: np.random.Generator, shape: tuple[int, ...], colour: np.ndarray) -> np.ndarray:
        values = np.zeros((*shape, 1), np.float32) + colour
        if self.clean:
            return values
        for chance, most, pattern in (
            (0.7, 0.11, texture(rng, shape)),
            (0.5, 0.09, field(rng, shape, self.radius * log_uniform(rng, 0.2, 1.5))),
        ):
            if rng.random() < chance:
                values += pattern[..., None] * (
                    log_uniform(rng, 0.008, most) * (1 + 2 * self._colour(rng, 0))
                )
        return values

    def _regions(self) -> None:
        """Large regions, and the lines between them."""
        rng = self.rng
        for _ in range(rng.choice([0, 0, 1, 2, 3, 4]) * (not self.clean)):
            grain = min(self.radius * log_uniform(rng, 0.5, 3), 60)
            level = field(rng, self.shape, grain) + 0.3 * self.depth * field(rng, self.shape, grain)
            level = (level - rng.uniform(-0.3, 1)) * (1.3 * grain)
            if rng.random() < 0.25:
                level = log_uniform(rng, 0.5, 4) - np.abs(level)
            tissue = self._tissue(rng, self.shape, self._colour(rng, rng.random()))
            _blend(self.image, tissue, level / log_uniform(rng, 1, 6))

    def _style(self, place: np.ndarray) -> _Style:
        rng = self.rng
        y, x = np.clip(place, 0, np.subtract(self.shape, 1)).astype(int)
        under = self.image[widened((slice(y, y), slice(x, x)), int(self.radius) + 1, self.shape)]
        return _Style(
            rng.random(), self._unlike(rng, under.mean(axis=(0, 1)), 0.08, 0.7), int(rng.integers(2**32))
        )

    def _arrange(self) -> None:
        rng, radius = self.rng, self.radius
        middle = np.array(self.shape) * rng.uniform(0.3, 0.7, 2)
        style, layout = self._style(middle), rng.random()
        if rng.random() < 0.3:  # an organ that the objects lie in
            self._object(
                middle + rng.normal(0, radius * 0.7 * rng.random(), 2),
                radius * rng.uniform(1.8, 3.5),
                style,
                wanted=rng.random() < 0.5,
            )
            style = self._style(middle)
        if layout < 0.2:  # a crowd
            pitch = radius * rng.uniform(1.6, 2.8)
            cells = np.array([(i * 0.87, j + i % 2 / 2) for i in range(-2, 3) for j in range(-2, 3)])
            cells = rng.permutation(cells[np.hypot(*cells.T).argsort()[: rng.integers(5, 15)]])
            for place in middle + (cells + rng.normal(0, 0.13, cells.shape)) * pitch:
                self._object(place, radius * log_uniform(rng, 0.7, 1.2), style)
        elif layout < 0.3:  # a row
            turn = rng.uniform(0, 7)
            step = radius * rng.uniform(1.8, 2.6) * np.array([np.cos(turn), np.sin(turn)])
            key = int(rng.integers(2**32))
            for k in range(-2, 3):
                self._object(middle + k * step + rng.normal(0, 0.1 * radius, 2), radius, style, outline=key)
        else:  # neighbours, some of which are alike
            for _ in range(rng.integers(0, 6)):
                turn = rng.uniform(0, 7)
                size = radius * log_uniform(rng, 0.3, 1.6)
                place = middle + (radius + size) * rng.uniform(0.8, 1.7) * np.array(
                    [np.cos(turn), np.sin(turn)]
                )
                self._object(place, size, style if rng.random() < 0.3 else self._style(place))
            self._object(middle, radius, style)

    def _object(
        self, place: np.ndarray, radius: float, style: _Style, wanted: bool = True, outline: int | None = None
    ) -> None:
        rng, shared = np.random.default_rng(self.rng.integers(2**32)), np.random.default_rng(style.key)
        corner = place.astype(int)
        window = tuple(
            slice(max(at - int(2.3 * radius) - 4, 0), max(min(at + int(2.3 * radius) + 5, n), 0))
            for at, n in zip(corner, self.shape, strict=True)
        )
        shape = shape_of(window)
        if min(shape) < 4:
            return
        place = place + self.depth * radius * rng.normal(0, 0.15, 2)
        y, x = (
            np.arange(side.start, side.stop, dtype=np.float32) - float(at)
            for side, at in zip(window, place, strict=True)
        )
        distance = random_shape(
            rng if outline is None else np.random.default_rng(outline), y[:, None], x, radius, style.kind
        )
        growth = (
            rng.normal(0, 0.2) - 0.7 * max(rng.uniform(-2, 1), 0) + 0.12 * field(rng, shape, 0.6 * radius)
        )
        ends = rng.random() < 0.15 * self.depth
        distance = distance + self.depth * radius * growth - 1e3 * ends
        softness = 1.0 if self.clean else log_uniform(shared, 0.8, 1.5 + 0.2 * radius)
        if not self.clean and shared.random() < 0.35:  # blurred in places
            softness = softness * np.exp(0.7 * field(rng, shape, 0.6 * radius))
        colour = style.colour + self._colour(rng, rng.normal(0, 0.03)) * 0.5
        image, rim = self.image[window], shared.random()
        if 0.3 < rim < 0.45:  # a wall or a halo, which is not the object
            wall = radius * log_uniform(shared, 0.08, 0.5) * (1 + 0.25 * field(rng, shape, radius))
            _blend(
                image,
                self._tissue(shared, shape, self._unlike(shared, colour, 0.15, 0.8)),
                (distance + wall) / softness,
            )
        if rim < 0.1:  # only its rim sets it apart
            colour = (colour + 3 * image.mean(axis=(0, 1))) / 4
        tissue, look = self._tissue(shared, shape, colour), shared.random() + self.clean
        if look < 0.1:  # what lies behind shows through, as in a radiograph
            tissue = image + (colour - image.mean(axis=(0, 1))) * shared.uniform(0.5, 1)
        elif look < 0.22:  # a bulge, which light from one side shows
            height = np.sqrt(np.clip(distance / radius, 0, 1))
            slope = gradient(height)[shared.integers(2)] * (radius * shared.normal(0, 0.15))
            shading = np.clip(slope, -0.3, 0.3) + height * shared.normal(0, 0.2)
            tissue = tissue + (shading[..., None] + (image.mean(axis=(0, 1)) - colour) * shared.random())
        elif look < 0.27:  # its texture sets it apart, more than its brightness does
            grain = texture(shared, shape)[..., None] * shared.uniform(0.07, 0.2)
            tissue = grain + image.mean(axis=(0, 1))
        _blend(image, tissue, distance / softness)
        if shared.random() < 0.45:
            self._parts(rng, shared, image, distance, colour, radius)
        if rim < 0.3:  # a thin rim, which may fade in places
            width = max(radius * log_uniform(shared, 0.02, 0.13), 0.7)
            strength = np.clip(shared.uniform(0.5, 1.6) + 0.5 * field(rng, shape, 0.5 * radius), 0, 1)
            line = np.exp(-(((distance - width * shared.uniform(-0.8, 0.8)) / width) ** 2)) * strength
            _blend(image, self._unlike(shared, colour, 0.15, 0.7), line - 0.5)
        self.owner[window][distance > 0] = len(self.objects) + 1
        self.objects.append((window, distance > 0, int(np.count_nonzero(distance > 0)) if wanted else 0))

    def _parts(
        self,
        rng: np.random.Generator,
        shared: np.random.Generator,
        image: np.ndarray,
        distance: np.ndarray,
        colour: np.ndarray,
        radius: float,
    ) -> None:
        """A core, patches or spots of other tissue, all of which belong to the object."""
        shape = distance.shape
        for _ in range(shared.integers(1, 3)):
            grain = radius * log_uniform(shared, 0.07, 0.5)
            level = (field(rng, shape, grain) + 0.4 * self.depth * field(rng, shape, grain)) * grain
            if shared.random() < 0.4:
                level = distance - radius * shared.uniform(0.15, 0.6) + level * shared.uniform(0.2, 0.9)
            else:
                level = level - grain * shared.uniform(0.2, 1.4)
            level = np.minimum(
                level / log_uniform(shared, 1, 1.5 + 0.3 * radius), distance - radius * shared.uniform(0, 0.2)
            )
            _blend(image, self._tissue(shared, shape, self._unlike(shared, colour, 0.06, 0.55)), level)

    def _region(self, number: int) -> Region:
        """What shows of an object: its largest piece, with any small object that lies in it."""
        window, mask, _ = self.objects[number]
        labels, sizes = components(self.owner[window] == number + 1)
        piece = fill_holes((labels == sizes.argmax()) & (labels > 0), sizes.max() / 3) & mask
        return Region.of(piece, (window[0].start, window[1].start))

    def background(self, noise: np.random.Generator) -> Example:
        """The scene, with a patch of background that lies clear of every object."""
        clear = np.flatnonzero(distance_to(self.owner > 0) > 0.8 * self.radius + 6)
        places = np.column_stack(np.unravel_index(self.rng.choice(clear, min(len(clear), 2)), self.shape))
        values = self.finished(noise).values
        if not np.ptp(values):
            values = noise.standard_normal(values.shape, np.float32)
        return Example(
            values, [disc(place, 0.5 * self.radius + 3, self.shape) for place in places], empty=True
        )

    def finished(self, noise: np.random.Generator, chosen: list[int] | None = None) -> Example:
        rng = self.rng
        if chosen is None:
            shown = np.bincount(self.owner.ravel(), minlength=len(self.objects) + 1)[1:]
            sizes = [size for *_, size in self.objects]
            chosen = [k for k, size in enumerate(sizes) if size > 25 and shown[k] > 0.6 * size][::-1][:SHOWN]
        values = self.image
        if not self.clean:
            values = imaged(rng, noise, values, real=self.real)
        elif rng.random() < 0.5:
            values = values + log_uniform(rng, 0.002, 0.08) * noise.standard_normal(values.shape, np.float32)
        zoom = min(1.0, log_uniform(rng, 0.3, 2)) if self.radius > 15 else 1.0
        # An object that cannot be seen would teach the networks to make one up.
        seen = {k: visible_part(values, self._region(k)) for k in chosen}
        self.chosen = [k for k in chosen if seen[k].size or self.depth]
        return Example(values, [seen[k] for k in self.chosen], zoom)


def _blend(image: np.ndarray, paint: np.ndarray, level: np.ndarray) -> None:
    """Paint where `level` is positive, with an edge that is one unit of it wide."""
    image += np.clip(level + np.float32(0.5), 0, 1, dtype=np.float32)[..., None] * (paint - image)
