"""What the command line prints of a result."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from ..cohort.scores import scored
from ..image import grid_of, spacing_of
from ..measurements.cardiac import cardiac_function, is_whole_beat
from ..result import Result
from ..shapes.seeds import sizes_of


def summary(result: Result) -> Iterator[str]:
    """A line for the image, one for the mode, and one for each object."""
    spacing = spacing_of(result.image)
    size = ", ".join(f"{dim} {count}" for dim, count in sizes_of(result.image).items())
    lengths = " x ".join(f"{length:.5g}" for length in reversed(spacing or ()))
    yield f"Image: {size}; spacing {f'{lengths} mm' if spacing else 'unknown'}"
    if len(result.image.dims) - ("c" in result.image.dims) > 2:
        yield f"Mode: {result.mode}{' (only the seeded slices)' * (result.mode == 'plane')}"
    for name, label in result.names.items():
        part = result[name]
        facts = [str(part.status), _size(part, name)]
        if part.confidence is not None:
            facts.insert(1, f"confidence {part.confidence:.2f}")
        if is_whole_beat(part, name):
            facts.append(f"ejection fraction {cardiac_function(part)['ejection_fraction'].item():.1f}%")
        yield f"{name}{f' (label {label})' * (len(result.names) > 1)}: {', '.join(facts)}"


def scores(result: Result, truths: Mapping[str, xr.DataArray]) -> Iterator[str]:
    """A line for each object that has a truth."""
    for name, truth in truths.items():
        found = scored(result[name].mask, truth)
        yield f"{name} against the truth: Dice {found.dice:.3f}, HD95 {found.hd95:.3g} {found.unit}"


def _size(result: Result, name: str) -> str:
    """The object's volume or area; in a cine, the least and the greatest."""
    image, grid = result.image, grid_of(result.image)
    found = {
        index: outcome.region.size for index, outcome in result.parts[name].items() if outcome.region.size
    }
    if not found:
        return "nothing found"
    frames = Counter[tuple[int, ...]]()
    for index, pixels in found.items():
        frames[index[: "t" in image.dims]] += pixels
    slices = sorted({index[-1] for index in found}) if "z" in image.dims else []
    if not grid.calibrated:
        cell, unit, digits = 1.0, "voxels" if len(slices) > 1 else "pixels", 0
    elif len(slices) > 1:
        cell, unit, digits = abs(np.linalg.det(grid.affine)) / 1000, "mL", 3
    else:
        cell, unit, digits = math.prod(grid.spacing("yx")), "mm2", 4
    ends = [cell * count for count in sorted({min(frames.values()), max(frames.values())})]
    text = " to ".join(f"{end:.0f}" if end >= 10 ** (digits - 1) else f"{end:.{digits}g}" for end in ends)
    text += f" {unit}"
    if slices:
        text += f" in slices {slices[0]} to {slices[-1]}" if len(slices) > 1 else f" in slice {slices[0]}"
    return text + f" over {len(frames)} frames" * (len(frames) > 1)
