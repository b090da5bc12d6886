"""A user's own folder of images and masks."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from ..errors import InputError
from ..image import aligned, on_grid
from ..io import read
from ..io.atomic import FilePath, as_path
from ..io.structures import labels_in
from ..shapes.components import components
from ..shapes.distance import distance_map
from ..shapes.region import Region
from .case import Case

FILE = re.compile(r"(.+?)\.(nii|hdr|nrrd|nhdr|mh[ad]|tiff?|png|jpe?g|bmp|npy|dcm)(\.gz)?", re.IGNORECASE)
MASK = re.compile(r"[_.\- ](masks?|labels?|seg|segmentation|gt|truth|tumou?r)$", re.IGNORECASE)
IMAGES, MASKS = ("images", "image", "imgs", "imagestr"), ("masks", "labels", "mask", "label", "labelstr")


def labelled_in(
    folder: FilePath, label: int | None = None
) -> Iterator[tuple[str, xr.DataArray, xr.DataArray]]:
    """Each image's name, the image, and its labels; or only `label`.

    The folder holds ``images`` and ``masks`` or ``labels`` with like names, or has NAME_mask beside each
    NAME. An image without a mask is left out.
    """
    folder = as_path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    scans, labels = (
        next((inner[name] for name in names if name in inner), None) for names in (IMAGES, MASKS)
    )
    if scans and labels:
        images, masks = _files(scans), _files(labels)
    else:
        images = _files(folder)
        masks = {name: path for name, path in images.items() if MASK.search(name)}
    masks = {name if scans and name in images else MASK.sub("", name): path for name, path in masks.items()}
    if not masks:
        raise InputError(f"{folder} has no masks; give it images/ and masks/, or NAME_mask beside each NAME")
    # nnU-Net keeps each channel in a file of its own.
    numbered = defaultdict(list)
    for name, path in images.items():
        numbered[name[:-3]].append(path)
    channels = {name: [images[name]] if name in images else numbered[f"{name}_0"] for name in masks}
    if alone := [path for name, path in masks.items() if not channels[name]]:
        raise InputError(f"{alone[0]} has no image of the same name; add that, or move the mask away")
    found = False
    for name, path in masks.items():
        image = read(channels[name] if len(channels[name]) > 1 else channels[name][0])
        values = aligned(read(path, like=image), image, str(path))
        if path.suffix.lower() in (".jpg", ".jpeg") and len(labels_in(values)) > 1:
            raise InputError(f"JPEG has blurred the labels of {path}; threshold it, and save it as PNG")
        values = values if label is None else values == label
        found |= bool(values.any())
        yield name, image, on_grid(values, image)
    if not found:
        raise InputError(f"no mask in {folder} holds {'a label' if label is None else f'the label {label}'}")


def _files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        name = match[1] if (match := FILE.fullmatch(path.name)) else path.name * path.is_dir()
        if name and found.setdefault(name, path) != path:
            raise InputError(f"{found[name]} and {path} have the same name; keep one")
    return found


def folder_cases(folder: FilePath, *, label: int | None = None, name: str | None = None) -> Iterator[Case]:
    """A case for the largest piece of each label of each image, with a seed that is drawn from it.

    The seed is a disc well inside the piece, in its middle slice, and is the same on every run. Different
    labels are different groups. `name` is for the tables, and by default is the folder's.
    """
    name = name or as_path(folder).absolute().name
    for stem, image, labels in labelled_in(folder, label):
        values = aligned(labels, image, stem)
        if "t" in image.dims:
            raise InputError(f"{stem} is a cine; save each labelled frame by itself, or use ml.batch")
        for value in (held := labels_in(values)):
            pieces, sizes = components(values == value)
            truth, rng = (
                pieces == sizes.argmax(),
                np.random.default_rng(zlib.crc32(f"{stem}{value}".encode())),
            )
            areas = truth.sum(axis=(-2, -1)).cumsum()
            lead = (int(np.searchsorted(areas, areas[-1] / 2)),) * (truth.ndim - 2)
            depth = distance_map(Region.of(truth[lead]), 1)
            cell = rng.permutation(np.argwhere(depth.values >= 0.6 * depth.values.max()))[0]
            radius = round(max(1.5, float(depth.values[tuple(cell)]) * rng.uniform(0.3, 0.8)), 1)
            plain = len(held) == 1 and value in (1, 255)
            group, case = (name, stem) if plain else (f"{name}, label {value}", f"{stem}, label {value}")
            yield Case(
                group,
                case,
                name,
                image,
                on_grid(truth, image),
                (*lead, *(cell + depth.corner).tolist()),
                radius,
            )
