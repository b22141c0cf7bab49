from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from waveletshape.workflows.visits import create_visit


@pytest.fixture(scope="session")
def head_visit(sample_result):
    return create_visit(sample_result, "hippocampus", "digest", {"age": "45", "sex": "M"})


@pytest.fixture(scope="session")
def other_contrasts():
    """The sample head with a T2-like and a FLAIR-like contrast."""
    from waveletshape.workflows.inputs import as_volume

    image = as_volume(waveletshape.sample_head())
    levels = {"T2": (0, 0.1, 3, 1.4, 1, 1), "FLAIR": (0, 0.1, 0.2, 1.25, 1, 1)}
    return {
        name: replace(image, voxels=np.interp(image.voxels, (0, 18, 28, 78, 110, 255), values))
        for name, values in levels.items()
    }
