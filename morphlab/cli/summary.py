"""What the command line prints of a result."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from ..cohort.scores import scored
from ..image import grid_of, spacing_of
from ..measurements.cardiac import MYOCARDIUM, cardiac_function, is_whole_beat
from ..measurements.measure import measure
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
    beats = {name: planes for name, planes in result.parts.items() if is_whole_beat(result, name)}
    if beats:
        function = cardiac_function(replace(result, parts=beats)).set_index("object")
    for name, label in result.names.items():
        part = result[name]
        facts = [str(part.status), _size(part, name)]
        if part.confidence is not None:
            facts.insert(1, f"confidence {part.confidence:.2f}")
        if name == MYOCARDIUM and spacing and "z" in result.image.dims and name not in beats:
            facts.append(f"mass {measure(part)['mass_g'].max():.0f} g")
        if name in beats:
            facts.append(_function(function.loc[name]))
        yield f"{name}{f' (label {label})' * (len(result.names) > 1)}: {', '.join(facts)}"


def _function(row: Any) -> str:
    if row.name == MYOCARDIUM:
        return f"mass {row.get('mass_g', math.nan):.0f} g in frame {row['ed_frame']}"
    frames = f"from frames {row['ed_frame']} and {row['es_frame']}"
    return row.get("reason") or f"ejection fraction {row['ejection_fraction']:.1f}% {frames}"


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
