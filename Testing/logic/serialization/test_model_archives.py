import io
import zipfile

import numpy as np
import pytest

import waveletshape
from waveletshape import InputError
from waveletshape.core.defaults import SHIPPED_MODELS


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=True)
    return buffer.getvalue()


def test_saved_model_gives_same_surface(phantom_model, phantom_model_file, held_out_scan):
    expected, actual = (
        waveletshape.segment(held_out_scan[0], model, side="left")["left"].shape
        for model in (phantom_model, phantom_model_file)
    )
    np.testing.assert_array_equal(actual.vertices, expected.vertices)


@pytest.mark.parametrize(
    ("member_name", "content", "message"),
    [
        ("waves.npy", encode_npy(np.array([print], object)), "pickle"),
        ("waves.npy", encode_npy(np.full((3, 16), np.inf)), "not finite"),
        ("stage0/weights1.npy", encode_npy(np.zeros((2, 2))), "shape"),
        ("stage0/biases0.npy", None, "lacks"),
        ("model.json", b'{"format": "waveletshape-model", "version": 99}', "update WaveletShape"),
        ("model.json", b"[", "not a usable model"),
    ],
    ids=["pickle", "infinite", "wrong shape", "missing", "newer version", "invalid json"],
)
def test_invalid_model_is_rejected(tmp_path, phantom_model_file, member_name, content, message):
    path = tmp_path / "invalid.wsm"
    with zipfile.ZipFile(phantom_model_file) as source, zipfile.ZipFile(path, "w") as destination:
        for name in source.namelist():
            if data := content if name == member_name else source.read(name):
                destination.writestr(name, data)
    with pytest.raises(InputError, match=message):
        waveletshape.load_model(path)


def test_truncated_model_is_rejected(tmp_path, phantom_model_file):
    (tmp_path / "truncated.wsm").write_bytes(phantom_model_file.read_bytes()[:100_000])
    with pytest.raises(InputError, match=r"truncated\.wsm is not a usable model"):
        waveletshape.load_model(tmp_path / "truncated.wsm")


def test_shipped_model_is_small_and_credited():
    assert SHIPPED_MODELS["hippocampus"].stat().st_size < 5e6
    assert "CC BY-SA 4.0" in waveletshape.load_model().credit
