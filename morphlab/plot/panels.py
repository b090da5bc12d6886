"""The papers' panels, each drawn from one `Step` of ``ml.segment(..., history=True).history``."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.quiver import Quiver
from skimage.measure import block_reduce

from ..errors import InputError
from ..evolution import Step
from ..shapes.distance import distance_map
from ..shapes.raster import fill
from ..shapes.region import Region, corner_of, whole, widened
from .pictures import COLOURS, image, show

EDGE_COLOUR = (1.0, 0.85, 0.0)


def interior(step: Step, picture: Any, *, ax: Axes | None = None) -> AxesImage:
    """The image inside the model, and black outside it."""
    shown = image(picture, ax=ax)
    values = np.array(shown.get_array())
    values[~fill(step.contours, values.shape[:2]).within(whole(values.shape[:2]))] = 0
    shown.set_data(values)
    return shown


def density(step: Step, *, ax: Axes | None = None) -> Line2D:
    """The density of the model's grey levels, 0 to 255 (MetaMorphs Eq. 2)."""
    ax, values = ax or plt.gca(), _panel(step, "roi").density
    ax.fill_between(np.arange(len(values)), values, color=COLOURS[1], alpha=0.25, linewidth=0)
    (line,) = ax.plot(values, color=COLOURS[1], linewidth=1)
    ax.set(xlim=(0, 255), xticks=[0, 128, 255], ylim=(0, 1.1 * values.max() or 1))
    ax.locator_params(axis="y", nbins=3)
    ax.spines[["top", "right"]].set_visible(False)
    return line


def probability(step: Step, *, ax: Axes | None = None) -> AxesImage:
    """The probability map. Cells that the model did not predict for are slate blue."""
    field = _panel(step, "roi").probability
    values = np.full(step.frame.shape, np.nan, np.float32)
    values[field.window] = field.values
    return _cells(step, values, ax, vmin=0)


def binary_map(step: Step, *, ax: Axes | None = None) -> AxesImage:
    """The pixels that the prediction classed as object: P_B of the AVM paper."""
    found = _panel(step, "roi")
    return _cells(
        step, _spread(step, found.region if found.classed is None else found.classed), ax, vmin=0, vmax=1
    )


def roi(step: Step, *, ax: Axes | None = None) -> AxesImage:
    """The region of interest: the piece of the binary map under the model, with its holes filled."""
    return _cells(step, _spread(step, _panel(step, "roi").region), ax, vmin=0, vmax=1)


def distance(step: Step, *, signed: bool = True, ax: Axes | None = None) -> AxesImage:
    """The distance to the ROI's boundary. If `signed`, the inside is red and the outside blue."""
    region = _panel(step, "roi").region
    values, depth = np.zeros(step.frame.shape, np.float32), 1.0
    if region.size:
        field = distance_map(region, margin=max(step.frame.shape))
        values = field.values[
            tuple(slice(-c, n - c) for c, n in zip(field.corner, values.shape, strict=True))
        ]
        depth = 1.3 * float(values.max())
    if signed:
        return _cells(step, values, ax, cmap="RdBu_r", vmin=-depth, vmax=depth)
    return _cells(step, np.abs(values), ax, vmin=0, vmax=depth)


def edges(step: Step, *, over: bool = False, ax: Axes | None = None) -> AxesImage:
    """The edge map: white on black, or in yellow `over` what the axes already show."""
    found = _panel(step, "edges")
    values = np.dstack([*(np.full(found.shape, part) for part in EDGE_COLOUR), found]) if over else found
    return _cells(step, values, ax, interpolation="nearest")


def shape_image(step: Step, *, limit: float = 12, ax: Axes | None = None) -> AxesImage:
    """The distance to the nearest edge, white from `limit` pixels on."""
    return _cells(step, _panel(step, "shape image"), ax, vmin=0, vmax=limit)


def term(step: Step, name: str, *, arrows: int = 16, ax: Axes | None = None) -> Quiver:
    """One of MetaMorphs' energy terms: its cost as an image, and its force in `arrows` blocks a side."""
    ax, terms = ax or plt.gca(), _panel(step, "terms")
    if name not in terms:
        raise InputError(f"there is no term {name!r}; choose from {', '.join(terms)}")
    chosen, everywhere = terms[name], whole(step.frame.shape)
    corner, cost = corner_of(chosen.window), np.full(step.frame.shape, np.nan, np.float32)
    cost[widened(chosen.window, 0, cost.shape)] = chosen.cost[
        tuple(
            slice(max(-first, 0), side.stop - first) for first, side in zip(corner, everywhere, strict=True)
        )
    ]
    _cells(step, cost, ax, cmap="Blues")
    ax.set_facecolor("white")
    block = -(-max(chosen.cost.shape) // arrows)
    force = block_reduce(chosen.weight * chosen.force, (1, block, block))
    size = np.hypot(*force)
    shown = size > 0.02 * size.max()
    places = step.frame.to_image(np.argwhere(shown) * block + (block - 1) / 2 + corner)
    down, across = force[:, shown] * step.frame.step[:, None] * 1.3 * block / (size.max() or 1)
    style: dict[str, Any] = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": 1,
        "width": 0.008,
        "color": COLOURS[0],
    }
    return ax.quiver(places[:, 1], places[:, 0], across, down, **style)


def lattice(points: np.ndarray, *, ax: Axes | None = None) -> LineCollection:
    """A lattice of control points, of shape (rows, columns, 2)."""
    ax, flipped = ax or plt.gca(), points[..., ::-1]
    lines = LineCollection([*flipped, *flipped.swapaxes(0, 1)], colors="0.45", linewidths=0.5)
    ax.add_collection(lines)
    ax.plot(*flipped.reshape(-1, 2).T, ".", color="0.25", markersize=3)
    return lines


def _panel(step: Step, name: str) -> Any:
    if name not in step.panels:
        raise InputError(f"this method's steps have no {name!r}; they have {list(step.panels)}")
    return step.panels[name]


def _spread(step: Step, region: Region) -> np.ndarray:
    return region.within(whole(step.frame.shape))


def _cells(step: Step, values: np.ndarray, ax: Axes | None, **options: Any) -> AxesImage:
    """Draw a map over the step's frame at its place in the image."""
    frame = step.frame
    (top, left), (bottom, right) = frame.to_image(np.array([(0, 0), frame.shape]) - 0.5)
    return show(
        values, ax, extent=(left, right, bottom, top), aspect=frame.step[1] / frame.step[0], **options
    )
