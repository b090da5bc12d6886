"""Choosing cases: whole groups for validation, and single examples by what they show."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from skimage.draw import polygon2mask

from ..errors import InputError
from ..image import on_grid
from . import builtin, phantoms, public
from .builtin import Maker
from .case import Case, check_kind
from .registry import shipped


def groups(data: str = "builtin", *, volumes: bool = False) -> list[str]:
    """The groups of slices, or of volumes."""
    names: Iterable[str] = builtin.GROUPS
    if check_kind(data) == "public":
        names = dict.fromkeys(row["group"] for row in public.rows() if row["group"] != public.EXTRA)
    return [name for name in names if name.endswith("-3d") == volumes]


def cases(
    data: str = "builtin",
    *,
    group: str | Sequence[str] | None = None,
    volumes: bool = False,
    per_group: int | None = None,
) -> Iterator[Case]:
    """Labelled cases with fixed seeds, loaded one at a time.

    Parameters
    ----------
    group
        One or more of `groups`. By default every group of slices, or of `volumes`.
    per_group
        Take only this many of each group, evenly spread over it.
    """
    known = groups(data) + groups(data, volumes=True)
    wanted = [group] if isinstance(group, str) else group or groups(data, volumes=volumes)
    for name in wanted:
        if name not in known:
            raise InputError(f"there is no group {name!r} in {data} data; choose from {', '.join(known)}")
    if per_group is not None and not (isinstance(per_group, int) and per_group > 0):
        raise InputError(f"per_group must be a positive whole number, or None for all, not {per_group!r}")

    def some[T](items: list[T]) -> list[T]:
        count = min(per_group or len(items), len(items))
        return [items[i * len(items) // count] for i in range(count)]

    if data == "public":
        return public.load(row for g in wanted for row in some([r for r in public.rows() if r["group"] == g]))
    return (
        builtin.from_phantom(g, n, make()) for g in wanted for n, make in some([*builtin.GROUPS[g].items()])
    )


Loader = Callable[[str], Case]


def _phantom(make: Maker, part: str | None = None, **settings: float) -> Loader:
    return lambda name: builtin.from_phantom("example", name, make(**settings), part)


def _real(source: str, load: Callable, center: tuple[int, int], radius: float) -> Loader:
    return lambda name: Case("example", name, source, load(), None, center, radius)


def _public(name: str) -> Loader:
    return lambda _: next(public.load(row for row in public.rows() if row["name"] == name))


def _outlined(load: Loader, outline: str) -> Loader:
    """A photograph, with a model-labelled polygon of datasets/outlines.csv for its truth."""

    def labelled(name: str) -> Case:
        with (shipped("datasets") / "outlines.csv").open(encoding="utf-8", newline="") as file:
            vertices = np.loadtxt(dict(csv.reader(file))[outline].split(";"))
        case = load(name)
        return replace(case, truth=on_grid(polygon2mask(case.image.shape[:2], vertices), case.image))

    return labelled


def _tagged(name: str) -> Case:
    case = example("heart-mr", "public")
    image = case.image * phantoms.tag_lines(case.image.shape)
    return replace(case, name=f"{case.name} with simulated tags", image=image)


def _cine_slice(name: str) -> Case:
    case = public.cine()
    assert case.truth is not None
    t, z, *place = case.center
    return replace(
        case,
        name=f"{case.name}-z{z}",
        image=case.image.isel(z=z),
        truth=case.truth.isel(z=z),
        center=(t, *place),
    )


# The built-in and the public image for each purpose. The public ones were chosen by eye, for their likeness
# to the papers' images and before any method had run on them.
EXAMPLES: dict[str, tuple[Loader | None, Loader | None]] = {
    "heart-mr": (_phantom(phantoms.heart_mr), _public("001_ED-z6")),
    "heart-mr-systole": (_phantom(phantoms.heart_mr, contraction=1, level=-30, rng=2), _public("002_ES-z1")),
    "heart-mr-papillary": (_phantom(phantoms.heart_mr, noise=14, rng=1), _public("002_ED-z2")),
    "heart-mr-tagged": (_phantom(phantoms.tagged_heart), _tagged),
    "ct-left-ventricle": (_phantom(phantoms.heart_ct), _public("left-ventricle")),
    "ct-right-ventricle": (_phantom(phantoms.heart_ct, "rv"), _public("right-ventricle")),
    "ct-left-atrium": (_phantom(phantoms.heart_ct, "atrium", level=20), _public("left-atrium")),
    "ct-right-atrium": (None, _public("right-atrium")),
    "ct-apex": (_phantom(phantoms.heart_ct, level=-70), None),
    "ct-aorta": (_phantom(phantoms.heart_ct, "descending_aorta"), _public("aorta")),
    "cta-large": (_phantom(phantoms.heart_ct, level=14, noise=40, rng=1), _public("10002_248")),
    "cta-small": (_phantom(phantoms.heart_ct, "descending_aorta", noise=60, rng=2), _public("10002_135")),
    "brain-mr": (_phantom(phantoms.brain_mr), _public("1426")),
    "echo": (_phantom(phantoms.echo), _public("patient0027_2CH_ED")),
    "echo-systole": (_phantom(phantoms.echo, contraction=1, rng=1), _public("patient0047_4CH_ES")),
    "lesion-us": (_phantom(phantoms.speckle), _public("case007")),
    "lesion-us-coarse": (_phantom(phantoms.speckle, grain=1.6, rng=1), _public("case025")),
    "photograph": (
        _outlined(_real("scikit-image", partial(builtin.picture, "coffee"), (150, 290), 14), "coffee"),
        _outlined(_public("peppers"), "pepper"),
    ),
    "abdomen-mr": (_real("pydicom", builtin.abdomen, (150, 345), 6), None),
    "head-mr": (_real("matplotlib", builtin.head, (90, 130), 12), None),
    "cell": (_real("scikit-image", partial(builtin.picture, "cell"), (375, 428), 20), None),
    "heart-mr-stack": (_phantom(phantoms.heart_mr_stack), _public("001_ED")),
    "right-ventricle-stack": (_phantom(phantoms.heart_mr_stack, "rv"), _public("001_ED-rv")),
    "heart-ct-volume": (_phantom(phantoms.heart_ct_volume), None),
    "aorta-ct-volume": (_phantom(phantoms.heart_ct_volume, "aorta"), None),
    "atrium-ct-volume": (_phantom(phantoms.heart_ct_volume, "atrium"), None),
    "liver-ct-volume": (None, _public("chaos")),
    "beating-heart": (_phantom(phantoms.beating_heart), _cine_slice),
    "beating-heart-stack": (_phantom(phantoms.beating_heart_stack), lambda _: public.cine()),
}


def examples(data: str = "builtin") -> list[str]:
    """The names that `example` takes."""
    return [name for name, loaders in EXAMPLES.items() if loaders[check_kind(data) == "public"]]


def example(name: str = "heart-mr", data: str = "builtin") -> Case:
    """One image with a seed. One kind of data never stands in for the other."""
    loader = EXAMPLES.get(name, (None, None))[check_kind(data) == "public"]
    if loader is None:
        raise InputError(
            f"there is no example {name!r} in {data} data; choose from {', '.join(examples(data))}"
        )
    return loader(name)
