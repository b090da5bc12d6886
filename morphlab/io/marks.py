"""The mark by which morphlab knows its own files, which are the only ones that it replaces unasked.

A mark such as ``morphlab 1 labels crc=1a2b3c4d`` stands in a free-text field near the start of the file. It
has a checksum of the file, because editors copy such fields into what they save.
"""

import re
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..errors import InputError
from .atomic import FilePath, as_path, check_target, free_name
from .checks import refusing
from .series import Options
from .sniff import unpacked

BLANK = "crc=00000000"
MARK = re.compile(rb"morphlab 1 (?:dims=\w+ unit=\w+ )?(\w+) crc=([0-9a-f]{8})")
FIRST_MARK = re.compile(rb"morphlab 1 dims=\w+ unit=\w+[\0\r\n]")  # of version 0.1.0, which had no checksum
HEAD = 2**16  # bytes within which the mark lies
LABELS, IMAGE, MESH = "labels", "image", "mesh"  # what a file holds
FEW_VALUES = 32


def mark(content: str, layout: str = "") -> str:
    """The text for a writer to store, which `sealed` completes."""
    return " ".join(filter(None, ["morphlab 1", layout, content, BLANK]))


def content_of(values: np.ndarray) -> str:
    """Labels are whole numbers, of which a sample has few."""
    sample = values.flat[:: values.size // 4096 | 1]
    return LABELS if values.dtype.kind != "f" and len(np.unique(sample)) <= FEW_VALUES else IMAGE


def sealed(data: bytes) -> bytearray:
    """A whole file's bytes, with the checksum filled in."""
    found = MARK.search(data, 0, HEAD)
    assert found is not None
    filled = bytearray(data)
    filled[found.start(2) : found.end(2)] = b"%08x" % _checksum(data, found)
    return filled


def _checksum(data: bytes, found: re.Match[bytes]) -> int:
    """Of all but the digits and the next four bytes, in which PNG has its own checksum of the mark."""
    view = memoryview(data)
    return zlib.crc32(view[found.end(2) + 4 :], zlib.crc32(view[: found.start(2)]))


def check_replaceable(path: FilePath, overwrite: bool, objection: Callable[[Path], str | None]) -> None:
    """Refuse a name that cannot be written or, unless `overwrite`, a file with an `objection` to its loss."""
    path = as_path(path)
    check_target(path)
    if overwrite or not path.exists() or not path.stat().st_size:
        return
    try:
        with refusing(path):
            reason = objection(path)
    except InputError:
        reason = "cannot be read"
    if reason:
        raise InputError(
            f"{path} exists and {reason}; write to a new name such as {free_name(path)}, or replace it with "
            "overwrite=True (or --overwrite)"
        )


def objection(path: Path, content: str) -> str | None:
    """Why this file should not give way to one that holds `content`."""
    with unpacked(path) as file:
        head = file.read(HEAD)
        if found := MARK.search(head):
            total = _checksum(head, found)
            while block := file.read(2**20):
                total = zlib.crc32(block, total)
            if total != int(found[2], 16):
                return "was edited after morphlab wrote it"
            held = found[1].decode()
        elif FIRST_MARK.search(head):
            from .reading import decode

            held = content_of(decode(path, Options()).values)
        else:
            return "is not marked as morphlab's own"
    return "holds a scan, not a mask" if (held, content) == (IMAGE, LABELS) else None
