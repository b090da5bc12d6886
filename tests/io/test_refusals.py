"""Files that are cut short, claim too much, or are no images."""

import gzip
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scans import cut, dicom

import morphlab as ml

NOISE = np.random.default_rng(0).integers(0, 255, (20, 32, 32), np.uint8)


def by_itk(path, packed=False):
    flat = path.suffix in (".png", ".jpg", ".bmp")
    sitk.WriteImage(sitk.GetImageFromArray(NOISE[0] if flat else NOISE), path, packed)


def by_pillow(path):
    first, *rest = map(Image.fromarray, NOISE)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


def by_tifffile(**options):
    return lambda path: tifffile.imwrite(path, NOISE, metadata={"axes": "ZYX"}, **options)


WRITERS = {
    **{f"a.{end}": by_itk for end in ("nii", "nii.gz", "nrrd", "mha", "png", "jpg", "bmp", "tif")},
    **{f"packed.{end}": lambda path: by_itk(path, True) for end in ("nrrd", "mha")},
    "imagej.tif": by_tifffile(imagej=True),
    "one-header.tif": by_tifffile(imagej=True, truncate=True),
    "a.ome.tif": by_tifffile(compression="zlib"),
    "lzw.tif": by_pillow,
    "a.npy": lambda path: np.save(path, NOISE),
    "a.dcm": lambda path: dicom(path, NOISE),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("keep", [0, 30, 0.3, 0.6, 0.9])
def test_truncated_files(tmp_path, name, keep):
    WRITERS[name](tmp_path / name)
    assert ml.read(tmp_path / name).shape[-2:] == (32, 32)
    with pytest.raises(ml.InputError, match=f"{name} .*(truncated|damaged)"):
        ml.read(cut(tmp_path / name, keep))


def boastful_files(folder, side):
    """Small files whose headers claim a cube of this side."""
    header = nibabel.Nifti1Header()
    header.set_data_dtype(np.uint8)
    header.set_data_shape((side,) * 3)
    sizes = f"{side} {side} {side}"
    nrrd = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {sizes}\nencoding: "
    mha = f"NDims = 3\nDimSize = {sizes}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    edge = min(int(side**1.5), 65535)
    size = b"IHDR" + struct.pack(">IIBBBBB", edge, edge, 8, 0, 0, 0, 0)
    Image.fromarray(NOISE[0]).save(folder / "a.png")
    png = (folder / "a.png").read_bytes()
    for name, data in {
        "a.nii": header.binaryblock + bytes(244),
        "a.nii.gz": gzip.compress(header.binaryblock + np.random.default_rng(0).bytes(2**20), 0),
        "a.nrrd": f"{nrrd}raw\n\n1234".encode(),
        "b.nrrd": f"{nrrd}gzip\n\n".encode() + gzip.compress(b"1234"),
        "a.mha": f"{mha}1234".encode(),
        "a.png": png[:12] + size + struct.pack(">I", zlib.crc32(size)) + png[33:],
    }.items():
        (folder / name).write_bytes(data)
    with (folder / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "u1", "fortran_order": False, "shape": (side,) * 3}
        )
    for name in ("a.dcm", "rle.dcm"):
        dataset = pydicom.dcmread(dicom(folder / name, NOISE))
        if name == "rle.dcm":
            dataset.compress(pydicom.uid.RLELossless)
        dataset.Rows = dataset.Columns = dataset.NumberOfFrames = side
        dataset.save_as(folder / name)
    for name, compression in (("a.tif", None), ("b.tif", "zlib")):
        tifffile.imwrite(folder / name, NOISE[0], metadata=None, compression=compression)
        with tifffile.TiffFile(folder / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(edge)


UNDER_A_CAP = """
import resource, sys
import morphlab as ml
from morphlab.io import dicom, itk, nifti, pictures, tiff
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for path in sys.argv[1:]:
    try:
        print("opened", ml.read(path).shape)
    except ml.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_huge_claims_are_refused_before_allocating(tmp_path):
    for side in (800, 30000):
        (tmp_path / f"{side}").mkdir()
        boastful_files(tmp_path / f"{side}", side)
    paths = sorted(tmp_path.glob("*/*"))
    np.lib.format.open_memmap(tmp_path / "honest.npy", "w+", np.uint8, (800,) * 3)
    command = [sys.executable, "-c", UNDER_A_CAP, *paths, tmp_path / "honest.npy"]
    *lines, honest = subprocess.check_output(command, text=True).splitlines()
    for path, line in zip(paths, lines, strict=True):
        assert line.startswith(str(path))
        assert "claims" in line
    assert "does not fit in the free memory" in honest


def test_what_is_no_image(tmp_path):
    for path, cause in [
        (tmp_path / "gone.nii", "does not exist"),
        (tmp_path, "no DICOM"),
        (None, "name of a file"),
    ]:
        with pytest.raises(ml.InputError, match=cause):
            ml.read(path)
    for name, cause in [("a.txt", "none of the formats"), ("a.zip", "unpack")]:
        (tmp_path / name).write_text("some text")
        with pytest.raises(ml.InputError, match=cause):
            ml.read(tmp_path / name)
