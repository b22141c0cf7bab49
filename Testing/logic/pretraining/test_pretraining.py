"""Synthesis, export and training, on a phantom label map and small grids. Needs PyTorch."""

import sys
from dataclasses import replace
from functools import partial

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

# An optimiser imports Triton if it can, whose LLVM crashes beside that of the scene tests' OSMesa.
sys.modules["triton"] = None
torch = pytest.importorskip("torch")

from waveletshape.core.errors import InputError  # noqa: E402
from waveletshape.image.volume import Volume  # noqa: E402
from waveletshape.models import brain_template, tissue_features  # noqa: E402
from waveletshape.pretraining import (  # noqa: E402
    acquisition,
    anatomy,
    batches,
    command,
    head_atlas,
    label_maps,
    objectives,
    operations,
    optimizer,
    synthesis,
    tissues,
    training,
    unet,
)
from waveletshape.pretraining.tissue_features import TissueFeatureEncoder  # noqa: E402
from waveletshape.serialization.models import read_model  # noqa: E402

CPU = torch.device("cpu")
SMALL_GRID = brain_template.TemplateGrid((16, 16, 16), 1.0, (-24.0, -4.0, -18.0))
SMALL_CONFIG = replace(brain_template.SEGMENTER_CONFIG, widths=(8, 8))
# (left value, right value, right centre in mm, radius in mm), outermost first
SPHERES = [
    (511, 511, (0, 0, 0), 75),
    (515, 515, (0, 0, 0), 70),
    (24, 24, (0, 0, 0), 64),
    (3, 42, (0, 0, 0), 58),
    (2, 41, (0, 0, 0), 50),
    (8, 47, (20, -30, -35), 12),
    (16, 16, (0, -12, -33), 10),
    (17, 53, (24, -4, -18), 8),
    (18, 54, (23, 13, -23), 6),
    (10, 49, (12, 0, 0), 9),
    (11, 50, (15, 28.5, 3), 6),
    (12, 51, (32, 18, -6), 6),
    (13, 52, (20, 14, -7), 5),
    (26, 58, (9, 27, -12), 5),
]


def make_label_map():
    affine = brain_template.TemplateGrid((64, 64, 64), 2.5, (0, 0, 0)).affine
    volume = Volume(np.zeros((64, 64, 64), np.int16), affine)
    points = volume.compute_voxel_centres()
    folded = np.concatenate([np.abs(points[..., :1]), points[..., 1:]], axis=3)
    for left, right, center, radius in SPHERES:
        inside = np.linalg.norm(folded - center, axis=3) < radius
        volume.voxels[inside] = np.where(points[inside][:, 0] < 0, left, right)
    return volume


def make_random(seed=0, batch_size=4):
    return operations.RandomSource(seed, batch_size, CPU)


@pytest.fixture(scope="module")
def maps():
    return label_maps.stack_label_maps([make_label_map()], CPU)


@pytest.fixture(scope="module")
def synthesize_batch(maps):
    atlas = synthesis.build_deep_atlas(maps, SMALL_GRID)
    encoder = TissueFeatureEncoder(atlas, maps.codes.device)
    return partial(synthesis.synthesize_hemispheres, encoder=encoder, grid=SMALL_GRID)


@pytest.fixture(autouse=True)
def _limit_threads():
    torch.set_num_threads(1)


def test_numpy_network_equals_pytorch_network():
    config = brain_template.SEGMENTER_CONFIG
    torch.manual_seed(0)
    network, inputs = unet.TrainableUNet(config), torch.rand(1, 8, 16, 24, config.input_count)
    with torch.no_grad():
        for layer in network.layers.values():
            layer.bias.normal_(0, 0.2)
        expected = network(inputs)
    outputs = network.export_network().predict(inputs[0].numpy())
    np.testing.assert_allclose(outputs, expected[0].numpy(), atol=1e-4)
    copy = unet.TrainableUNet.from_network(network.export_network())
    assert all(map(torch.equal, copy.parameters(), network.parameters()))


def test_training_and_inference_normalise_alike():
    images = make_random(batch_size=1).draw_field((32, 32, 32), 2.0) * 40 + 300
    grid = brain_template.TemplateGrid((32, 32, 32), 1.0, (0, 0, 0))
    image = Volume(images[0, :20].numpy(), grid.affine)
    expected, in_view = tissue_features.sample_network_input(image, grid, np.eye(4))
    normalized = acquisition.normalize_intensities(images, torch.from_numpy(in_view)[None])
    np.testing.assert_allclose(normalized[0], expected, atol=0.02)


def test_template_does_not_depend_on_a_label_map_pose():
    upright, motion = make_label_map(), np.eye(4)
    motion[:3] = np.c_[Rotation.from_euler("xz", [15, -10], degrees=True).as_matrix(), [5, 9, -30]]
    moved = Volume(upright.voxels, motion @ upright.affine)
    first, second = label_maps.stack_label_maps([upright, moved], CPU).template_to_index
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_label_map_without_a_structure_is_rejected():
    volume = make_label_map()
    volume.voxels[volume.voxels == 54] = 0
    with pytest.raises(InputError, match="lacks label 54"):
        label_maps.stack_label_maps([volume], CPU)


def test_left_hippocampus_stays_left_in_mirrored_samples(maps):
    points = torch.tensor([[-24.0, 24], [-4, -4], [-18, -18]]).view(1, 3, 2, 1, 1)
    codes = anatomy.sample_codes(make_random(batch_size=16), maps, points).flatten(1)
    for row in codes.tolist():
        names = [brain_template.CLASSES[tissues.get_class_index(code)] for code in row]
        assert names == ["hippocampus", "other"]


def test_random_field_has_unit_variance():
    assert make_random(batch_size=64).draw_field((16, 16, 16), 2.0).std() == pytest.approx(1, 0.05)


def test_blur_equals_scipy_away_from_the_border():
    images = make_random(batch_size=1).draw_normal((20, 22, 24))
    blurred = operations.blur_images(images, torch.tensor([0.6, 1.0, 1.5]).view(1, 3, 1, 1))
    expected = ndimage.gaussian_filter(images[0].numpy(), [0.6, 1.0, 1.5])
    interior = (slice(7, -7),) * 3
    np.testing.assert_allclose(blurred[0][interior], expected[interior], atol=1e-3)


def test_thick_slices_blur_only_along_their_normal():
    images = make_random(batch_size=1).draw_normal((8, 9, 1)).expand(1, 8, 9, 12)
    thickness, axes = torch.full((1, 1, 1, 1), 5.0), torch.eye(3)
    along_z = acquisition.acquire_slices(make_random(batch_size=1), images, axes[2:], thickness)
    along_x = acquisition.acquire_slices(make_random(batch_size=1), images, axes[:1], thickness)
    np.testing.assert_allclose(along_z, images, atol=1e-4)
    assert along_x.std() < 0.7 * images.std()


def test_atrophy_removes_the_requested_fraction_and_no_more():
    grid = brain_template.TemplateGrid((28, 28, 28), 1.0, (0, 0, 0))
    mask = (operations.get_grid_points(grid, CPU).norm(dim=0) < 8).expand(4, -1, -1, -1)
    fractions = torch.tensor([0.0, 0.2, 0.4, 0.6])
    removed = anatomy.remove_fraction(make_random(), mask, fractions.view(4, 1, 1, 1))
    measured = removed.sum(dim=(1, 2, 3)) / mask[0].sum()
    assert not (removed & ~mask).any()
    assert (measured <= fractions).all()
    np.testing.assert_allclose(measured, fractions, atol=0.03)


def test_synthesis_depends_only_on_its_seed(maps, synthesize_batch):
    first, repeated, other = (synthesize_batch(make_random(seed), maps) for seed in (1, 1, 2))
    assert first.inputs.isfinite().all()
    assert torch.equal(first.inputs, repeated.inputs)
    assert torch.equal(first.targets, repeated.targets)
    assert not torch.equal(first.inputs, other.inputs)


def test_batched_tissue_features_equal_those_of_inference():
    rng = np.random.default_rng(0)
    atlas = rng.dirichlet(np.ones(brain_template.ATLAS_CLASS_COUNT), (4, 5, 6)).astype(np.float32)
    images = rng.random((2, 8, 10, 12), np.float32)
    in_view = rng.random(images.shape) < 0.9
    encoder = TissueFeatureEncoder(atlas, torch.device("cpu"))
    batched = encoder.encode_images(torch.from_numpy(images), torch.from_numpy(in_view))
    for features, image, mask in zip(batched, images, in_view, strict=True):
        expected = tissue_features.compute_tissue_features(image, mask, atlas)
        np.testing.assert_allclose(features, expected, atol=1e-4)


def test_head_atlas_has_the_phantom_intracranial_volume(maps):
    atlas = head_atlas.build_head_atlas(maps)
    assert atlas.icv_mm3 == pytest.approx(4 / 3 * np.pi * 64**3, rel=0.04)
    np.testing.assert_allclose(atlas.levels[0].priors.sum(axis=1), 1, atol=1e-3)


def test_atlas_peaks_at_the_phantom_structure(maps):
    atlas = synthesis.build_deep_atlas(maps)
    cells = Volume(atlas[..., 0], brain_template.HEMISPHERE_GRID.rescale(2).affine)
    centroid = cells.to_world(np.array(ndimage.center_of_mass(cells.voxels)))
    np.testing.assert_allclose(centroid, (-24, -4, -18), atol=1.5)
    assert 8 * cells.voxels.sum() == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.15)


def test_crops_keep_inputs_and_targets_together():
    classes = torch.randint(8, (1, 12, 14, 16, 1), generator=torch.Generator().manual_seed(0))
    batch = batches.Batch(classes.float(), classes)
    crops = batches.CropSampler(lambda: batch, 0).draw_crops(13)
    assert crops.inputs.shape == (2, 12, 13, 13, 1)
    assert torch.equal(crops.inputs, crops.targets.float())


def test_orthogonalisation_brings_singular_values_near_one():
    matrices = make_random().draw_normal((30, 8)) * torch.logspace(0, -1, 8)
    singular_values = torch.linalg.svdvals(optimizer.orthogonalize_matrices(matrices))
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25


def test_training_lowers_the_loss_and_resumes_an_interrupted_cycle(
    maps, synthesize_batch, tmp_path
):
    config = training.TrainingConfig(40, batch_size=2, learning_rate=0.03, validation_batch_count=1)
    batch, path = synthesize_batch(make_random(9), maps), tmp_path / "a.pt"

    def compute_loss(network):
        return objectives.compute_loss(network(batch.inputs), batch)

    checkpoint = training.train_network(SMALL_CONFIG, synthesize_batch, maps, maps, path, config)
    assert (checkpoint.step, checkpoint.progress) == (40, 1)
    assert compute_loss(checkpoint.network) < 0.8 * compute_loss(unet.TrainableUNet(SMALL_CONFIG))
    training.write_checkpoint(replace(checkpoint, progress=0.9), path)
    assert (
        training.train_network(SMALL_CONFIG, synthesize_batch, maps, maps, path, config).step == 44
    )


def test_command_writes_a_model_within_its_time_limit(tmp_path):
    volume = make_label_map()
    for name in ("a.nii", "b.nii.gz"):
        nibabel.Nifti1Image(volume.voxels, volume.affine).to_filename(tmp_path / name)
    options = "--held-out 1 --time-limit 0.001 --validation-batches 1 --calibration-samples 1"
    options += " --initial-model brain"
    assert command.main([str(tmp_path), "--out", str(tmp_path / "a.wsm"), *options.split()]) == 0
    model = read_model(tmp_path / "a.wsm")
    assert model.label_table["hippocampus", "right"].value == 53
    volume_mm3 = model.get_structure("thalamus").shape_model.mean.volume
    assert volume_mm3 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.15)


def test_command_names_a_directory_without_label_maps(tmp_path, capsys):
    assert command.main([str(tmp_path), "--out", str(tmp_path / "a.wsm")]) == 1
    assert f"{tmp_path} has no .nii" in capsys.readouterr().err
