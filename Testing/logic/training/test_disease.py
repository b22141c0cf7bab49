"""Simulated atrophy and cavities, and a trained structure's position in the head."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import waveletshape
from phantoms import compute_dice
from waveletshape.data_terms.boundary import Boundary
from waveletshape.fitting.boundaries import fit_from_mean
from waveletshape.training.cases import FittedCase, extract_training_cases
from waveletshape.training.disease import simulate_disease
from waveletshape.training.error_calibration import iter_error_samples
from waveletshape.workflows.case_sets import CaseSet
from waveletshape.workflows.head_position import HeadPositionEstimator
from waveletshape.workflows.inputs import as_volume


@pytest.fixture(scope="module")
def cases(sample_result):
    return extract_training_cases(sample_result.image, sample_result.labels, [1], "left", [2])


@pytest.mark.parametrize("seed", range(5))
def test_image_label_and_surface_lose_the_same_tissue(sample_result, cases, seed):
    healthy = FittedCase.from_fit(
        cases[0].crop, cases[0].label_subregions([]), sample_result["left"].shape, 1
    )
    diseased = simulate_disease(healthy, 1, np.random.default_rng(seed))
    points = healthy.crop.compute_voxel_centres()
    before, after = (
        case.subregion_labels.sample_nearest(points) > 0 for case in (healthy, diseased)
    )
    changes = np.abs(diseased.crop.voxels - healthy.crop.voxels)
    assert not (after & ~before).any()
    assert 0.3 <= after.sum() / before.sum() < 0.95
    assert changes[before & ~after].mean() > 5 * changes[after].mean()
    assert compute_dice(waveletshape.labels(diseased.shape, healthy.crop).voxels > 0, after) > 0.85


def test_both_sides_of_a_head_give_the_atlas_position(sample_result, cases, phantom_model):
    estimator = HeadPositionEstimator()
    estimator.add_scan(sample_result.image, cases)
    position_mm = estimator.attach_position(phantom_model).get_structure().cascade.head_position_mm
    expected = waveletshape.load_model().get_structure().cascade.head_position_mm
    np.testing.assert_allclose(position_mm, expected, atol=4)


def test_labels_in_different_places_have_no_position(sample_result, cases, phantom_model):
    estimator = HeadPositionEstimator()
    estimator.add_scan(sample_result.image, [replace(case, side="unpaired") for case in cases])
    assert estimator.attach_position(phantom_model).get_structure().cascade.head_position_mm is None


def test_accepted_case_keeps_its_position_in_the_head(sample_result, cases, tmp_path):
    CaseSet(tmp_path).add_case(cases[1], sample_result.image, "sample")
    (stored,) = CaseSet(tmp_path).list_cases()
    expected = waveletshape.load_model().get_structure().cascade.head_position_mm
    np.testing.assert_allclose(stored.head_position_mm, expected, atol=4)


def test_predicted_dice_follows_the_dice_of_degraded_cases(phantom_model, held_out_scan):
    structure = phantom_model.get_structure()
    (case,) = extract_training_cases(*map(as_volume, held_out_scan), [1], "left", None)
    shape = fit_from_mean(Boundary.from_mask(case.mask), structure.shape_model.mean)
    fitted = FittedCase.from_fit(case.crop, case.mask, shape, structure.cascade.resolution_mm)
    samples = iter_error_samples(structure, [fitted], 21, np.random.default_rng(1))
    features, dice_values = zip(*samples, strict=True)
    predicted_errors = features @ structure.cascade.error_weights
    assert stats.pearsonr(predicted_errors, dice_values, alternative="less").pvalue < 0.05
