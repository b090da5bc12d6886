"""PNG, JPEG and BMP, through Pillow; and the rules for palettes and colour that other formats share."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import xarray as xr
from PIL import Image

from ..errors import InputError
from ..image import build_image
from .checks import DEFLATE_RATIO, check_size, note
from .layout import Layout
from .marks import sealed

EXIF_ORIENTATION = 0x0112
FEW_COLOURS = 16
PNG_HEADER = 33  # bytes


def read_picture(path: Path, labels: bool | None) -> xr.DataArray:
    """Read a picture, which is never calibrated: its dpi describes a print, not the patient."""
    try:
        opened = Image.open(path, formats=("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{path} claims more pixels than the limit of {limit:,}; crop it first") from None
    with opened as picture:
        room = path.stat().st_size * DEFLATE_RATIO if picture.format == "PNG" else np.inf
        check_size(path, picture.size, 1 / 8, room)
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise InputError(f"{path} is an animation; save its frames as a TIFF stack or numbered files")
        if picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
            from imagecodecs import png_decode  # Pillow would keep only 8 of the 16 bits

            picture.load()
            values = png_decode(path.read_bytes())
        elif picture.mode == "P":
            values = np.array(picture)
            if not keeps_indices(path, values, labels):
                values = np.array(picture.convert("RGBA"))
        else:
            values = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        if "exif" in picture.info and picture.getexif().get(EXIF_ORIENTATION, 1) > 1:
            note(f"{path.name} asks viewers to rotate it (EXIF); it is read as stored, like ITK reads it")
        pitch = _pitch(path, picture)
    if values.shape[2:] in ((2,), (4,)) and not labels:
        values = _without_alpha(values)
    header = {"placement": np.diag([*pitch, 1, 1]).tolist()} if pitch != (1, 1) else {}
    return build_image(values, "yxc"[: values.ndim], np.eye(4), calibrated=False, header=header)


def _without_alpha(values: np.ndarray) -> np.ndarray:
    """Transparency is no intensity, unless it is all that varies, as in a layer painted in one colour."""
    colour, alpha = values[..., :-1], values[..., -1]
    return alpha if alpha.min() < alpha.max() and (colour == colour[0, 0]).all() else colour


def _pitch(path: Path, picture: Image.Image) -> tuple[float, ...]:
    """The spacing that ITK gives the picture, which a mask must repeat to overlay it there."""
    if picture.format == "PNG":
        with path.open("rb") as file:  # Pillow skips this chunk, which ITK writes near the start
            before, found, after = file.read(512).partition(b"sCAL")
        return tuple(map(float, after[1 : before[-1]].split(b"\0"))) if found else (1, 1)
    unit = {1: 25.4, 2: 10.0}.get(picture.info.get("jfif_unit", 0))
    density = picture.info.get("jfif_density", (0, 0))
    return tuple(unit / dots for dots in density) if unit and all(density) else (1, 1)


def keeps_indices(path: Path, indices: np.ndarray, labels: bool | None) -> bool:
    """Whether a palette image holds labels. Unless told: if it has few entries, or flat patches."""
    if labels is not None:
        return labels
    counts = np.bincount(indices.ravel())
    inside = indices[..., 1:] != counts.argmax()
    flat = (indices[..., 1:] == indices[..., :-1])[inside].sum() >= 0.75 * inside.sum()
    few = np.count_nonzero(counts) <= FEW_COLOURS
    if not (few and flat):
        choice = (
            "indices; labels=False gives colours" if few or flat else "colours; labels=True gives indices"
        )
        note(f"{path.name} has a palette, and was read as {choice}")
    return bool(few or flat)


def encode_png(values: np.ndarray, layout: Layout, stamp: str) -> bytearray:
    """One slice. Pillow cannot write the chunk in which ITK looks for spacing, so ours are added after."""
    file = io.BytesIO()
    Image.fromarray(values).save(file, format="PNG")
    plain, pitch = file.getvalue(), np.linalg.norm(layout.affine[:3, :2], axis=0)
    software = _chunk(b"tEXtSoftware\0" + stamp.encode())
    spaced = "placement" in layout.grid.header and (pitch != 1).any()
    scale = _chunk(b"sCAL\1%.12g\0%.12g" % tuple(pitch)) if spaced else b""
    data = sealed(plain[:PNG_HEADER] + software + scale + plain[PNG_HEADER:])
    end = PNG_HEADER + len(software)
    data[PNG_HEADER:end] = _chunk(bytes(data[PNG_HEADER + 4 : end - 4]))  # sealing changed its checksum
    return data


def _chunk(typed: bytes) -> bytes:
    return struct.pack(">I", len(typed) - 4) + typed + struct.pack(">I", zlib.crc32(typed))
