"""A model file with a brain predictor."""

import copy

import numpy as np
import pytest

import waveletshape
from waveletshape.core.defaults import SHIPPED_MODELS
from waveletshape.core.errors import InputError
from waveletshape.serialization.brain_predictors import (
    decode_brain_predictor,
    encode_brain_predictor,
)

KEY = "network/head/bias"


@pytest.fixture(scope="module")
def model():
    return waveletshape.load_model("brain")


def test_shipped_model_is_under_ten_megabytes():
    assert SHIPPED_MODELS["brain"].stat().st_size < 10e6


def test_round_trip_keeps_weights_atlas_labels_and_calibration(model, tmp_path):
    waveletshape.save(model, tmp_path / "copy.wsm")
    loaded = waveletshape.load_model(tmp_path / "copy.wsm")
    arrays, expected = (encode_brain_predictor(item.brain_predictor) for item in (loaded, model))
    np.testing.assert_equal(arrays, expected)
    assert loaded.label_table == model.label_table
    assert [s.predictor for s in loaded.structures] == [s.predictor for s in model.structures]


@pytest.mark.parametrize(
    ("values", "message"), [(np.zeros(3), "shape"), (np.full(104, np.nan), "finite")]
)
def test_invalid_weights_are_rejected(model, values, message):
    arrays = encode_brain_predictor(model.brain_predictor) | {KEY: values}
    with pytest.raises(ValueError, match=message):
        decode_brain_predictor(arrays.__getitem__)


def test_weights_that_overflow_float16_are_not_written(model):
    predictor = copy.deepcopy(model.brain_predictor)
    predictor.network.layers["head"][1][0] = 1e6
    with pytest.raises(InputError, match=KEY):
        encode_brain_predictor(predictor)
