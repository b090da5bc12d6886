"""A case's picture on the contact sheet. Pillow draws it, because matplotlib would take too long."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image, ImageDraw

from ..image import grid_of, ordered
from ..io.atomic import atomic
from ..shapes.raster import outline
from ..shapes.region import Region
from ..shapes.seeds import sizes_of

SIDE = 128
PANELS = 5
MODEL, TRUTH = "#FF5A1F", "#19D9A0"  # as in morphlab.plot


def write_thumbnail(
    image: xr.DataArray, mask: xr.DataArray, truth: np.ndarray | None, seed: Mapping[str, float], path: Path
) -> None:
    """Up to five planes round the object, from its first to its last. A 3D cine shows the seed's frame."""
    axes = list(sizes_of(image))
    frame = (min(int(seed.get("t", 0)), image.sizes["t"] - 1),) if len(axes) == 4 else ()
    values, shape = ordered(image).values[frame], ordered(mask).shape[-2:]
    values = values.reshape(-1, *shape, image.sizes.get("c", 1))
    drawn = {} if truth is None else {TRUTH: truth[frame].reshape(-1, *shape)}
    drawn[MODEL] = ordered(mask).values[frame].reshape(-1, *shape)

    filled = np.flatnonzero(np.any([planes.any(axis=(1, 2)) for planes in drawn.values()], axis=0))
    filled = filled if len(filled) else np.array([len(values) // 2])
    shown = filled[np.unique(np.linspace(0, len(filled) - 1, PANELS).round().astype(int))]
    around = np.any([planes[shown].any(axis=0) for planes in drawn.values()], axis=0)
    window = Region.of(around if around.any() else ~around).window
    low, high = np.array([(side.start, side.stop) for side in window]).T
    spacing = np.array(grid_of(image).spacing(axes[-2:]))
    side = max(1.5 * ((high - low) * spacing).max(), 32 * spacing.min())
    size = min(side, (spacing * shape).max()) / spacing
    start = np.maximum(np.minimum((low + high - size) // 2, shape - size), 0).astype(int)
    stop = np.minimum(start + np.ceil(size), shape).astype(int)

    crops = np.nan_to_num(
        values[shown, start[0] : stop[0], start[1] : stop[1]].astype(np.float32), posinf=0, neginf=0
    )
    crops = crops[..., :3] if crops.shape[-1] in (3, 4) else crops.mean(axis=-1)
    black, white = np.percentile(crops, [0.5, 99.5])
    crops = (255 * np.clip((crops - black) / (white - black or 1), 0, 1)).astype(np.uint8)
    sheet = Image.new("RGB", (len(shown) * (SIDE + 2) - 2, SIDE), "white")
    for number, (plane, crop) in enumerate(zip(shown, crops, strict=True)):
        # Drawn at twice the size, for smooth lines.
        panel, scale = Image.new("RGB", (2 * SIDE, 2 * SIDE)), 2 * SIDE / size
        height, width = np.maximum(np.round((stop - start) * scale), 1).astype(int)
        panel.paste(Image.fromarray(crop).resize((width, height), Image.Resampling.BILINEAR))
        pen = ImageDraw.Draw(panel)
        for colour, planes in drawn.items():
            labels = np.unique(planes[plane][planes[plane] != 0])
            for contour in (c for label in labels for c in outline(Region.of(planes[plane] == label))):
                points = (np.vstack([contour, contour[:1]]) - start + 0.5) * scale
                pen.line(points[:, ::-1].ravel().tolist(), colour, 3)
        panel = panel.reduce(2)
        if len(axes) > 2:
            ImageDraw.Draw(panel).text(
                (3, 1), f"{axes[-3]} {plane}", "white", stroke_width=1, stroke_fill="black"
            )
        sheet.paste(panel, (number * (SIDE + 2), 0))
    with atomic(path) as temporary:
        sheet.save(temporary, quality=85, subsampling=0)
