import numpy as np

from waveletshape.image.volume import Volume
from waveletshape.measurement.subregions import Subregions, label_subregions


def make_row_volume(values):
    return Volume(np.array(values, np.uint8).reshape(-1, 1, 1), np.eye(4))


def make_subregions(indices):
    names = tuple(f"subregion {index}" for index in range(max(indices) + 1))
    return Subregions(names, make_row_volume(indices))


def test_all_structures_use_the_largest_subregion_count_as_stride():
    labels = make_row_volume([1, 1, 1, 2, 2, 0, 3, 3])  # 1 and 2 touch
    three, two = (
        make_subregions([0, 1, 2, 2, 2, 2, 2, 2]),
        make_subregions([0, 0, 0, 0, 1, 1, 0, 1]),
    )
    actual = label_subregions(labels, {1: three, 2: two, 3: two}).voxels
    assert actual.ravel().tolist() == [1, 2, 3, 4, 5, 0, 7, 8]
    assert actual.dtype == np.uint8


def test_a_structure_without_subregions_is_background():
    labels, two = make_row_volume([1, 1, 2, 2, 0, 3, 3]), make_subregions([0, 1, 1, 1, 0, 0, 1])
    actual = label_subregions(labels, {1: two, 3: two}).voxels
    assert actual.ravel().tolist() == [1, 2, 0, 0, 0, 5, 6]


def test_values_above_255_do_not_overflow():
    actual = label_subregions(make_row_volume([200, 200]), {200: make_subregions([0, 1])}).voxels
    assert actual.ravel().tolist() == [399, 400]
