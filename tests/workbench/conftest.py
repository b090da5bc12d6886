from types import SimpleNamespace

import numpy as np
import pytest

import morphlab as ml


def _rod(radii, dims):
    truth = np.hypot(*(np.indices((64, 64)) - 32)) <= np.array(radii)[..., None, None]
    values = (300 + 500 * truth + np.random.default_rng(0).normal(0, 25, truth.shape)).astype(np.int16)
    image = ml.as_image(values, dims, spacing=(4, 1, 1))
    return SimpleNamespace(image=image, truth=image.copy(data=truth))


@pytest.fixture
def rod():
    """A bright rod through 8 slices of 64 x 64 pixels, centred at (32, 32)."""
    return _rod([12, 13, 14, 14, 14, 13, 13, 12], "zyx")


@pytest.fixture
def cine():
    return _rod(np.outer([1, 0.95, 0.9], [13, 14, 14, 14, 13]), "tzyx")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
