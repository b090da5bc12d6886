import inspect

import numpy as np
import pytest
from scipy import ndimage, stats

import morphlab as ml
from morphlab.data import phantoms

MAKERS = [name for name in phantoms.__all__ if name not in ("Phantom", "tag_lines")]


@pytest.mark.parametrize("name", MAKERS)
def test_a_phantom_repeats_and_its_seed_lies_in_its_truth(name):
    make = getattr(phantoms, name)
    few = {"frames": 3} if "frames" in inspect.signature(make).parameters else {}
    phantom = make(**few)
    assert phantom.truth.dtype == bool
    assert phantom.truth.sizes == phantom.image.sizes
    assert ml.spacing_of(phantom.truth) == ml.spacing_of(phantom.image)
    assert np.isfinite(phantom.image).all()
    depth = ndimage.distance_transform_edt(phantom.truth.values[phantom.center[:-2]])
    assert depth[phantom.center[-2:]] > phantom.radius
    if phantom.image.size < 1e6:
        assert np.array_equal(phantom.image, make(**few).image)
        assert not np.array_equal(phantom.image, make(**few, rng=1).image)


def test_a_disc_has_its_stated_area_levels_and_noise():
    disc = phantoms.disc(size=200, noise=0.04)
    assert disc.truth.sum() == pytest.approx(np.pi * 56**2, rel=0.005)
    inner = disc.image.values[ndimage.binary_erosion(disc.truth, iterations=3)]
    assert (inner.mean(), inner.std()) == pytest.approx((0.7, 0.04), abs=0.002)


def test_speckle_is_rayleigh():
    lesion = phantoms.speckle(size=256)
    around = lesion.image.values[~lesion.truth.values]
    assert around.mean() / around.std() == pytest.approx(
        stats.rayleigh.mean() / stats.rayleigh.std(), rel=0.03
    )


def test_each_shape_has_the_difficulty_that_it_names():
    assert ndimage.label(phantoms.holes().parts["holes"])[1] == 2
    assert ndimage.label(phantoms.gaps(count=4, noise=0).image < 0.5)[1] == 4
    biased = phantoms.bias_field(noise=0)
    image, truth = biased.image.values, biased.truth.values
    assert image[ndimage.binary_erosion(truth, iterations=2)].min() < image[~truth].max()
    striped = phantoms.textures()
    image, truth = striped.image.values, striped.truth.values
    assert stats.ks_2samp(image[truth], image[~truth]).statistic < 0.03


def test_the_ct_ventricle_fills_82_slices_and_holds_its_papillary_muscles():
    case = ml.data.example("heart-ct-volume")
    assert case.extent == (12, 93)
    heart = phantoms.heart_ct()
    assert (heart.parts["blood"] <= heart.truth).all()
    assert ndimage.label(heart.truth & ~heart.parts["blood"])[1] == 2


def test_the_heart_beats_with_a_healthy_ejection_fraction():
    function = ml.cardiac_function(phantoms.beating_heart_stack(frames=5).truth).iloc[0]
    assert (function.ed_frame, function.es_frame) == (0, 2)
    assert 50 < function.ejection_fraction < 65


def test_a_level_below_the_heart_is_refused():
    with pytest.raises(ml.InputError, match="below the heart"):
        phantoms.heart_mr(level=-120)
