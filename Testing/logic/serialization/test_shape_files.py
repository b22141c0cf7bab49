import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import waveletshape
from phantoms import make_random_shape
from waveletshape import InputError
from waveletshape.serialization.shapes import decode_shape, encode_shape


@given(st.integers(0, 999), st.integers(0, 4), st.booleans())
def test_shape_round_trips_exactly_through_json(seed, levels, mirrored):
    shape = replace(make_random_shape(seed).truncate(levels), mirrored=mirrored)
    decoded = decode_shape(json.loads(json.dumps(encode_shape(shape, packed=seed % 2))))
    np.testing.assert_array_equal(decoded.vertices, shape.vertices)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "update WaveletShape"),
        ({"centre": [0, float("nan"), 0]}, "not finite"),
        ({"grid": [100000, 100000]}, "grid"),
        ({"coefficients": [[1, 2]]}, "shape"),
        ({"axes": [1, -1, 1]}, "not between"),
        ({"format": "other"}, "its format is"),
    ],
)
def test_invalid_shape_file_is_rejected(tmp_path, changes, message):
    (tmp_path / "shape.json").write_text(json.dumps(encode_shape(make_random_shape()) | changes))
    with pytest.raises(InputError, match=rf"shape\.json.*{message}"):
        waveletshape.load_shape(tmp_path / "shape.json")
