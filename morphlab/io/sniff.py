"""Telling a file's format, by content where the format has a signature."""

import gzip
from pathlib import Path
from typing import Any

SIGNATURES = {
    (b"\x89PNG", b"\xff\xd8\xff", b"BM"): "picture",
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "tiff",
    (b"NRRD",): "nrrd",
    (b"\x93NUMPY",): "npy",
}
SUFFIXES = {
    (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz"): "nifti",
    (".mha", ".mhd"): "metaimage",
}


def is_dicom(start: bytes) -> bool:
    """Whether a file's first 132 bytes end in the mark or, lacking a preamble, begin with an early tag."""
    return start[128:] == b"DICM" or start[:2] in (b"\2\0", b"\x08\0", b"\0\x08")


def unpacked(path: Path) -> Any:
    """Open a file that may be gzipped. By content, because browsers unpack a download and leave its name."""
    with path.open("rb") as file:
        packed = file.read(3) == b"\x1f\x8b\x08"
    return gzip.open(path) if packed else path.open("rb")


def format_of(path: Path) -> str | None:
    """The name of the reader for this file."""
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":  # first, because a preamble may be a TIFF header
        return "dicom"
    for suffixes, kind in SUFFIXES.items():
        if path.name.lower().endswith(suffixes):
            return kind
    for signatures, kind in SIGNATURES.items():
        if start.startswith(signatures):
            return kind
    return "dicom" if is_dicom(start) else None
