"""Taking in a result or a mask from elsewhere, for review."""

from dataclasses import replace
from typing import Any

import xarray as xr

from ..errors import InputError
from ..image import aligned
from ..io.masks import mask_on
from ..io.structures import Wanted, structures_of
from ..measurements.cardiac import LV, MYOCARDIUM
from ..measurements.objects import objects_of
from ..result import Result
from ..shapes.contour import area
from ..shapes.region import union
from .codec import Entry, encode_settings
from .source import difference, fingerprint
from .state import FIRST_NAME, State


def adoption(image: xr.DataArray, state: State, source: Any, structure: Wanted) -> Entry:
    method, colours = state.method, {}
    if isinstance(source, Result):
        if problem := difference(fingerprint(source.image), fingerprint(image)):
            raise InputError(f"the result was made on another image: {problem}")
        parts, method = dict(source.parts), encode_settings(source.settings)
    else:
        mask = mask_on(source, image, structure)
        labelled = objects_of(aligned(mask, image, "the mask")).parts
        parts = {FIRST_NAME.replace("1", str(label)): planes for label, planes in labelled.items()}
        if named := structures_of(mask):
            parts = {one.name: labelled.get(one.label, {}) for one in named}
            colours = {"colours": [one.colour for one in named]}
    found = {(name, index): o for name, planes in parts.items() for index, o in planes.items()}
    # A session keeps a wall as all that it holds, so that it follows each change to its cavity.
    for index in parts.get(MYOCARDIUM, {}).keys() & parts.get(LV, {}).keys():
        wall, cavity = found[MYOCARDIUM, index], found[LV, index]
        if wall.region.size:
            traced = wall.traced and [contour for contour in wall.traced if area(contour) > 0]
            traced = traced if traced and len(wall.contours) == 2 else None
            found[MYOCARDIUM, index] = replace(
                wall, region=union([wall.region, cavity.region]), traced=traced
            )
    return Entry({"do": "adopt", "structures": list(parts), "method": method, **colours}, found)
