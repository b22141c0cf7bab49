import pytest

import waveletshape
from phantoms import make_ellipsoid_label
from waveletshape import InputError


@pytest.fixture(scope="module")
def ellipsoid():
    return waveletshape.fit(make_ellipsoid_label([8, 11, 15]), levels=0)


@pytest.mark.parametrize("degree", [1.5, 2.5, 4])
def test_the_degree_of_a_fractal_is_recovered(ellipsoid, degree):
    rough = waveletshape.explore(ellipsoid, roughness=1, degree=degree)
    assert waveletshape.degree(rough) == pytest.approx(degree, abs=0.15)


def test_a_shape_without_displacement_is_rejected(ellipsoid):
    with pytest.raises(InputError, match="needs detail"):
        waveletshape.degree(ellipsoid)
