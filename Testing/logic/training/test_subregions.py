from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from phantoms import compute_dice, make_paired_phantom
from waveletshape import InputError
from waveletshape.core.parsing import parse_labels
from waveletshape.training.cases import extract_training_cases
from waveletshape.training.subregion_names import name_subregions
from waveletshape.workflows.case_sets import CaseSet


def make_subregion_phantom(seed):
    """Return an image whose left structure has the label 1 anteriorly and 5 posteriorly."""
    image, labels = make_paired_phantom(seed)
    mask, anterior_mm = labels.voxels == 1, labels.compute_voxel_centres()[..., 1]
    values = np.where(anterior_mm > anterior_mm[mask].mean(), 1, 5)
    return image, replace(labels, voxels=mask * values)


def test_stored_cases_keep_subregion_names_and_order(tmp_path):
    (image, labels), values = make_subregion_phantom(0), parse_labels("Tail, head")
    labels = replace(labels, voxels=np.select([labels.voxels == 5, labels.voxels == 1], values))
    (case,) = extract_training_cases(image, labels, values, "left", None)
    stored = CaseSet(tmp_path).add_case(case, image, "scan").load_training_case()
    assert list(name_subregions([stored], None, None).values()) == ["tail", "head"]
    assert name_subregions([stored, replace(stored, labels=None)], None, None) == {}


def test_subregions_are_learned_named_and_sum_to_total_volume(tmp_path):
    cases = [make_subregion_phantom(seed) for seed in range(3)]
    model = waveletshape.train(
        cases, label=[1, 5], parts=["Front", "back"], side="left", grid=(16, 16), effort=0.15
    )
    waveletshape.save(model, tmp_path / "parts.wsm")
    image, reference = make_subregion_phantom(100)
    result = waveletshape.segment(image, tmp_path / "parts.wsm")
    subregion_labels = result.part_labels.voxels
    assert compute_dice(subregion_labels == 1, reference.voxels == 1) > 0.85
    assert compute_dice(subregion_labels == 2, reference.voxels == 5) > 0.85
    np.testing.assert_array_equal((subregion_labels + 1) // 2, result.labels.voxels)
    volumes = result["right"].part_volumes_mm3
    assert list(volumes) == ["front", "back"]
    assert sum(volumes.values()) == pytest.approx(result["right"].volume_mm3)


@pytest.mark.parametrize(
    ("label", "names", "message"),
    [([1], ["a"], "cannot name"), ([1, 5], ["a", "A"], "different"), ([1, 5], ["a", "=b"], "=b")],
)
def test_invalid_subregion_names_are_rejected(label, names, message):
    with pytest.raises(InputError, match=message):
        waveletshape.train([make_subregion_phantom(0)], label=label, parts=names)
