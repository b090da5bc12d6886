"""Several aligned scans as the channels of one image."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import aligned, ordered


def as_channels(scans: Sequence[tuple[str, xr.DataArray]]) -> xr.DataArray:
    """The scans, each with its name, on the grid of the first. One in colour gives all its channels."""
    if not scans:
        raise InputError("the list of scans is empty; name one or more files")
    first = ordered(scans[0][1]).isel(c=0, drop=True, missing_dims="ignore")
    channels = []
    for name, scan in scans:
        for own in (
            [scan.isel(c=k, drop=True) for k in range(scan.sizes["c"])] if "c" in scan.dims else [scan]
        ):
            try:
                channels.append(aligned(own, first, name, mask=False))
            except InputError:
                raise InputError(
                    f"{name} does not lie on the grid of {scans[0][0]}; register and resample it first"
                ) from None
    return (
        xr.DataArray(np.stack(channels, axis=-1), first.coords, (*first.dims, "c"))
        if len(channels) > 1
        else first
    )
