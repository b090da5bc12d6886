"""The cases of datasets/cases.csv, whose columns datasets/README.md explains."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import numpy as np
import xarray as xr
from PIL import Image
from scipy import ndimage
from skimage.draw import polygon2mask

from ..image import as_image, on_grid
from ..io import FileNote, read
from .case import Case
from .registry import fetch, shipped

Row = dict[str, str]
EXTRA = "extra"  # the group of cases that only figures use


@cache
def rows() -> list[Row]:
    with (shipped("datasets") / "cases.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load(chosen: Iterable[Row]) -> Iterator[Case]:
    opened = lru_cache(maxsize=2)(_open)  # neighbouring cases often share a volume
    for row in chosen:
        image = opened(row["dataset"], row["image"], None)
        labels = opened(row["dataset"], row["truth"], True).values if row["truth"] else None
        yield _case(row, image, labels)


def _open(dataset: str, path: str, labels: bool | None) -> xr.DataArray:
    with warnings.catch_warnings(action="ignore", category=FileNote):  # these files' quirks are known
        return read(fetch(dataset, path), labels=labels)


def _case(row: Row, image: xr.DataArray, labels: np.ndarray | None) -> Case:
    center = tuple(int(row[dim]) for dim in "zyx" if row[dim])
    truth = None
    if labels is not None:
        if "c" in image.dims:  # labelled scans are grey; some exports are tinted
            image = on_grid(np.array(Image.fromarray(image.values).convert("L")), image)
        if row["mend"] == "transpose":
            image, labels = as_image(image.values.T.copy()), labels.T
        elif row["mend"] == "reverse truth":
            labels = labels[::-1]
        if row["slice"]:
            image, labels = image[int(row["slice"])].copy(), labels[int(row["slice"])]
        mask = labels == int(row["label"]) if row["label"] else labels != 0
        if row["pieces"] == "largest":
            pieces = ndimage.label(mask)[0]
            mask = pieces == np.bincount(pieces[mask]).argmax()
        truth = on_grid(np.ascontiguousarray(mask), image)
    return Case(row["group"], row["name"], row["dataset"], image, truth, center, float(row["radius"]))


def cine() -> Case:
    """Sunnybrook's beating heart. Its truth is empty in all frames but end-systole and end-diastole."""
    dataset = "sunnybrook-dicom"
    image = _open(dataset, "dicoms", None)
    truth = np.zeros(image.shape, bool)
    for file in fetch(dataset, "contourfiles/SC-HF-I-1/i-contours").glob("IM-*-icontour-manual.txt"):
        # Images are numbered from 1, frame by frame and then from the base, which is our last slice.
        from_base, t = divmod(int(file.name.split("-")[2]) - 1, image.sizes["t"])
        truth[t, -1 - from_base] = polygon2mask(image.shape[2:], np.loadtxt(file)[:, ::-1])
    return Case("example", "SC-HF-I-1", dataset, image, on_grid(truth, image), (18, 5, 134, 127), 7.0)
