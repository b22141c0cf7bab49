import numpy as np
import pytest

import waveletshape
from phantoms import make_paired_phantom
from waveletshape.training.augmentation import deform_case
from waveletshape.training.cases import FittedCase, extract_training_cases


def test_deformation_keeps_image_label_and_shape_aligned():
    (case,) = extract_training_cases(*make_paired_phantom(0), [1], None, None)
    shape = waveletshape.fit(case.mask, grid=(24, 16))
    original = FittedCase.from_fit(case.crop, case.label_subregions([]), shape, 1)
    deformed = deform_case(original, 1, np.random.default_rng(0))
    labels = deformed.subregion_labels
    assert 0.5 < waveletshape.evaluate(original.shape, labels).dice < 0.92
    assert waveletshape.evaluate(deformed.shape, labels).dice > 0.95
    interior_points = labels.to_world(np.argwhere(labels.voxels))
    assert np.median(deformed.crop.sample_nearest(interior_points)) == pytest.approx(60, abs=8)
