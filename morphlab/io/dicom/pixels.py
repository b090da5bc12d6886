"""Decoding frames, and turning stored numbers into real values."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_fragments
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array
from pydicom.pixels.utils import get_expected_length

from ...errors import InputError
from ..checks import check_size, refusing
from .frames import PIXELS, Frame

UNMARKED = {  # by (implicit VR, little endian), for files that do not name their syntax
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
# One decoder for each syntax, so that the values do not depend on what else is installed.
PLUGINS = {
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys((uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit), "pillow"),
    uid.RLELossless: "pydicom",
}
LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")  # of a JPEG or JPEG 2000 picture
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
            values = decode(frames[places[0]], labels)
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


def decode(frame: Frame, labels: bool) -> np.ndarray:
    """All frames of this frame's file."""
    dataset = frame.dataset
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if not syntax:
        syntax = dataset.file_meta.TransferSyntaxUID = UNMARKED[dataset.original_encoding]  # type: ignore[index]
    try:
        get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            f"{frame.path} is a video or has a rare compression; export it again as uncompressed DICOM"
        ) from None
    _check_surplus(frame, syntax)
    # pydicom's own decoder for these is under the GPL.
    by_itk = syntax in LOSSLESS_JPEG or (syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8)
    try:
        options = {"allow_excess_frames": False, "decoding_plugin": PLUGINS.get(syntax, "")}
        values = _decode_with_itk(dataset) if by_itk else pixel_array(dataset, **options)  # type: ignore[arg-type]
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


def _check_surplus(frame: Frame, syntax: uid.UID) -> None:
    """Refuse pixels that the header does not account for, which pydicom would drop."""
    dataset = frame.dataset
    data = next(dataset[name].value for name in PIXELS if name in dataset)
    if syntax.is_encapsulated:
        _, *fragments = generate_fragments(data)  # the first item is the table of offsets
        surplus = (
            sum(syntax == uid.RLELossless or part.startswith(STARTS) for part in fragments) > frame.count
        )
    else:
        length = get_expected_length(dataset)
        extra = len(data) - length
        surplus = extra > 1 and (extra * frame.count >= length or any(data[length:]))  # zeros may be padding
    if surplus:
        raise InputError(
            f"{frame.path} holds more pixel data than its Rows, Columns and NumberOfFrames account for, as "
            "a maker's private 3D format does; export it as standard DICOM or as NRRD"
        )


def _decode_with_itk(dataset: pydicom.Dataset) -> np.ndarray:
    """Hand ITK a copy with pixels only, so that it neither rescales nor inverts, and sees no identifier."""
    import SimpleITK as sitk

    from ..itk import ascii_folder

    bare = pydicom.Dataset()
    bare.update({dataset[name].tag: dataset[name] for name in PICTURE if name in dataset})
    if bare.SamplesPerPixel == 1:
        bare.add_new("PhotometricInterpretation", "CS", "MONOCHROME2")  # assigning would change both
    bare.SOPClassUID, bare.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with ascii_folder() as folder:
        bare.save_as(folder / "pixels.dcm", enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(folder / "pixels.dcm"), imageIO="GDCMImageIO"))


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
