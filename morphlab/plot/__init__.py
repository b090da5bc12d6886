"""Static figures. Each function draws on `ax`, by default the current axes, and returns its artists."""

from .charts import curves, strips
from .layout import grid, zoom
from .panels import binary_map, density, distance, edges, interior, lattice, probability, roi, shape_image
from .pictures import COLOURS, contour, image, legend, overlay

__all__ = [
    "COLOURS",
    "binary_map",
    "contour",
    "curves",
    "density",
    "distance",
    "edges",
    "grid",
    "image",
    "interior",
    "lattice",
    "legend",
    "overlay",
    "probability",
    "roi",
    "shape_image",
    "strips",
    "zoom",
]
