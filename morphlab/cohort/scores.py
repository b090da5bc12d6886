"""The numbers in one row of the results."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from ..image import ordered
from ..measurements.cardiac import LV, MYOCARDIUM
from ..measurements.compare import SCORES, Comparison, compare
from ..measurements.measure import mass_of, size_of
from ..measurements.objects import is_volume

DISTANCES = ("hausdorff", "hd95", "mean_distance")
TRUTH = "truth_"  # starts the name of the truth's own size


def scores_of(mask: xr.DataArray, truth: xr.DataArray | None) -> dict[str, float | None]:
    """Sizes and scores, each with its unit in its name. The distance to an empty mask is None."""
    values: dict[str, float] = _sizes(mask, every_frame=True)
    if truth is not None:
        values |= {TRUTH + name: size for name, size in _sizes(truth, every_frame=False).items()}
        comparison = scored(mask, truth)
        unit = "_mm" if comparison.unit == "mm" else "_px"
        values |= {name + unit * (name in DISTANCES): getattr(comparison, name) for name in SCORES}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def masses_of(ours: Mapping[str, xr.DataArray], truths: Mapping[str, xr.DataArray]) -> dict[str, float]:
    """The myocardium's mass in the frame in which the left ventricle is largest."""
    found = {}
    for prefix, masks in (("", ours), (TRUTH, truths)):
        if {LV, MYOCARDIUM} <= masks.keys() and (
            count := _counts(masks[MYOCARDIUM])[_counts(masks[LV]).argmax()]
        ):
            found[prefix + "wall_g"] = mass_of(size_of(int(count), masks[LV], solid=True)["volume_ml"])
    return found


def scored(mask: xr.DataArray, truth: xr.DataArray) -> Comparison:
    """A cine is seldom labelled in every frame, so only those that are count; or all, if none is."""
    if "t" in truth.dims and len(labelled := np.flatnonzero(_counts(truth))):
        mask, truth = mask.isel(t=labelled), truth.isel(t=labelled)
    return compare(mask, truth)


def _counts(mask: xr.DataArray) -> np.ndarray:
    frames = ordered(mask).values if "t" in mask.dims else [mask.values]
    return np.array([np.count_nonzero(frame) for frame in frames])


def _sizes(mask: xr.DataArray, *, every_frame: bool) -> dict[str, float]:
    """A scan's size. For a cine, its largest and smallest, if it is known in `every_frame` or else in two."""
    counts, solid = _counts(mask), is_volume(mask) and mask.sizes["z"] > 1
    if len(counts) == 1:
        return size_of(int(counts[0]), mask, solid=solid)
    filled = counts[counts > 0]
    if len(filled) < (len(counts) if every_frame else 2):
        return {}
    frames = {"max_frame": int(counts.argmax()), "min_frame": int(np.flatnonzero(counts == filled.min())[0])}
    return frames | {
        f"{end}_{name}": size
        for end, count in (("max", filled.max()), ("min", filled.min()))
        for name, size in size_of(int(count), mask, solid=solid).items()
    }
