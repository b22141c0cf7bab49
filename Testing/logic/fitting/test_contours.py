import json
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from phantoms import compute_dice, make_phantom_label
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.geometry.sections import cut_mesh
from waveletshape.io.volumes import read_volume

# (offset from the shape's centre, normal)
PARALLEL_PLANES = [((0, y, 0), (0, 1.0, 0)) for y in (-12, -6, 0, 6, 12)]
CROSSING_PLANES = [((0, 0, 0), (0, 0, 1.0)), ((0, 0, 0), (1.0, 0, 0)), *PARALLEL_PLANES[1:4:2]]


@pytest.fixture(scope="module")
def label():
    return make_phantom_label(0)


@pytest.fixture(scope="module")
def truth(label):
    return waveletshape.fit(label, grid=(32, 32))


def cut_contours(shape, planes):
    return [
        cut_mesh(shape.mesh, shape.centre + offset, np.array(normal))[0]
        for offset, normal in planes
    ]


@pytest.mark.parametrize("planes", [PARALLEL_PLANES, CROSSING_PLANES], ids=["parallel", "crossing"])
def test_surface_interpolates_sparse_contours(label, truth, planes):
    curves = cut_contours(truth, planes)
    fitted = waveletshape.fit_contours(
        [curve[::-1] if index % 2 else curve for index, curve in enumerate(curves)]
    )
    assert np.percentile(compute_mesh_distances(fitted.mesh, np.concatenate(curves)), 95) < 0.2
    assert compute_dice(waveletshape.labels(fitted, label).voxels > 0, label.voxels > 0) > 0.92


def test_fit_command_reads_contour_files(label, truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waveletshape.save(label, "scan.nrrd")
    paths = [f"c{index}.mrk.json" for index in range(len(PARALLEL_PLANES))]
    for path, curve in zip(paths, cut_contours(truth, PARALLEL_PLANES), strict=True):
        points = [{"position": point} for point in curve[:-1:4].tolist()]
        markup = {"type": "ClosedCurve", "coordinateSystem": "RAS", "controlPoints": points}
        Path(path).write_text(json.dumps({"markups": [markup]}))
    assert main(["fit", *paths, "--contours", "--like=scan.nrrd", "--out=out"]) == 0
    assert compute_dice(read_volume("out/c0/labels.nii.gz").voxels > 0, label.voxels > 0) > 0.92


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ([np.eye(3)], "not 1"),
        ([np.eye(3), np.eye(3)[:2]], "Contour 2 encloses"),
        ([np.eye(3), np.eye(3)], "one plane"),
    ],
)
def test_invalid_contours_are_rejected(curves, message):
    with pytest.raises(InputError, match=message):
        waveletshape.fit_contours(curves)
