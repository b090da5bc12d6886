"""What the constants are fitted to: labelled slices with seeds of every kind, and labelled stacks."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...data import Case, cases, phantoms, public, straddling
from ...data.builtin import from_phantom
from ...data.phantoms.assorted import assorted, crowded, egg
from ...image import as_image, spacing_of
from ...shapes.seeds import Disc, Point

# How much each kind of seed counts. "altered" is a new disc in a resampled, regraded and noisier image.
SEEDS = {
    "disc": 3.6,
    "altered": 1.0,
    "click": 0.6,
    "edge": 0.45,
    "spill": 0.5,
    "astride": 0.25,
    "tiny": 0.25,
    "fitting": 0.15,
}
# The labelled groups count 1 unless named here. Further structures in their images count as FURTHER.
GROUPS = {"lv-mr": 1.6, "assorted": 1.0, "crowded": 1.3}
FURTHER = 0.25
SMALLEST = 50  # pixels


@dataclass(frozen=True, eq=False)
class Example:
    """`family` is the group whose images it uses, which cross-validation leaves out together."""

    case: Case
    seed: Disc | Point
    kind: str
    family: str
    weight: float

    def fold(self, count: int) -> int:
        """A case's name starts with its patient, all of whose images fall in one fold."""
        return zlib.crc32(re.split("[-_ ]", self.case.name)[0].encode()) % count


def slices(data: str, per_group: int | None = None) -> list[Example]:
    """Each labelled slice, further structures in the same images and random shapes, under every seed."""
    own = [(case, case.group) for case in cases(data, per_group=per_group)]
    own += [
        (_reseeded(from_phantom(make.__name__, str(k), make(rng=k))), make.__name__)
        for make in (assorted, crowded)
        for k in range(per_group or 150)
    ]
    further = list(_further(per_group)) if data == "public" else []
    counts = Counter(case.group for case, _ in own + further)
    return [
        Example(
            shown,
            seed,
            kind,
            family,
            SEEDS[kind] * (GROUPS.get(family, 1) if case.group == family else FURTHER) / counts[case.group],
        )
        for case, family in own + further
        for kind, shown, seed in _seeded(case)
    ]


def stacks(data: str, per_group: int | None = None) -> list[Example]:
    """Heart stacks, other volumes thinned to slices 4 and 7 mm apart, and phantoms."""
    found = []
    for case in cases(data, volumes=True, per_group=per_group):
        if (spacing_of(case.image) or (1,))[0] >= 5:
            found.append((case, case.group, 2.0))
        else:
            found += [(_thinned(case, mm), case.group, 0.35) for mm in (4, 7)]
    if data == "public":
        rows = [row | {"label": "1"} for row in public.rows() if row["group"] == "lv-mr-3d"][::3][:per_group]
        found += [
            (_reseeded(replace(case, group="rv-mr-3d")), "lv-mr-3d", FURTHER) for case in public.load(rows)
        ]
        found += [(e.case, e.family, 0.5) for e in stacks("builtin", per_group)]
    else:
        found += [(from_phantom("egg", str(k), egg(rng=k)), "egg", 1.0) for k in range(per_group or 24)]
        found.append((from_phantom("beating", "heart", _as_stack(phantoms.beating_heart())), "beating", 0.5))
    return [Example(case, case.seed, "disc", family, weight) for case, family, weight in found]


def _further(per_group: int | None) -> Iterator[tuple[Case, str]]:
    yield from (
        (replace(case, group="phantom"), "built-in") for case in cases("builtin", per_group=per_group)
    )
    for family, group, label in (("lv-mr", "rv-mr", "1"), ("lv-echo", "atrium-echo", "3")):
        rows = [row | {"label": label, "pieces": ""} for row in public.rows() if row["group"] == family]
        for case in public.load(rows[::2][:per_group]):
            yield from (
                (c, family)
                for c in _cut(replace(case, group=group), case.image.values, np.asarray(case.truth))
            )
    for family, group, count in (("liver-ct", "liver-ct-3d", 12), ("brain-mr", "tumour-3d", 8)):
        for case in cases("public", group=group):
            truth = np.asarray(case.truth)
            used = np.flatnonzero(truth.sum(axis=(1, 2)) > 3 * SMALLEST)
            for z in used[np.linspace(1, len(used) - 2, per_group or count).astype(int)]:
                named = replace(case, name=f"{case.name}-z{z}")
                yield from ((c, family) for c in _cut(named, case.image.values[z].copy(), truth[z]))


def _cut(case: Case, values: np.ndarray, truth: np.ndarray) -> Iterator[Case]:
    """The case of the largest piece of `truth` in one slice, unless that is too small."""
    pieces = ndimage.label(truth)[0]
    sizes = np.bincount(pieces[truth], minlength=1)
    if sizes.max() >= SMALLEST:
        spacing = (spacing_of(case.image) or (1.0, 1.0))[-2:]
        image, mask = (as_image(a, spacing=spacing) for a in (values, pieces == sizes.argmax()))
        yield _reseeded(replace(case, image=image, truth=mask))


def _seeded(case: Case) -> Iterator[tuple[str, Case, Disc | Point]]:
    random, truth = _random(case), np.asarray(case.truth)
    depth = _depth(truth)

    def at(share: float) -> tuple[int, ...]:
        ring = np.argwhere(np.abs(depth - max(2, share * depth.max())) <= 0.6)
        return tuple(random.choice(ring if len(ring) else np.argwhere(truth)).tolist())

    yield "disc", case, case.seed
    yield "click", case, Point(case.center)
    yield "edge", case, Point(at(0.3))
    yield "spill", case, Disc(spot := at(0.5), 1.3 * depth[spot])
    yield "astride", case, straddling(case, outside=random.uniform(0.15, 0.35)).seed
    for kind in ("altered", "tiny", "fitting"):
        for other in _cut(replace(case, name=f"{case.name} {kind}"), *_altered(case, random)):
            points = np.argwhere(np.asarray(other.truth))
            if kind == "fitting":
                yield (
                    kind,
                    other,
                    Disc(points.mean(axis=0), random.uniform(0.8, 1.1) * (len(points) / np.pi) ** 0.5),
                )
            else:
                yield (
                    kind,
                    other,
                    Disc(other.center, max(other.radius / 4, 1.5) if kind == "tiny" else other.radius),
                )


def _altered(case: Case, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    values, zoom = case.image.values.astype(np.float32), np.exp(random.uniform(-0.35, 0.6))
    values = ((values - values.min()) / np.ptp(values)) ** np.exp(random.uniform(-0.4, 0.4))
    noise = random.choice([0, 0.1]) * values[np.asarray(case.truth)].std()
    values += noise * random.standard_normal(values.shape, np.float32)
    zoom = min(zoom, 600 / max(values.shape))
    values, truth = (ndimage.zoom(a, zoom, order=1) for a in (values, np.asarray(case.truth, np.float32)))
    return values, truth > 0.5


def _reseeded(case: Case) -> Case:
    """Seed as a hurried user would: well inside the object, off centre, of any size."""
    random, truth = _random(case), np.asarray(case.truth)
    z = (int(truth.sum(axis=(1, 2)).argmax()),) if truth.ndim == 3 else ()
    depth = _depth(truth[z])
    y, x = random.choice(np.argwhere(depth >= 0.6 * depth.max())).tolist()
    return replace(case, center=(*z, y, x), radius=max(1.5, float(depth[y, x]) * random.uniform(0.3, 0.8)))


def _thinned(case: Case, millimetres: float) -> Case:
    assert case.truth is not None
    some = slice(None, None, max(round(millimetres / (spacing_of(case.image) or (1,))[0]), 1))
    return _reseeded(
        replace(case, name=f"{case.name} {millimetres}", image=case.image[some], truth=case.truth[some])
    )


def _as_stack(cine: phantoms.Phantom) -> phantoms.Phantom:
    image, truth = (as_image(a.values, ("z", "y", "x"), (9, 1.4, 1.4)) for a in (cine.image, cine.truth))
    return replace(cine, image=image, truth=truth)


def _depth(truth: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(np.pad(truth, 1))[1:-1, 1:-1]


def _random(case: Case) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(f"{case.group} {case.name}".encode()))
