import numpy as np
import pytest

import waveletshape
from phantoms import make_ellipsoid_label, make_random_shape
from waveletshape import InputError
from waveletshape.priors.shape_edit import ShapeEdit, compute_rms_difference, count_parameters


@pytest.fixture(scope="module")
def ellipsoid():
    return waveletshape.fit(make_ellipsoid_label([8, 11, 15]), levels=0)


def test_the_error_decreases_with_whole_and_fractional_levels(ellipsoid):
    rough = waveletshape.explore(ellipsoid, roughness=1)
    truncations = [waveletshape.explore(rough, levels=levels) for levels in (0, 2, 2.5, 3, 5)]
    assert (np.diff([compute_rms_difference(rough, shape) for shape in truncations]) < 0).all()
    assert count_parameters(truncations[0]) == 13


def test_doubled_axes_give_eight_times_the_volume(ellipsoid):
    straight = waveletshape.explore(ellipsoid, bend=(0, 0))
    doubled = waveletshape.explore(straight, axes=2 * np.array(ellipsoid.superquadric.axes))
    assert doubled.volume == pytest.approx(8 * straight.volume, rel=1e-3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (ShapeEdit(axes=(1, 0, 1)), r"axes cannot be \[1.0, 0.0, 1.0\]"),
        (ShapeEdit(bend=(1,)), r"bend cannot be \(1,\)"),
        (ShapeEdit(levels=-1), "levels cannot be -1"),
        (ShapeEdit(roughness=np.nan), "roughness cannot be nan"),
        (ShapeEdit(coefficients={256: (0, 0, 0)}), "no coefficient 256"),
    ],
)
def test_an_invalid_edit_is_rejected_with_its_parameter_and_value(edit, message):
    with pytest.raises(InputError, match=message):
        edit.apply_to(make_random_shape())
