"""Images, and outlines over them. Positions are array indices, with y running down."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from ..errors import InputError
from ..evolution import Step
from ..image import as_image, grid_of, ordered
from ..result import Result
from ..shapes.raster import outline
from ..shapes.region import Region
from ..shapes.seeds import POINT_RADIUS, Disc, Mask, Point, Polygon

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#F0E442")
NO_DATA = "#2B3548"  # slate blue, which no grey level can be taken for
STYLES: dict[str, dict[str, Any]] = {
    "model": {"color": "#FF5A1F", "linewidth": 1.4},
    "seed": {"color": "#1E9BFF", "linewidth": 1.1},
    "truth": {"color": "#19D9A0", "linewidth": 0.8, "linestyle": (0, (2.5, 2.5))},
}


def image(picture: Any, *, window: tuple[float, float] | None = None, ax: Axes | None = None) -> AxesImage:
    """Show one slice, with its pixels' true shape. `window` is the values of black and white."""
    picture = ordered(as_image(picture))
    dims = [str(dim) for dim in picture.dims if dim != "c"]
    if len(dims) != 2:
        raise InputError(f"the image has dims {tuple(dims)}; choose one slice, as in image.isel({dims[0]}=0)")
    values = picture.values.astype(np.float32)
    if values.ndim == 3:
        values = values[..., :3] if values.shape[-1] in (3, 4) else values.mean(axis=-1)
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = window or np.percentile(known, [0.5, 99.8])
    if low == high:
        low, high = known.min(), max(known.max(), known.min() + 1e-6)
    tall, wide = grid_of(picture).spacing(dims)
    return show(np.clip((values - low) / (high - low), 0, 1), ax, aspect=tall / wide, vmin=0, vmax=1)


def show(values: np.ndarray, ax: Axes | None, **options: Any) -> AxesImage:
    ax = ax or plt.gca()
    ax.set(xticks=[], yticks=[], facecolor=NO_DATA)
    ax.spines[:].set_linewidth(0.4)
    return ax.imshow(values, **{"cmap": "gray", "origin": "upper", **options})


def contours_of(shape: Any) -> list[np.ndarray]:
    """The (y, x) outlines of a result, a step, a seed, a mask, or a list of contours or seeds."""
    match shape:
        case Result() if len({index for planes in shape.parts.values() for index in planes}) > 1:
            raise InputError("the result spans several slices; draw one, as in result.mask.isel(z=0)")
        case Result() | Step():
            return [contour[:, -2:] for contour in shape.contours]
        case Point(position):
            return contours_of(Disc(position, POINT_RADIUS))
        case Disc(center, radius):
            angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
            return [np.asarray(center)[-2:] + radius * np.column_stack([np.sin(angles), np.cos(angles)])]
        case Polygon(vertices):
            return [np.asarray(vertices, float)[:, -2:]]
        case Mask(array):
            return contours_of(array)
        case list():
            return [c for s in shape for c in ([s[:, -2:]] if isinstance(s, np.ndarray) else contours_of(s))]
    mask = ordered(as_image(shape))
    if mask.ndim != 2:
        raise InputError(f"the mask has dims {mask.dims}; choose one slice, as in mask.isel(z=0)")
    return outline(Region.of(mask.values != 0))


def contour(shape: Any, *, role: str = "model", ax: Axes | None = None, **style: Any) -> list[Line2D]:
    """Outline a result, a step of its history, a seed or a mask, styled as "model", "seed" or "truth"."""
    if role not in STYLES:
        raise InputError(f"role must be one of {', '.join(STYLES)}, not {role!r}")
    ax = ax or plt.gca()
    style = {**STYLES[role], **style, "scalex": not ax.images, "scaley": not ax.images}
    closed = (np.vstack([points, points[:1]]) for points in contours_of(shape))
    return [ax.plot(points[:, 1], points[:, 0], **style)[0] for points in closed]


def overlay(
    picture: Any,
    model: Any = None,
    *,
    seed: Any = None,
    truth: Any = None,
    note: str = "",
    window: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> AxesImage:
    """An image with the outlines of a model, a seed and the truth, and a `note` in its corner."""
    ax = ax or plt.gca()
    shown = image(picture, window=window, ax=ax)
    for role, shape in (("seed", seed), ("model", model), ("truth", truth)):
        if shape is not None:
            contour(shape, role=role, ax=ax)
    if note:
        label(note, ax=ax)
    return shown


def label(text: str, *, ax: Axes | None = None) -> Text:
    """A few words in a panel's corner."""
    ax, box = ax or plt.gca(), {"facecolor": "black", "alpha": 0.65, "linewidth": 0, "pad": 1.5}
    return ax.text(
        0.03, 0.03, text, transform=ax.transAxes, va="bottom", size=6.5, color="w", bbox=box, parse_math=False
    )


def legend(figure: Figure, entries: Sequence[str | Artist] = ("seed", "model", "truth")) -> Legend:
    """A key under the panels, to the outlines' roles or to labelled artists."""
    handles = [Line2D([], [], label=e, **STYLES[e]) if isinstance(e, str) else e for e in entries]
    style: dict[str, Any] = {"frameon": False, "fontsize": 7, "borderpad": 0.3, "borderaxespad": 0}
    return figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), **style)
