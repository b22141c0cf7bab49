import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import waveletshape
from phantoms import make_ellipsoid_label, make_random_shape
from waveletshape.core.progress import ProgressReporter
from waveletshape.measurement.posterior import Posterior
from waveletshape.shape.superquadric import PARAMETER_COUNT


@pytest.fixture
def posterior():
    shape = make_random_shape()
    return Posterior(shape, np.ones(len(shape.vertices)))


def test_the_posterior_matches_a_dense_solve():
    shape = waveletshape.fit(make_ellipsoid_label([8, 11, 15]), grid=(16, 16))
    shape = waveletshape.explore(shape, roughness=0.5)
    posterior = Posterior(shape, np.where(shape.vertices[:, 2] > 20, 4.0, 0.05))
    count = shape.coefficients.size
    perturbed_shapes = [
        waveletshape.explore(shape, coefficients=dict(enumerate(shape.coefficients + unit_vector)))
        for unit_vector in np.eye(count).reshape(count, -1, 3)
    ]
    displacements = np.array(
        [perturbed.vertices - shape.vertices for perturbed in perturbed_shapes]
    )
    jacobian = (displacements * shape.normals).sum(axis=2)
    stiffness = posterior.prior.apply_stiffness(np.ones_like(shape.shape_parameters))
    prior_precision = np.diag(stiffness[PARAMETER_COUNT:])
    covariance = np.linalg.inv(jacobian * posterior.data_precision @ jacobian.T + prior_precision)
    expected = np.sqrt((jacobian * (covariance @ jacobian)).sum(axis=0))
    ratios = posterior.deviation / expected
    assert ratios.mean() == pytest.approx(1, abs=0.05)
    assert ratios.std() < 0.15
    gradient = np.array([perturbed.volume - shape.volume for perturbed in perturbed_shapes])
    low, high = posterior.volume_interval(0.6827)
    assert (high - low) / 2 == pytest.approx(np.sqrt(gradient @ covariance @ gradient), rel=0.15)


def test_compute_deviation_reports_progress(posterior):
    updates = []
    deviation = posterior.compute_deviation(progress=ProgressReporter(updates.append))
    assert [update.fraction for update in updates] == pytest.approx(np.linspace(1 / 40, 1, 40))
    np.testing.assert_allclose(deviation, posterior.deviation)


def test_the_deviation_property_limits_blas_threads(posterior, monkeypatch):
    def get_thread_counts(_):
        return {
            pool["num_threads"]
            for pool in threadpool_info()
            if pool["internal_api"] == "openblas" and "numpy.libs" in pool["filepath"]
        }

    monkeypatch.setattr(Posterior, "compute_deviation", get_thread_counts)
    with threadpool_limits(2):
        if get_thread_counts(posterior) != {2}:
            pytest.skip("numpy does not bundle a multithreaded OpenBLAS")
        assert posterior.deviation == {1}
