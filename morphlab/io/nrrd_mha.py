"""Writing NRRD and MetaImage. ITK's writers report success on a full disk, and cannot write to memory."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import imagecodecs
import numpy as np

from .layout import Layout
from .marks import sealed

LEVEL = 2  # of compression, as in ITK
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
META_TYPES = {
    **{"u1": "UCHAR", "i2": "SHORT", "u2": "USHORT", "i4": "INT", "u4": "UINT"},
    **{"i8": "LONG_LONG", "u8": "ULONG_LONG", "f4": "FLOAT", "f8": "DOUBLE"},
}


def encode_nrrd(values: np.ndarray, layout: Layout, stamp: str, fields: Mapping[str, str]) -> bytearray:
    """A NRRD file, with `fields` as key-value pairs."""
    values, axes, origin, own = _box(values, layout, stamp)
    kind = {"f4": "float", "f8": "double"}.get(values.dtype.str[1:], values.dtype.name)
    lines = [
        "NRRD0004",
        f"type: {kind}",
        f"dimension: {values.ndim}",
        "space: left-posterior-superior" if values.ndim == 3 else f"space dimension: {values.ndim}",
        f"sizes: {_numbers(values.shape[::-1])}",
        "space directions: " + " ".join(f"({_numbers(axis, ',')})" for axis in axes.T.tolist()),
        "kinds:" + " domain" * values.ndim,
        "endian: little",
        "encoding: gzip",
        f"space origin: ({_numbers(origin.tolist(), ',')})",
        *(f"{key}:={text}".replace("\\", "\\\\") for key, text in {**own, **fields}.items()),
    ]
    return sealed("\n".join([*lines, "", ""]).encode() + _gzipped(values))


def encode_mha(values: np.ndarray, layout: Layout, stamp: str) -> bytearray:
    """A MetaImage file."""
    values, axes, origin, own = _box(values, layout, stamp)
    packed, spacing = _deflated(values), np.linalg.norm(axes, axis=0)
    fields = {
        "ObjectType": "Image",
        "NDims": values.ndim,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": len(packed),
        "TransformMatrix": _numbers((axes / spacing).T.ravel().tolist()),
        "Offset": _numbers(origin.tolist()),
        "ElementSpacing": _numbers(spacing.tolist()),
        **own,
        "DimSize": _numbers(values.shape[::-1]),
        "ElementType": f"MET_{META_TYPES[values.dtype.str[1:]]}",
        "ElementDataFile": "LOCAL",
    }
    return sealed("".join(f"{key} = {value}\n" for key, value in fields.items()).encode() + packed)


def _box(
    values: np.ndarray, layout: Layout, stamp: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, str]]:
    """The voxels as stored, a step along each axis as a column, the origin, and morphlab's own fields."""
    if values.ndim == 2 and layout.affine[2, [0, 1, 3]].any():
        values = values[None]  # only a third axis can place a slice off the plane z = 0
    space, own = min(values.ndim, 3), {"morphlab": stamp}
    axes, origin = np.eye(values.ndim), np.zeros(values.ndim)
    axes[:space, :space], origin[:space] = layout.affine[:space, :space], layout.affine[:space, 3]
    if layout.grid.frame_time and "t" in layout.dims:
        axes[3, 3] = layout.grid.frame_time
        own["morphlab_frame_time"] = str(layout.grid.frame_time)
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")), axes, origin, own


def _buffer(values: np.ndarray) -> Any:
    return values.ravel().view(np.uint8)


def _deflated(values: np.ndarray) -> bytes:
    """By zlib-ng, which packs a mask six times as fast as Python's zlib."""
    return bytes(imagecodecs.zlibng_encode(_buffer(values), level=LEVEL))


def _gzipped(values: np.ndarray) -> bytes:
    """gzip is the same stream as zlib's, between another header and trailer."""
    trailer = struct.pack("<II", imagecodecs.zlibng_crc32(_buffer(values)), values.nbytes % 2**32)
    return GZIP_HEADER + _deflated(values)[2:-4] + trailer


def _numbers(numbers: Iterable[float], separator: str = " ") -> str:
    return separator.join(map(repr, numbers))
