"""The parts that the models are built from, for lessons and for methods of your own. See docs/terms.md."""

from typing import Any

from .evolution import Method, Model
from .features.density import kernel_density, quantise
from .features.edges import edge_distance, edge_map
from .features.view import Scene, View
from .image import as_image
from .methods.curve import advance
from .methods.energy import Energy, pooled
from .shapes.components import fill_holes, piece_under
from .shapes.contour import normals, respace
from .shapes.distance import distance_map
from .shapes.ffd import Lattice, displaced
from .shapes.prompt import Prompt
from .shapes.raster import fill, read_at, trace
from .shapes.region import Field, Region, whole
from .shapes.seeds import place
from .volumes.stack import Stack

__all__ = [
    "Energy",
    "Field",
    "Lattice",
    "Method",
    "Model",
    "Prompt",
    "Region",
    "Scene",
    "View",
    "advance",
    "displaced",
    "distance_map",
    "edge_distance",
    "edge_map",
    "fill",
    "fill_holes",
    "kernel_density",
    "normals",
    "piece_under",
    "pooled",
    "quantise",
    "read_at",
    "region",
    "respace",
    "trace",
    "view",
    "whole",
]


def view(image: Any) -> View:
    """A slice as the published models see it: square cells, and values from 0 to 255."""
    return Stack(as_image(image)).plane(()).whole


def region(seed: Any, image: Any) -> Region:
    """A seed in a slice, on the cells of that slice's `view`."""
    return view(image).frame.region_from_image(place(seed, as_image(image))[()])
