"""Small pictures as SVG. Playback needs a panel in milliseconds, which matplotlib cannot give."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
from PIL import Image

from ...shapes.region import Region, corner_of, shape_of, widened
from ...shapes.seeds import Index
from ...volumes.stack import Stack

TRUTH = "#19D9A0"


def visible(values: np.ndarray) -> np.ndarray:
    """One channel or three."""
    channels = values.shape[-1]
    return values[..., :3] if channels in (1, 3, 4) else values.mean(axis=-1, keepdims=True)


def usual_window(values: np.ndarray) -> list[float]:
    """The values of black and white, from a sample of an array whose last axis is its channels."""
    steps = (max(1, n // (256 if axis >= values.ndim - 3 else 6)) for axis, n in enumerate(values.shape[:-1]))
    some = visible(values[tuple(slice(None, None, step) for step in steps)]).astype(float)
    some = some[np.isfinite(some)] if np.isfinite(some).any() else np.zeros(1)
    low, high = np.percentile(some, [0.5, 99.8])
    if low == high:
        low, high = some.min(), some.max() if some.max() > some.min() else some.min() + 1
    return [float(low), float(high)]


class Closeup:
    """A square round a region, with its pixels' true shape. Everything is placed in the image's pixels."""

    def __init__(self, stack: Stack, index: Index, around: Region) -> None:
        plane, spacing = stack.values[index], np.array(stack.spacing[-2:])
        size = 1.7 * max((np.array(around.mask.shape) * spacing).max(), 16 * spacing.max()) / spacing
        corner = np.array(around.corner) + (np.array(around.mask.shape) - 1 - size) / 2
        self.box = f"{corner[1]:.2f} {corner[0]:.2f} {size[1]:.2f} {size[0]:.2f}"
        window = widened(around.window, int(size.max() / 2) + 1, plane.shape[:2])
        crop = plane[window]
        self.scan = picture(
            visible(crop), np.array(corner_of(window)) - 0.5, shape_of(window), usual_window(crop)
        )

    def tile(self, *layers: str, caption: str = "") -> str:
        return figure(self.box, *layers, caption=caption)


def figure(box: str, *layers: str, caption: str = "", style: str = "ml-dark") -> str:
    svg = f'<svg viewBox="{box}" preserveAspectRatio="none" class="{style}">{"".join(layers)}</svg>'
    return f'<figure class="ml-tile">{svg}<figcaption>{escape(caption)}</figcaption></figure>'


def picture(
    values: np.ndarray, corner: np.ndarray, size: Sequence[float] | np.ndarray, window: Sequence[float]
) -> str:
    """An array whose top left edge is at `corner`, black at the start of `window` and white at its end."""
    step = max(1, max(values.shape[:2]) // 256)
    scaled = (np.nan_to_num(values[::step, ::step].astype(float)) - window[0]) / (window[1] - window[0] or 1)
    levels, file = (255 * np.clip(scaled, 0, 1)).astype(np.uint8), io.BytesIO()
    Image.fromarray(levels[..., 0] if levels.shape[2:] == (1,) else levels).save(
        file, "PNG", compress_level=1
    )
    png = base64.b64encode(file.getvalue()).decode()
    return (
        f'<image x="{corner[1]:.2f}" y="{corner[0]:.2f}" width="{size[1]:.2f}" height="{size[0]:.2f}" '
        f'preserveAspectRatio="none" href="data:image/png;base64,{png}"/>'
    )


def lines(
    paths: Iterable[np.ndarray], colour: str, *, closed: bool = True, width: float = 1.5, dashed: bool = False
) -> str:
    """Rows of (y, x)."""
    route = "".join(
        "M" + " ".join(f"{x:.2f},{y:.2f}" for y, x in path.tolist()) + "Z" * closed for path in paths
    )
    return (
        f'<path d="{route}" fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{"3 3" if dashed else "none"}" vector-effect="non-scaling-stroke"/>'
    )


def chart(
    curves: Iterable[tuple[np.ndarray, str]],
    across: np.ndarray,
    labels: tuple[str, str],
    mark: float | None = None,
) -> str:
    """Coloured curves over `across`, with axes from 0 and their `labels`, and a line at `mark`."""
    from matplotlib.ticker import MaxNLocator

    curves, left, right, top, foot = list(curves), 58, 312, 8, 112
    xs = [
        x for x in MaxNLocator(6, integer=across[-1] > 5).tick_values(0, across[-1]) if 0 <= x <= across[-1]
    ]
    ys = MaxNLocator(4).tick_values(0, max((values.max() for values, _ in curves), default=0) or 1)

    def at(x: Any, y: Any) -> np.ndarray:
        down, along = (
            foot + (top - foot) * np.divide(y, ys[-1]),
            left + (right - left) * np.divide(x, across[-1] or 1),
        )
        return np.column_stack(np.broadcast_arrays(down, along))

    def text(y: float, x: float, words: str, more: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" {more}>{escape(words)}</text>'

    layers = [lines([at([0, across[-1]], y) for y in ys], "#8884", closed=False, width=1)]
    layers += [text(at(0, y)[0, 0] + 4, left - 5, f"{y:g}", 'text-anchor="end"') for y in ys]
    layers += [text(foot + 14, at(x, 0)[0, 1], f"{x:g}") for x in xs]
    layers += [text(foot + 29, (left + right) / 2, labels[0])]
    layers += [text(10, -(top + foot) / 2, labels[1], 'text-anchor="middle" transform="rotate(-90)"')]
    layers += (
        [] if mark is None else [lines([at(mark, [0, ys[-1]])], "#888", closed=False, width=1, dashed=True)]
    )
    layers += [lines([at(across, values)], colour, closed=False) for values, colour in curves]
    return f'<div class="ml-figure"><svg viewBox="0 0 320 146">{"".join(layers)}</svg></div>'
