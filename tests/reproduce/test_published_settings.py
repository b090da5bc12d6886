"""Settings that exist so that the papers' comparisons are fair."""

import numpy as np
import pytest
from scipy import ndimage

import morphlab as ml
from morphlab.methods.snake import saturated


def test_a_closing_keeps_the_mean_threshold_from_shrinking_to_a_dot():
    case = ml.phantoms.disc(noise=0.08)

    def found(closing):
        roi = ml.Bayes(rule="interior-mean", exclude_background=False, closing=closing)
        return ml.compare(ml.segment(case.image, case.seed, "avm-paper", roi=roi).mask, case.truth).dice

    assert found(0) < 0.2
    assert found(2) > 0.8


def test_a_counted_flow_is_the_authors_iteration():
    grey = 255 * ml.phantoms.concave(noise=0).image.values.astype(np.float32)
    size = np.hypot(*np.gradient(ndimage.gaussian_filter(grey, 5, mode="nearest", truncate=3)))
    slope = np.array(np.gradient(size / size.max()))
    flow = slope.copy()
    for _ in range(80):
        flow += 0.1 * ndimage.laplace(flow, mode="nearest", axes=(1, 2)) - (slope**2).sum(0) * (flow - slope)
    strong = np.hypot(*flow) > 0.005
    np.testing.assert_allclose(
        ml.GVF.table1().force(grey)[:, strong], saturated(flow, 1e-10)[:, strong], atol=0.02
    )


def test_table_1s_gvf_holds_a_weak_edge_that_the_steady_flow_swamps():
    case = ml.data.reseeded(ml.data.example("brain-mr"), size=0.7)
    counted, steady = ml.evaluate([case], {n: ml.GVF.table1(flow_iterations=n) for n in (80, 0)}).dice
    assert counted > 0.7
    assert steady < 0.2


def test_a_flow_that_would_diverge_is_refused():
    with pytest.raises(ml.InputError, match=r"regularisation of 0\.5"):
        ml.GVF.table1(regularisation=0.5)
