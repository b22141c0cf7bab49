import numpy as np
import pytest

import waveletshape
from phantoms import compute_dice, make_paired_phantom, make_ribbon_phantom
from waveletshape.models.voxel_features import CentroidRelativeFeatures, SurfaceRelativeFeatures


def get_voxel_extractor(model):
    return model.get_structure().predictor.voxel_stage.extractor


def test_same_seed_gives_identical_model_file(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        model = waveletshape.train(
            [make_paired_phantom(0)], label=1, seed=seed, grid=(16, 16), effort=0.05
        )
        waveletshape.save(model, tmp_path / f"{name}.wsm")
    first, same_seed, other_seed = ((tmp_path / f"{name}.wsm").read_bytes() for name in "abc")
    assert first == same_seed
    assert first != other_seed


def test_one_unpaired_case_trains_accurate_model_with_monotonic_progress(held_out_scan):
    reports = []
    model = waveletshape.train(
        [make_paired_phantom(0)], label=2, grid=(24, 16), effort=0.4, progress=reports.append
    )
    result = waveletshape.segment(held_out_scan[0], model)
    assert [finding.side for finding in result] == ["unpaired"]
    assert compute_dice(result.labels.voxels == 1, held_out_scan[1].voxels == 2) > 0.85
    fractions = [report.fraction for report in reports]
    assert np.all(np.diff(fractions) > -1e-9)
    assert fractions[-1] == pytest.approx(1)


def test_model_trained_on_right_side_segments_left_side(held_out_scan):
    scans = [make_paired_phantom(seed) for seed in (0, 1)]
    model = waveletshape.train(scans, label=2, side="right", grid=(24, 16), effort=0.4)
    labels = waveletshape.segment(held_out_scan[0], model).labels.voxels
    assert compute_dice(labels == 1, held_out_scan[1].voxels == 1) > 0.88


def test_irregular_structure_is_learned_with_centroid_relative_features(phantom_model, tmp_path):
    model = waveletshape.train(map(make_ribbon_phantom, range(4)), grid=(24, 16), effort=0.4)
    assert isinstance(get_voxel_extractor(model), CentroidRelativeFeatures)
    assert get_voxel_extractor(model).template
    assert isinstance(get_voxel_extractor(phantom_model), SurfaceRelativeFeatures)
    waveletshape.save(model, tmp_path / "ribbon.wsm")
    image, reference = make_ribbon_phantom(7)
    result = waveletshape.segment(image, model)
    reloaded_result = waveletshape.segment(image, tmp_path / "ribbon.wsm")
    assert compute_dice(result.labels.voxels > 0, reference.voxels > 0) > 0.9
    np.testing.assert_array_equal(result.labels.voxels, reloaded_result.labels.voxels)


def test_intensity_template_is_coarse_and_local(phantom_model):
    template = phantom_model.get_structure().predictor.intensity_template
    assert template.spacing.min() >= 2
    extent_mm = template.spacing * template.voxels.shape
    assert np.all(extent_mm < np.ptp(phantom_model.shapes.mean.vertices, axis=0) + 30)
