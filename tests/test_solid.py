import tracemalloc

import numpy as np
import pytest
import trimesh
from scipy import ndimage, sparse

import morphlab as ml
from morphlab import threads
from morphlab.evolution import Outcome, Status
from morphlab.methods.avm_surface import relax
from morphlab.result import Result
from morphlab.shapes.mesh import Mesh
from morphlab.shapes.raster import read_at
from morphlab.shapes.region import Field, Region
from morphlab.volumes.solid import suits
from morphlab.volumes.spread import Known, Spread
from morphlab.volumes.stack import Stack

SHAPE = (56, 64, 64)


def ball(centre, radii, shape=SHAPE, spacing=(1, 1, 1)):
    axes = np.ogrid[tuple(slice(n) for n in shape)]
    terms = zip(axes, spacing, centre, np.broadcast_to(radii, 3), strict=True)
    return sum(((axis * step - c) / r) ** 2 for axis, step, c, r in terms) < 1


def scan(mask, noise=8):
    return 100.0 * mask + np.random.default_rng(0).normal(0, noise, mask.shape)


def grown(values, outlines, method=None, spacing=(1, 1, 1), extent=None):
    """Grow each name's (slice, mask of the volume) from that slice alone."""
    image = ml.as_image(values, dims=("z", "y", "x", "c")[: values.ndim], spacing=spacing)
    seeded = {
        name: {(z,): Outcome(Region.of(mask[z]), Status.CONVERGED)} for name, (z, mask) in outlines.items()
    }
    method = method or ml.AVM()
    objects = {name: Known(dict(planes), extent=extent) for name, planes in seeded.items()}
    for name, index, outcome in Spread(Stack(image), method, objects, solid=True).along("z"):
        seeded[name][index] = outcome
    return Result(image, method, seeded, "3d")


def dice(result, truth):
    return Region.of(result.mask.values).dice(Region.of(truth))


def sphere(radius=9.0):
    distance = np.linalg.norm(np.indices((24, 24, 24)) - 11.3, axis=0)
    return Field((radius - distance).astype(np.float32), (0, 0, 0))


def test_a_mesh_is_closed_outward_and_keeps_its_level():
    level = sphere()
    mesh = Mesh.of(level)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert solid.is_watertight
    assert solid.volume == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
    assert np.abs(mesh.normals() - (mesh.vertices - 11.3) / 9).max() < 0.1
    assert np.abs(read_at(mesh.level(), mesh.vertices)).max() < 0.2
    assert mesh.fill((24, 24, 24)).dice(level.positive()) > 0.99


def test_a_mesh_fills_any_smooth_shape_and_its_cavities():
    for seed in range(4):
        values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(20, 24, 28)), 2.5)
        level = Field((values / values.std()).astype(np.float32) + 0.5, (3, 0, 5))
        assert Mesh.of(level).fill((40, 40, 40)).dice(level.positive()) > 0.99


def test_relaxing_solves_the_implicit_step():
    mesh = Mesh.of(sphere())
    edges = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).edges_sparse
    laplacian = sparse.csgraph.laplacian(edges.astype(float)) * 2 / 3
    system = sparse.eye(len(mesh.vertices)) + 0.5 * laplacian + 2 * laplacian @ laplacian
    target = mesh.vertices + mesh.normals()
    before, after = mesh.vertices, relax(mesh.vertices, mesh.normals(), *mesh.rings(), 0.5, 2.0)
    assert np.linalg.norm(system @ after - target) < 0.05 * np.linalg.norm(system @ before - target)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 0.8, 1.1)])
def test_the_volume_of_an_ellipsoid_is_within_one_percent(spacing):
    shape = tuple(int(64 / step) for step in spacing)
    truth = ball((31.3, 32.1, 30.6), (25, 20, 16), shape, spacing)
    result = grown(scan(truth), {"a": (len(truth) // 2, truth)}, spacing=spacing)
    assert result.status == "converged"
    assert result.confidence > 0.8
    assert int(result.mask.sum()) * np.prod(spacing) == pytest.approx(4 / 3 * np.pi * 25 * 20 * 16, rel=0.01)


@pytest.mark.parametrize("method", [ml.MetaMorphs(), ml.MetaMorphs.paper(), ml.AVM.paper()])
def test_every_solid_model_grows_a_slice_into_a_ball(method):
    truth = ball((16, 18, 18), 10, (32, 36, 36))
    assert dice(grown(scan(truth), {"a": (16, truth)}, method), truth) > 0.9


@pytest.mark.parametrize("method", ["avm", "metamorphs"])
def test_the_ventricle_meets_the_papers_figures(method):
    heart = ml.phantoms.heart_ct_volume()
    result = ml.segment(heart.image, heart.seed, method)
    scores = ml.compare(result.mask, heart.truth)
    assert result.mode == "3d"
    assert scores.dice >= 0.976
    assert scores.sensitivity >= 0.957
    assert scores.specificity >= 0.997


def test_an_atrium_is_parted_from_the_blood_round_it():
    for rng in range(20, 23):
        atrium = ml.phantoms.left_atrium_mr(rng=rng)
        assert ml.compare(ml.segment(atrium.image, atrium.seed).mask, atrium.truth).dice > 0.87


def flawed_slice():
    """A ball, and a volume in whose slice 28 alone it seems twice as wide."""
    truth = ball((28, 32, 32), 14)
    shown = truth.copy()
    shown[28] = ball((28, 32, 32), 27)[28]
    return scan(shown), truth


def test_the_volume_overrules_the_outline_of_a_bare_seed():
    values, truth = flawed_slice()
    seed = ml.Disc((28, 30, 33), 6)
    assert dice(ml.segment(values, seed, mode="plane"), truth * (np.arange(56) == 28)[:, None, None]) < 0.5
    result = ml.segment(values, seed)
    assert dice(result, truth) > 0.9
    assert result.mask[28].sum() < 1.5 * truth[28].sum()


def test_a_chosen_outline_is_kept():
    values, seed = flawed_slice()[0], ml.Disc((28, 30, 33), 6)
    plane, solid = (ml.segment(values, seed, mode=mode, candidate=1).mask[28] for mode in ("plane", "3d"))
    assert solid.equals(plane)


def test_a_neighbour_of_the_same_brightness_is_cut_off():
    own, other = ball((16, 32, 32), 13), ball((38, 32, 32), 14)
    assert dice(grown(scan(own | other), {"a": (16, own)}), own) > 0.92


def test_named_objects_share_no_voxel_and_keep_their_seeds():
    a, b = ball((28, 32, 22), 14), ball((28, 32, 42), 14)
    a[..., 32:], b[..., :32] = False, False
    result = grown(scan(a | b), {"a": (28, a), "b": (30, b)})
    assert dice(result["a"], a) > 0.9
    assert dice(result["b"], b) > 0.9
    assert np.array_equal(result["a"].mask[28], a[28])


def test_one_object_may_be_two_solids():
    both = ball((28, 18, 18), 11) | ball((24, 46, 46), 12)
    assert dice(grown(scan(both), {"a": (26, both)}), both) > 0.96


def test_a_tube_is_followed_to_the_volumes_ends_or_to_the_extent():
    tube = ball((0, 20, 20), (1e9, 7, 7), (120, 40, 40))
    result = grown(scan(tube), {"a": (50, tube)})
    assert result.status == "converged"
    assert dice(result, tube) > 0.95
    bounded = grown(scan(tube), {"a": (50, tube)}, extent=(30, 80))
    assert np.flatnonzero(bounded.mask.any(("y", "x")))[[0, -1]].tolist() == [30, 80]


def test_a_tube_is_followed_round_a_bend():
    z, y, x = np.ogrid[:70, :30, :110]
    arch = np.hypot(np.hypot(np.maximum(z - 15, 0), x - 55) - 38, y - 15) < 7
    assert dice(grown(scan(arch), {"a": (8, arch & (x < 55))}), arch) > 0.9


def test_a_leak_is_reported():
    slab = ball((28, 32, 32), (8, 25, 25))
    result = grown(scan(slab), {"a": (28, ball((28, 32, 32), 5))}, ml.AVM.paper())
    assert result.status == "leaked"


def test_a_large_cavity_becomes_a_hole():
    shell = ball((20, 20, 20), 15, (40, 40, 40)) & ~ball((20, 20, 20), 9, (40, 40, 40))
    assert dice(grown(scan(shell), {"a": (20, shell)}, ml.AVM.paper()), shell) > 0.95


def test_tension_shrinks_the_surface():
    truth = ball((28, 32, 32), 12)
    slack, taut = (grown(scan(truth), {"a": (28, truth)}, ml.AVM(tension=t)).mask.sum() for t in (0, 4))
    assert taut < 0.95 * slack


def test_type_scale_colour_padding_and_missing_values_change_little():
    truth = ball((28, 32, 32), (18, 14, 11))
    values = np.rint(scan(truth, 20))
    plain = grown(values, {"a": (26, truth)}).mask.values
    holed = values.copy()
    holed[:3] = np.nan
    for same in (values.astype(np.int16), values * 1e-30, 1e12 - 7 * values, np.stack([values, -values], -1)):
        assert dice(grown(same, {"a": (26, truth)}), plain) > 0.998
    assert dice(grown(holed, {"a": (26, truth)}), plain) > 0.98
    padded = grown(np.pad(values, 30), {"a": (56, np.pad(truth, 30))})
    assert dice(padded, np.pad(plain, 30)) > 0.98


def test_memory_follows_the_object():
    values, organ = np.zeros((600, 512, 512), np.int16), ball((80, 80, 80), 75, (160, 160, 160))
    values[200:360, 170:330, 170:330] = scan(organ)
    image = ml.as_image(values, dims=("z", "y", "x"), spacing=(1, 1, 1))
    small = ball((28, 32, 32), 12)
    grown(scan(small).astype(np.int16), {"a": (28, small)})  # compiling takes memory too
    tracemalloc.start()
    try:
        mask = ml.segment(image, ml.Disc((280, 250, 250), 30)).mask
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes
    assert np.count_nonzero(mask) == pytest.approx(organ.sum(), rel=0.01)


@pytest.mark.parametrize(
    ("slices", "spacing", "method", "expected"),
    [
        (80, (2, 0.7, 0.7), ml.AVM(), True),
        (14, (1, 1, 1), ml.MetaMorphs(), True),
        (10, (10, 1.4, 1.4), ml.AVM(), False),
        (21, (5, 1.9, 1.9), ml.AVM(), False),
        (5, (1, 1, 1), ml.AVM(), False),
        (16, None, ml.AVM(), False),
        (80, None, ml.AVM(), True),
        (80, (1, 1, 1), ml.Snake(), False),
    ],
)
def test_which_stacks_suit_a_solid(slices, spacing, method, expected):
    image = ml.as_image(np.zeros((slices, 8, 8)), dims=("z", "y", "x"), spacing=spacing)
    assert suits(Stack(image), method) == expected


def test_the_answer_is_the_same_on_any_number_of_threads(monkeypatch):
    atrium = ml.phantoms.left_atrium_mr()
    several = ml.segment(atrium.image, atrium.seed)
    monkeypatch.setattr(threads, "MOST_THREADS", 1)
    one = ml.segment(atrium.image, atrium.seed)
    assert one.mask.equals(several.mask)
    assert one.confidence == several.confidence


def test_a_method_without_a_solid_model_is_refused():
    truth = ball((28, 32, 32), 12)
    with pytest.raises(ml.InputError, match="no 3D model"):
        grown(scan(truth), {"a": (28, truth)}, ml.Snake())
