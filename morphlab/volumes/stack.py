"""An image as a stack of planes."""

import xarray as xr

from ..errors import InputError
from ..features.view import Scene
from ..image import grid_of, ordered
from ..shapes.seeds import Index, sizes_of

MAX_CHANNELS = 16


class Stack:
    """Hands out an image's planes and volumes as scenes, without copying them."""

    def __init__(self, image: xr.DataArray) -> None:
        self.sizes = sizes_of(image)
        self.leading = tuple(self.sizes)[:-2]  # the axes that an `Index` runs along
        space = [dim for dim in self.sizes if dim != "t"]
        grid = grid_of(image)
        self.spacing, self.calibrated = grid.spacing(space), grid.calibrated
        values = ordered(image).values
        if "c" not in image.dims:
            values = values[..., None]
        if values.shape[-1] > MAX_CHANNELS:
            raise InputError(f"the image has {values.shape[-1]} channels; select at most {MAX_CHANNELS}")
        self.values = values

    def plane(self, index: Index) -> Scene:
        return Scene(self.values[index], self.spacing[-2:])

    def volume(self, index: Index) -> Scene:
        """The volume that holds the plane `index`."""
        return Scene(self.values[index[:-1]], self.spacing)
