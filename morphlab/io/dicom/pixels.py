"""Decoding frames, and turning stored numbers into real values."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from ...errors import InputError
from ..checks import check_size, refusing
from .frames import PIXELS, Frame

UNMARKED = {  # by (implicit VR, little endian), for files that do not name their syntax
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
PICTURE = (
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PhotometricInterpretation"),
    *("PlanarConfiguration", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
)


def read_pixels(path: Path, frames: list[Frame], labels: bool) -> np.ndarray:
    """The real values of `frames`, stacked. Only one file's bytes are held at a time."""
    by_file = defaultdict(list)
    for place, frame in enumerate(frames):
        by_file[frame.path].append(place)
    first = frames[0]
    check_size(path, (len(frames), *first.size[:2]), first.size[2] * first.dataset.BitsAllocated / 8)
    stack = None
    for file, places in by_file.items():
        with refusing(file):
            values = _decode(frames[places[0]], labels)
        indices = [frames[place].index for place in places]
        if indices != list(range(len(values))):
            values = values[indices]
        if len(by_file) == 1:
            stack = values
            break
        if stack is None:
            stack = np.empty((len(frames), *values.shape[1:]), values.dtype)
        stack = stack.astype(np.result_type(stack, values), copy=False)
        stack[places] = values
    assert stack is not None
    return _rescaled(path, stack, frames)


def _decode(frame: Frame, labels: bool) -> np.ndarray:
    """All frames of this frame's file."""
    dataset = frame.dataset
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if not syntax:
        syntax = dataset.file_meta.TransferSyntaxUID = UNMARKED[dataset.original_encoding]  # type: ignore[index]
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            f"{frame.path} is a video or has a rare compression; export it again as uncompressed DICOM"
        ) from None
    # Pillow stands behind pydicom for JPEG, and stops at 8 bits.
    known = decoder.is_available and not (syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8)
    try:
        values = pixel_array(dataset, allow_excess_frames=False) if known else _decode_with_itk(dataset)
    except RuntimeError:
        raise InputError(
            f"{frame.path} has compressed pixels that are damaged or not standard; export it uncompressed"
        ) from None
    for name in PIXELS:
        dataset.pop(name, None)
    values = values.reshape(frame.count, *frame.size[: 2 if frame.size[2] == 1 else 3])
    if dataset.PhotometricInterpretation == "PALETTE COLOR" and not labels:
        return apply_color_lut(values, dataset)
    return apply_modality_lut(values, dataset) if dataset.get("ModalityLUTSequence") else values


def _decode_with_itk(dataset: pydicom.Dataset) -> np.ndarray:
    """Hand ITK a copy with pixels only, so that it neither rescales nor inverts, and sees no identifier."""
    from ..itk import pixels_by_itk

    bare = pydicom.Dataset()
    bare.update({dataset[name].tag: dataset[name] for name in PICTURE if name in dataset})
    if bare.SamplesPerPixel == 1:
        bare.add_new("PhotometricInterpretation", "CS", "MONOCHROME2")  # assigning would change both
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder:
        bare.save_as(Path(folder, "pixels.dcm"), enforce_file_format=True)
        return pixels_by_itk(Path(folder, "pixels.dcm"), "GDCMImageIO")


def _rescaled(path: Path, stored: np.ndarray, frames: list[Frame]) -> np.ndarray:
    """Apply each frame's own slope and intercept: as integers if that is exact, else as floats."""
    scales = [(1.0, 0.0) if frame.dataset.get("ModalityLUTSequence") else frame.rescale for frame in frames]
    if stored.ndim == 4 or set(scales) == {(1, 0)}:
        return stored
    slopes, intercepts = np.transpose(scales)
    dtype = np.result_type(stored, np.float32)
    if stored.dtype.kind in "iu" and not (np.mod(scales, 1) != 0).any():
        low, high = float(stored.min()), float(stored.max())
        largest = np.abs(np.outer((low, high), slopes)).max() + np.abs(intercepts).max()
        dtype = np.dtype(np.int16 if largest < 2**15 else np.int32 if largest < 2**31 else np.float64)
    check_size(path, stored.shape, dtype.itemsize)
    same_bits = dtype.kind == "i" and dtype.itemsize == stored.itemsize and stored.dtype.isnative
    values = stored.view(dtype) if same_bits and stored.flags.writeable else stored.astype(dtype)
    if (slopes != 1).any():
        values *= slopes.astype(dtype)[:, None, None]
    values += intercepts.astype(dtype)[:, None, None]
    return values
