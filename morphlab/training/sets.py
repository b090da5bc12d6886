"""The public training sets, as labelled scans, and the objects in their slices."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage

from ..data.registry import fetch
from ..shapes.components import fill_holes
from ..shapes.region import Region

Structures = dict[str, np.ndarray]
LEAST_PIXELS = 25
ASIDE = 8  # one patient in this many is held aside


@dataclass(frozen=True, eq=False)
class Scan:
    """`values` is shaped (z, y, x, channel), and each structure (z, y, x). A picture has one slice."""

    patient: str
    values: np.ndarray
    structures: Structures
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Target:
    """One connected piece of a structure, in slice `z` of a scan."""

    scan: Scan
    structure: str
    z: int
    region: Region


def _picture(path: Path) -> np.ndarray:
    rgb = np.array(Image.open(path).convert("RGB"))[None]
    return rgb if np.ptp(rgb, axis=-1).mean() > 2 else rgb[..., :1].copy()


def _volume(path: Path) -> tuple[np.ndarray, tuple[float, ...]]:
    file = nibabel.Nifti1Image.from_filename(path)
    return np.ascontiguousarray(file.get_fdata(dtype="f").T), tuple(map(float, file.header.get_zooms()[::-1]))


def _numbered(labels: np.ndarray, *names: str) -> Structures:
    return {name: np.rint(labels) == number for number, name in enumerate(names, 1)}


def _white(path: Path) -> Structures:
    return {"object": _picture(path).max(axis=-1) > 127}


def _by_colour(path: Path) -> Structures:
    codes = np.array(Image.open(path).convert("RGB"))[None] @ np.array([1 << 16, 1 << 8, 1])
    masks = {f"{code:06x}": codes == code for code in np.unique(codes[codes > 0])}
    # Resizing left thin lines of mixed colours between the structures.
    return {name: mask for name, mask in masks.items() if ndimage.binary_erosion(mask[0], iterations=2).any()}


def _ellipse(path: Path) -> Structures:
    return {"head": fill_holes(_white(path)["object"][0])[None]}


def _nerves(path: Path) -> Structures:
    return _numbered(np.array(Image.open(path))[None], "nerve", "vessel")


def _pictures(
    folder: Path, read: Callable[[Path], Structures] = _white, grouped: bool = False
) -> Iterator[Scan]:
    for path in sorted((folder / "images").iterdir()):
        labels = next((folder / "labels").glob(f"{path.stem}.*"))
        yield Scan(path.stem.split("_")[0] if grouped else path.stem, _picture(path), read(labels))


def _beside(folder: Path, ending: str) -> Iterator[Scan]:
    for labels in sorted(folder.glob(f"*{ending}.png")):
        name = labels.stem.removesuffix(ending)
        yield Scan(
            name, np.array(Image.open(labels.with_stem(name)).convert("L"))[None, ..., None], _white(labels)
        )


def _volumes(folder: Path, split: Callable[[np.ndarray], Structures]) -> Iterator[Scan]:
    for path in sorted((folder / "images").iterdir()):
        values, spacing = _volume(path)
        yield Scan(path.name, values[..., None], split(_volume(folder / "labels" / path.name)[0]), spacing)


def _hearts(folder: Path) -> Iterator[Scan]:
    for labels in sorted(folder.glob("*/*_seg.nii.gz")):
        values, spacing = _volume(labels.with_name(labels.name.replace("_seg", "")))
        parts = _numbered(_volume(labels)[0], "rv", "myocardium", "lv")
        parts["epicardium"] = parts["lv"] | parts["myocardium"]
        yield Scan(labels.parent.name, values[..., None], parts, spacing)


def _echoes(folder: Path) -> Iterator[Scan]:
    def load(path: Path) -> np.ndarray:
        with gzip.open(path) as file:
            return np.load(file).T[None].astype(np.float32, order="C")

    for labels in sorted(folder.glob("*_gt.npy.gz")):
        values = load(labels.with_name(labels.name.replace("_gt", "")))
        yield Scan(
            labels.name.split("_")[0],
            values[..., None],
            _numbered(load(labels), "lv", "myocardium", "atrium"),
        )


def _nuclei(folder: Path) -> Iterator[Scan]:
    for path in sorted(folder.glob("*/images/*.png")):
        masks = {mask.stem: _white(mask)["object"] for mask in sorted(path.parents[1].glob("masks/*"))}
        yield Scan(path.stem, _picture(path), masks)


def _nodules(folder: Path) -> Iterator[Scan]:
    for patient in sorted({path.stem.split("_")[0] for path in (folder / "images").iterdir()}):
        paths = sorted(folder.glob(f"images/{patient}_*"), key=lambda path: int(path.stem.split("_")[1]))
        mask = np.concatenate([_white(folder / "labels" / path.name)["object"] for path in paths])
        yield Scan(patient, np.concatenate(list(map(_picture, paths))), {"nodule": mask}, (3.0, 1.0, 1.0))


def _trunk(folder: Path) -> Iterator[Scan]:
    values, spacing = _volume(folder / "images" / "example_ct.nii.gz")
    masks = {path.name.split(".")[0]: _volume(path)[0] > 0 for path in sorted(folder.glob("structures/*"))}
    yield Scan("trunk", values[..., None], masks, spacing)


_COLOURED = partial(_pictures, read=_by_colour, grouped=True)
# How each set is read, and how often it is drawn from: by the variety that it holds, more than by its size.
SETS: dict[str, tuple[Callable[[Path], Iterator[Scan]], float]] = {
    "acdc": (_hearts, 3),
    "breast-usg": (partial(_beside, ending="_tumor"), 1),
    "busbra-breast-us": (_pictures, 1),
    "camus-224": (_echoes, 1.6),
    "chaos-abdomen-mr": (
        partial(_volumes, split=lambda a: _numbered(a, "liver", "right kidney", "left kidney", "spleen")),
        2.5,
    ),
    "chd68-heart-ct": (_COLOURED, 1.2),
    "cheng-brain": (partial(_beside, ending="_mask"), 2),
    "curvas-abdomen-ct": (_COLOURED, 1.2),
    "dsb2018": (_nuclei, 1.2),
    "fuseg-wound": (_pictures, 1),
    "hc18-head-us": (partial(_pictures, read=_ellipse), 0.7),
    "hvsmr2-heart-mr": (_COLOURED, 1.2),
    "kits19-kidney-ct": (_COLOURED, 1),
    "lidc-nodule-ct": (_nodules, 0.8),
    "monuseg-nuclei": (_pictures, 0.5),
    "msd-hippocampus": (partial(_volumes, split=lambda a: {"hippocampus": a > 0}), 0.5),
    "totalseg-trunk-ct": (_trunk, 2.2),
    "usgra-nerve-us": (partial(_pictures, read=_nerves), 0.8),
}
# The pilot network does not see these.
UNFAMILIAR = (
    "cheng-brain",
    "fuseg-wound",
    "hc18-head-us",
    "hvsmr2-heart-mr",
    "kits19-kidney-ct",
    "monuseg-nuclei",
    "usgra-nerve-us",
)


def split(name: str) -> tuple[list[Scan], list[Scan]]:
    """A set's scans to learn from, and those of the patients who are held aside."""
    scans = list(SETS[name][0](fetch(name, training=True)))
    aside = sorted({scan.patient for scan in scans})[ASIDE // 2 :: ASIDE]
    return [s for s in scans if s.patient not in aside], [s for s in scans if s.patient in aside]


def resliced(scans: Iterable[Scan]) -> Iterator[Scan]:
    """The scans, and those with thin slices along their other two axes as well."""
    for scan in scans:
        yield scan
        if len(scan.values) > 1 and scan.spacing[0] < 2 * scan.spacing[1]:
            for order in ((1, 0, 2), (2, 0, 1)):
                structures = {name: mask.transpose(order) for name, mask in scan.structures.items()}
                spacing = tuple(scan.spacing[axis] for axis in order)
                yield Scan(scan.patient, scan.values.transpose(*order, 3), structures, spacing)


def targets(scans: Iterable[Scan]) -> Iterator[Target]:
    """Every piece of every structure in every slice. Small holes count as object, as in most labels."""
    for scan in scans:
        for name, mask in scan.structures.items():
            for z in np.flatnonzero(mask.any(axis=(1, 2))).tolist():
                labels, _ = ndimage.label(mask[z])
                for label, window in enumerate(ndimage.find_objects(labels), 1):
                    piece = labels[window] == label
                    if (size := np.count_nonzero(piece)) >= LEAST_PIXELS:
                        corner = (window[0].start, window[1].start)
                        yield Target(scan, name, z, Region(fill_holes(piece, size / 4), corner))
