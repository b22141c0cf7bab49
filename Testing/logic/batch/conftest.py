import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from waveletshape.batch import case_files
from waveletshape.segmentation.segmenter import Segmenter
from waveletshape.serialization.run_records import hash_arrays
from waveletshape.workflows import correct

_RESULT_CACHE = {}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, phantom_model_file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    Path("bean.wsm").write_bytes(phantom_model_file.read_bytes())


@pytest.fixture
def quick_segmenter(monkeypatch):
    """Segment each scan once, draw no outlines and refit no surface: the store does not care."""
    segment_image = Segmenter.segment_image

    def segment_cached(self, image, seed_point=None, side=None, box=None, **options):
        if seed_point is not None:
            return segment_image(self, image, seed_point, side, box, **options)
        if (key := hash_arrays(image.voxels)) not in _RESULT_CACHE:
            _RESULT_CACHE[key] = segment_image(self, image, **options)
        findings = (item for item in _RESULT_CACHE[key] if side in (None, "both", item.side))
        return replace(_RESULT_CACHE[key], findings=tuple(findings))

    monkeypatch.setattr(Segmenter, "segment_image", segment_cached)
    monkeypatch.setattr(case_files, "draw_outlines", lambda _result: Image.new("RGB", (2, 2)))
    monkeypatch.setattr(correct, "_refit_to_mask", lambda f, mask, _: replace(f, manual_mask=mask))
