"""Static figures. Each function draws on `ax`, by default the current axes, and returns its artists."""

from .charts import curves, gains, strips
from .figures import appearance, gallery, outcome, stages
from .hearts import bullseye, volume_curves
from .layout import grid, title, zoom
from .panels import (
    binary_map,
    density,
    distance,
    edges,
    interior,
    lattice,
    probability,
    roi,
    shape_image,
    term,
)
from .pictures import COLOURS, contour, contours_of, image, label, legend, overlay
from .solids import stack, surface

__all__ = [
    "COLOURS",
    "appearance",
    "binary_map",
    "bullseye",
    "contour",
    "contours_of",
    "curves",
    "density",
    "distance",
    "edges",
    "gains",
    "gallery",
    "grid",
    "image",
    "interior",
    "label",
    "lattice",
    "legend",
    "outcome",
    "overlay",
    "probability",
    "roi",
    "shape_image",
    "stack",
    "stages",
    "strips",
    "surface",
    "term",
    "title",
    "volume_curves",
    "zoom",
]
