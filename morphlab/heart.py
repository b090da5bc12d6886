"""`segment_heart`: the whole heart from one click."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from .correction import SWAPPED, at_cavity
from .errors import InputError
from .image import as_image
from .measurements.cardiac import HEART, LV, MYOCARDIUM, RV
from .methods import method_of
from .result import Result
from .roi.learnt.weights import load_heart
from .segmentation import checked_extent, correct
from .shapes.request import Marks, by_object, marks_of
from .shapes.seeds import Box, Disc, Point, place
from .volumes.heart import Heart, whole_heart
from .volumes.spread import Known, Spread
from .volumes.stack import Stack


def segment_heart(
    image: Any,
    seed: Point | Disc | Box,
    *,
    through: Mapping[str, Any] | None = None,
    include: Mapping[str, Any] | None = None,
    exclude: Mapping[str, Any] | None = None,
    extent: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
) -> Result:
    """Find "lv", "myocardium" and "rv" in each slice and frame of a short-axis MR stack or cine.

    Parameters
    ----------
    seed
        A click in the left ventricle, in any slice and frame.
    through, include, exclude
        Corrections by name, as for `segment`. One at the endocardium moves both structures that meet there.
    extent
        The slices of apex and base, if not those that are found; or a dict of them by name.

    Raises
    ------
    InputError
        If the image has no spacing, or shows no short-axis heart at the click.
    """
    image, method = as_image(image), method_of("avm")
    if not isinstance(seed, Point | Disc | Box):
        raise InputError(f"the seed must be one click in the left ventricle, ml.Point(...), not {seed!r}")
    stack, names = Stack(image), dict.fromkeys(HEART)
    [(index, clicked)] = place(seed, image).items()
    given = {
        k: by_object(k, v, names)
        for k, v in (("through", through), ("include", include), ("exclude", exclude))
    }
    marks = {
        name: marks_of(stack.sizes, {kind: of.get(name) for kind, of in given.items()}) for name in HEART
    }
    spans = (
        by_object("extent", extent, names) if isinstance(extent, Mapping) else dict.fromkeys(HEART, extent)
    )
    heart = whole_heart(load_heart(), stack, index, clicked.centre)
    known = {}
    for name in HEART:
        span = checked_extent(spans.get(name), stack, [index] * (name == LV), marks[name])
        first, last = span or (0, np.inf)
        heart[name] = {i: o for i, o in heart[name].items() if first <= i[-1] <= last}
        # The left ventricle's ends only limit the right one, which is shorter.
        exact = span is not None and (name != RV or isinstance(extent, Mapping))
        known[name] = Known(
            {i: o for i, o in heart[name].items() if i[:-1] == index[:-1]}, extent=span, exact=exact
        )
    short = {name: one for name, one in known.items() if one.exact}
    with closing(
        Spread(stack, method, short, {n: heart[n] for n in HEART if n not in short}).along("z")
    ) as more:
        for name, plane, outcome in more:
            heart[name].setdefault(plane, outcome)
    correct(stack, method, heart, _rerouted(heart, marks), known)
    for plane in heart[MYOCARDIUM].keys() & heart[LV].keys():
        heart[MYOCARDIUM][plane] = heart[MYOCARDIUM][plane].hollowed(
            [heart[LV][plane]], heart[LV][plane].region
        )
    return Result(image, method, heart, "slices")


def _rerouted(heart: Heart, marks: dict[str, Marks]) -> dict[str, Marks]:
    """The myocardium's marks at its inner boundary are the cavity's, with inside and outside swapped."""
    for index, here in list(marks[MYOCARDIUM].items()):
        for kind, points in list(here.items()) if index in heart[LV] and index in heart[MYOCARDIUM] else ():
            inner = at_cavity(heart[LV][index].region, heart[MYOCARDIUM][index].region, points)
            if inner.any():
                theirs = marks[LV].setdefault(index, {})
                theirs[SWAPPED[kind]] = np.vstack([theirs.get(SWAPPED[kind], points[:0]), points[inner]])
                here[kind] = points[~inner]
        marks[MYOCARDIUM][index] = {kind: points for kind, points in here.items() if len(points)}
    return {name: {index: here for index, here in own.items() if here} for name, own in marks.items()}
