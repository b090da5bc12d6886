"""NIfTI-1 and NIfTI-2, through nibabel.

A header has two affines and a spacing, which may disagree; nibabel and ITK then choose differently. We read
as ITK does, because masks come back from ITK-SNAP and 3D Slicer, and write so that both choices land.
"""

import gzip
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import xarray as xr
from nibabel.arrayproxy import ArrayProxy

from ..errors import InputError
from .atomic import protect
from .checks import check_size, note
from .layout import Layout, from_box, is_sheared
from .marks import sealed
from .sniff import unpacked

# The only fields that reach a mask. The others include free text, which may name the patient.
GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z"),
)
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # RAS to LPS, and back
MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the low three bits of xyzt_units
SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}  # by the next three
SCANNER, ALIGNED = 1, 2  # form codes
SLIGHT_SHEAR = 0.01  # a cosine: up to this it comes of rounding, and past it of a tilted gantry


def read_nifti(path: Path) -> xr.DataArray:
    """Read a .nii or .nii.gz file, or either file of a .hdr and .img pair."""
    header_path, data_path = _pair(path)
    with unpacked(header_path) as file:
        header = _header(path, file.read(540))
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    offset = header.get_data_offset() or (header.single_vox_offset if header_path == data_path else 0)
    check_size(path, shape, dtype.itemsize)
    needed = offset + int(np.prod(shape)) * dtype.itemsize
    check_size(path, shape, dtype.itemsize, _length(data_path, needed) - offset)
    slope, intercept = header.get_slope_inter()
    with unpacked(data_path) as file:
        spec = (shape, dtype, offset, slope or 1.0, intercept or 0.0)
        values = np.asarray(ArrayProxy(file, spec, mmap=False))
        file.read(1)  # gzip checks its sum only at the end
    protect({header_path, data_path} - {path})

    values, dims = _named_axes(path, values)
    units = int(header["xyzt_units"])
    frame_time = float(header["pixdim"][4]) * SECONDS.get(units & 56, 0)
    fields = {name: header[name].tolist() for name in GEOMETRY}
    spaced = bool(header["sform_code"] > 0 or (np.abs(header["pixdim"][1:3]) > 0).all())
    kept = {"nifti": fields, "shape": shape[:3], "nifti2": isinstance(header, nibabel.Nifti2Header)}
    forms = _forms(path, _repaired(header), min(len(shape), 3))
    affine, *others = (_millimetres(units) @ FLIP @ form for form in forms)
    return from_box(
        path,
        values,
        dims,
        affine,
        stamp=header["descrip"].item().decode("latin-1"),
        calibrated=spaced,
        frame_time=frame_time if "t" in dims and 0 < frame_time < np.inf else None,
        header=kept | ({"other_affine": others[0].tolist()} if others else {}),
    )


def _pair(path: Path) -> tuple[Path, Path]:
    name = path.name.lower().removesuffix(".gz")
    if not name.endswith((".hdr", ".img")):
        return path, path
    wanted = name[:-3] + ("img" if name.endswith("hdr") else "hdr")
    others = [other for other in path.parent.iterdir() if other.name.lower().removesuffix(".gz") == wanted]
    others = [other for other in others if other.name.startswith(path.name[: len(name) - 3])]
    if not others:
        raise InputError(f"{path} is half of a pair, and its {wanted[-4:]} file is missing; copy that too")
    return (path, min(others)) if name.endswith("hdr") else (min(others), path)


def _length(path: Path, expected: int) -> int:
    """The file's length when unpacked, found without holding it in memory."""
    with unpacked(path) as file, path.open("rb") as raw:
        if isinstance(file, gzip.GzipFile):
            raw.seek(-4, 2)
            if int.from_bytes(raw.read(), "little") == expected % 2**32:  # gzip's own record
                return expected
            return file.seek(expected)
        return raw.seek(0, 2)


def _header(path: Path, start: bytes) -> Any:
    if start[344:347] in (b"n+1", b"ni1"):
        return nibabel.Nifti1Header(start[:348], check=False)
    if start[4:7] in (b"n+2", b"ni2"):
        return nibabel.Nifti2Header(start, check=False)
    if nibabel.AnalyzeHeader.may_contain_header(start):
        raise InputError(f"{path} is Analyze 7.5, which does not tell left from right; convert it to NIfTI")
    raise InputError(f"{path} is truncated or is not a NIfTI file; copy or export it again")


def _named_axes(path: Path, values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    shape = values.shape
    if len(shape) < 2 or any(size > 1 for size in shape[5:]) or shape[4:5] not in ((), (1,), (3,)):
        raise InputError(f"{path} has shape {shape}, not x, y, z and time; save one volume of it")
    axes = list(zip("xyztc", shape, strict=False))
    axes = axes[:3] + [(dim, size) for dim, size in axes[3:] if size > 1]
    values = values.reshape([size for _, size in axes], order="F").T
    dims = tuple(dim for dim, _ in reversed(axes))
    if dims[0] == "c":
        return np.moveaxis(values, 0, -1), (*dims[1:], "c")
    if values.dtype.names:
        return np.stack([values[name] for name in values.dtype.names], axis=-1), (*dims, "c")
    return values, dims


def _repaired(header: Any) -> Any:
    """A copy with the slips mended that nibabel and ITK both forgive."""
    header = header.copy()
    pixdim = header["pixdim"]
    pixdim[0] = -1 if pixdim[0] < 0 else 1
    pixdim[1:4] = np.where(np.abs(pixdim[1:4]) > 0, np.abs(pixdim[1:4]), 1)
    return header


def _millimetres(units: int) -> np.ndarray:
    return np.diag([MILLIMETRES.get(units & 7, 1.0)] * 3 + [1.0])


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two affines are the same but for rounding, which is coarse in a quaternion."""
    gaps = np.abs(one - other)[:3] / np.linalg.norm(one[:3, :3], axis=0)[[0, 1, 2, 0]]
    return bool(gaps[:, :3].max() < 2e-3 and gaps[:, 3].max() < 1e-2)


def _forms(path: Path, header: Any, axes: int) -> list[np.ndarray]:
    """The affine to use. Beside a sheared sform, ITK takes the qform, so a mask may come back on either."""
    sform = header.get_sform()
    sound = header["sform_code"] > 0 and np.isfinite(sform).all() and sform[:3, :3].any(axis=0).all()
    if not (sound and is_sheared(sform)):
        return [_affine(path, header, axes)]
    qforms = [header.get_qform()] if header["qform_code"] > 0 else []
    if qforms and not is_sheared(sform, SLIGHT_SHEAR):
        note(f"{path.name} has a slightly sheared sform; the qform is used, as in ITK, and masks keep both")
        return [*qforms, sform]
    note(f"{path.name} has a sheared sform, which is kept; programs built on ITK may not accept it")
    return [sform, *qforms]


def _affine(path: Path, header: Any, axes: int) -> np.ndarray:
    """From index to RAS, in the file's units."""
    pixdim = header["pixdim"][1:4].astype(float)
    if header["sform_code"] <= 0:
        if header["qform_code"] > 0:
            return header.get_qform()
        note(f"{path.name} has no orientation (no qform or sform code): only its spacing is used")
        return FLIP @ np.diag([*pixdim, 1])
    sform = header.get_sform()
    if axes == 2 and not sform[:3, 2].any():
        sform[2, 2] = 1
    scale = np.linalg.norm(sform[:3, :3], axis=0)
    if not (np.isfinite(sform).all() and scale.all()):
        return header.get_qform() if header["qform_code"] > 0 else sform
    if np.abs(scale / pixdim - 1)[:axes].max() > 1e-3:
        if np.abs(scale - 1).max() < 1e-3:
            note("spacing taken from pixdim, because the NIfTI sform has unit scale; masks keep both")
            sform = sform @ np.diag([*pixdim, 1])
        elif header["qform_code"] <= 0 or np.allclose(pixdim, 1):
            note(f"{path.name}: pixdim and sform give different spacings; the sform's is used")
            return sform
    if header["qform_code"] <= 0 or _agree(sform, header.get_qform()):
        return sform
    chosen = "sform" if header["sform_code"] == SCANNER else "qform"
    note(f"{path.name}: qform and sform disagree; the {chosen} is used, as in ITK, and masks keep both")
    return sform if chosen == "sform" else header.get_qform()


def encode_nifti(values: np.ndarray, layout: Layout, stamp: str) -> bytearray:
    """A .nii file, with a fresh header that holds geometry and nothing else."""
    grid = layout.grid
    wide = grid.header.get("nifti2") or max(values.shape) > 32767
    kind = nibabel.Nifti2Image if wide else nibabel.Nifti1Image
    header = kind.header_class()
    header.set_data_dtype(values.dtype)
    header.set_data_shape(values.shape[::-1])
    for name, value in grid.header.get("nifti", {}).items():
        header[name] = value
    if "nifti" not in grid.header:
        header.set_xyzt_units("mm" if grid.calibrated else "unknown")
        header.set_sform(FLIP @ layout.affine, SCANNER)
        header.set_qform(FLIP @ layout.affine, SCANNER)
    elif not np.array_equal(grid.to_source, np.eye(4)):
        _move_forms(header, layout)
    if grid.frame_time and "t" in layout.dims:
        units = int(header["xyzt_units"])
        header["xyzt_units"] = units = units if units & 56 else units | 8
        header["pixdim"][4] = grid.frame_time / SECONDS[units & 56]
    header["descrip"] = stamp
    return sealed(kind(values.T, None, header).to_bytes())


def _move_forms(header: Any, layout: Layout) -> None:
    """Follow a crop, stride or flip, both for nibabel's reading of the source and for ITK's."""
    source = _repaired(header)
    source.set_data_shape(layout.grid.header["shape"])
    nibabels = source.get_best_affine() @ layout.grid.to_source
    ours = FLIP @ np.linalg.solve(_millimetres(int(header["xyzt_units"])), layout.affine)
    sform_code, qform_code = int(header["sform_code"]), int(header["qform_code"])
    if _agree(ours, nibabels):
        qform = source.get_qform() @ layout.grid.to_source if qform_code > 0 else ours
    else:  # nibabel always takes the sform; with this code, ITK takes the qform
        qform, qform_code = ours, qform_code or SCANNER
        sform_code = sform_code if sform_code > SCANNER else ALIGNED
    header.set_sform(nibabels, sform_code)
    header.set_qform(qform, qform_code)
