import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

import waveletshape
from phantoms import make_phantom_label
from waveletshape import InputError
from waveletshape.io.segmentations import read_labels
from waveletshape.workflows.inputs import as_label_values


def write_segmentation(path, layers, segments):
    image = sitk.GetImageFromArray(np.stack([layer.T for layer in layers], -1), isVector=True)
    for index, fields in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), fields, strict=False):
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    sitk.WriteImage(image, path)
    return path


@given(st.integers(0, 999), st.integers(0, 2))
def test_segment_is_selected_by_name_in_any_layer(tmp_path_factory, seed, segment_index):
    rng = np.random.default_rng(seed)
    layers = [rng.integers(0, value_count, (4, 5, 6), "u1") for value_count in (3, 2)]
    segments = [("Left head", 0, 1), ("b", 0, 2), ("c", 1, 1)]
    path = write_segmentation(tmp_path_factory.mktemp("s") / "a.seg.nrrd", layers, segments)
    name, layer_index, stored_value = segments[segment_index]
    label_values = as_label_values(name.upper())
    mask = read_labels(path, label_values).voxels[1:-1, 1:-1, 1:-1] == label_values[0]
    np.testing.assert_array_equal(mask, layers[layer_index] == stored_value)


@pytest.fixture
def legacy_path(tmp_path):
    """A segmentation with one layer per segment, and no label values in its header."""
    mask = make_phantom_label(0).voxels
    return write_segmentation(tmp_path / "a.seg.nrrd", [mask[::-1], 9 * mask], [("a",), ("b",)])


def test_legacy_segmentation_is_read(legacy_path):
    fitted = waveletshape.fit(legacy_path, label="b", grid=(16, 16))
    assert fitted.volume == pytest.approx(make_phantom_label(0).voxels.sum(), 0.05)


@pytest.mark.parametrize(
    ("label", "message"), [("x", "no segment 'x'"), (1, "several segments '1'")]
)
def test_missing_or_ambiguous_segment_error_lists_names(legacy_path, label, message):
    with pytest.raises(InputError, match=f"{message}: choose by name from 'a', 'b'"):
        waveletshape.fit(legacy_path, label=label)


def test_segmentation_of_one_slice_is_rejected_for_that_cause(tmp_path):
    image = sitk.Image(5, 5, 1, sitk.sitkUInt8) + 1
    image.SetMetaData("Segment0_Name", "a")
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    with pytest.raises(InputError, match="lie in one slice"):
        read_labels(tmp_path / "a.seg.nrrd", None)
