import json
from dataclasses import fields
from pathlib import Path

import pytest

import warplets
from outlines import GRAY_MATTER, start_at_first_point
from warplets import InputError
from warplets.io.settings import decode_settings, encode_settings
from warplets.settings import Settings

STORED_SPACE_PATH = Path(__file__).parents[2] / "stored/space-v1.json"


def test_format_1_space_loads_and_gives_the_reference_error():
    analysis = warplets.analyze(start_at_first_point(GRAY_MATTER), space=STORED_SPACE_PATH, modes=2)
    assert analysis.rms_mm == pytest.approx(1.128, abs=6e-4)


def test_every_setting_is_stored_under_its_format_1_key():
    settings = Settings(256, 16, 5, 3, 20.0, "polar", "search", weighted=False)
    record = encode_settings(settings)
    assert len(record) == len(fields(Settings))
    assert record.keys() == json.loads(STORED_SPACE_PATH.read_text())["settings"].keys()
    assert decode_settings(record) == settings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "update"),
        ({"mean": [1, 2]}, "shape"),
        ({"settings": {"x": 1}}, "usable.*Unknown setting 'x'"),
    ],
)
def test_invalid_space_is_rejected(tmp_path, changes, message):
    record = json.loads(STORED_SPACE_PATH.read_text())
    (tmp_path / "space.json").write_text(json.dumps(record | changes))
    with pytest.raises(InputError, match=message):
        warplets.load_space(tmp_path / "space.json")
