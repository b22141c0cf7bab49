"""The geometry around the `brain` network, with a stub whose outputs are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from waveletshape.image.volume import Volume
from waveletshape.models import brain_predictor, head_pose
from waveletshape.models.brain_predictor import BrainPredictor, compute_margins, predict_deep_brain
from waveletshape.models.brain_template import (
    CLASSES,
    TemplateGrid,
    fit_similarity,
    transform_points,
)
from waveletshape.models.tissue_features import compute_tissue_features
from waveletshape.networks.convolution import fold_blocks, unfold_blocks

# (class, intensity, centre in template mm, radius in mm)
SPHERES = [
    ("hippocampus", 0.4, (-24, -4, -18), 8),
    ("hippocampus", 0.4, (26, 0, -16), 10),
    ("brain stem", 1.0, (3, -13, -45), 16),
    ("cavity", 0.7, (-24, 8, -18), 4),
]


def make_rotation(axis, degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    return affine


def compute_centroid(structure):
    return structure.logits.to_world(np.argwhere(structure.logits.voxels > 0).mean(axis=0))


def make_placement(axis, degrees):
    placement = make_rotation(axis, degrees) * [1.1, 1.1, 1.1, 1]
    placement[:3, 3] = 10, -20, 5
    return placement


def classify_intensities(intensities):
    """The stub network gives each voxel the class with the nearest intensity."""
    levels = np.full(len(CLASSES), -1.0)
    levels[CLASSES.index("other")] = 0
    for name, intensity, _, _ in SPHERES:
        levels[CLASSES.index(name)] = intensity
    return fold_blocks(-50 * np.abs(intensities[..., None] - levels).astype("f4"), 2)


def predict_with_stub(monkeypatch, placement):
    monkeypatch.setattr(brain_predictor, "compute_tissue_features", lambda values, *_: values)
    monkeypatch.setattr(brain_predictor, "remove_bias_field", lambda values, *_: values)
    monkeypatch.setattr(brain_predictor, "extract_fluid_probabilities", np.zeros_like)
    grid = TemplateGrid((101, 100, 120), 1.0, (0, 5, -24))
    # The network's voxel centres are these, so no voxel is interpolated.
    affine = grid.affine
    affine[0, 3] += 0.5
    points, voxels = (
        Volume(np.empty(grid.shape), affine).compute_voxel_centres(),
        np.zeros(grid.shape),
    )
    for _, intensity, center, radius in SPHERES:
        voxels[np.linalg.norm(points - center, axis=3) < radius] = intensity
    image = Volume(voxels, placement @ affine)
    pose = head_pose.HeadPose(placement, 1, 1, True, False, 0, 0)
    predictor = BrainPredictor(SimpleNamespace(predict=classify_intensities), None, None)
    return predict_deep_brain(predictor, image, pose)


def test_similarity_fit_recovers_a_transform_and_ignores_zero_weights():
    source = np.random.default_rng(0).normal(size=(9, 3))
    expected = make_rotation("xyz", [20, -70, 130]) * [1.2, 1.2, 1.2, 1]
    expected[:3, 3] = 4, 5, 6
    target = transform_points(expected, source)
    target[0] += 50
    np.testing.assert_allclose(fit_similarity(source, target, np.r_[0, np.ones(8)]), expected)


def test_similarity_fit_never_reflects():
    source = np.random.default_rng(0).normal(size=(9, 3))
    assert np.linalg.det(fit_similarity(source, source * [-1, 1, 1], np.ones(9))) > 0


def test_margin_is_the_lead_over_the_best_other_class():
    margins, classes = compute_margins(np.float32([[[[1, 4, 2], [0, 1, 5]]]]), 2)
    assert margins[:, 0, 0].tolist() == [[-3, -5], [2, -4]]
    assert classes.tolist() == [[[1, 2]]]


def test_structures_keep_their_side_position_and_volume(monkeypatch):
    placement = make_placement("xz", [30, -20])
    predictions = predict_with_stub(monkeypatch, placement)
    keys = [("hippocampus", "left"), ("hippocampus", "right"), ("brain stem", "unpaired")]
    for key, (_, _, center, radius) in zip(keys, SPHERES, strict=False):
        structure = predictions[key]
        expected = transform_points(placement, np.array(center))
        np.testing.assert_allclose(compute_centroid(structure), expected, atol=0.1)
        assert structure.volume_mm3 == pytest.approx(4 / 3 * np.pi * (1.1 * radius) ** 3, rel=0.03)
        assert structure.expected_dice > 0.99
        assert structure.outside_fov_fraction == 0
        assert (structure.adjacent_cavity_mm3 > 0) == (key[1] == "left")
    assert len(predictions) == 15
    assert predictions["thalamus", "left"].volume_mm3 == 0


@pytest.mark.parametrize("intensities", [(0.1, 0.5, 0.9), (1.0, 0.5, 0.2), (0.05, 0.9, 0.6)])
def test_tissue_features_name_the_same_tissues_in_every_contrast(intensities):
    tissues = np.arange(3).repeat(8)[:, None, None] + np.zeros((24, 4, 4), int)
    atlas = np.zeros((12, 2, 2, 11), np.float32)
    atlas[..., -3:] = 0.1 + 0.7 * np.eye(3)[tissues[::2, ::2, ::2]]
    in_view = np.ones(tissues.shape, bool)
    in_view[:, 0] = False
    inputs = compute_tissue_features(np.take(intensities, tissues), in_view[:, ::-1], atlas)
    features = unfold_blocks(inputs[..., :24], 2)
    fluid, grey, white = features[::8, 0, 0]
    np.testing.assert_allclose(
        [fluid[1:], grey[1:], white[1:]], [[2, 0], [0, -1.5], [0, 1.5]], atol=0.02
    )
    assert white[0] > grey[0] + 0.5
    assert not features[:, -1].any()
