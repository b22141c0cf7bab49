import json

import numpy as np
import pytest

import warplets
from phantoms import make_empty_volume
from warplets import InputError
from waveletshape.image.volume import Volume
from waveletshape.io.points import read_point_lists


def format_markups(coordinate_system, units, position):
    points = [{"position": position}, {"position": [0, 0, 0], "positionStatus": "undefined"}]
    markup = {"type": "Fiducial", "coordinateSystem": coordinate_system, "coordinateUnits": units}
    return json.dumps({"markups": [markup | {"controlPoints": points}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "x,y,z\n-1.5,-2,3\n"),
        ("a.csv", "Outline\nR;A;S\n1,5;2;3\n"),
        ("a.csv", "label,l,p,s,defined\nF-1,-1.5,-2,3,1\n"),
        ("a.fcsv", "# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,-1.5,-2,3,,2,0\n"),
        ("a.fcsv", "# columns = label,x,y,z,sel,vis\np,1.5,2,3,1,1\n"),
        ("a.fcsv", "# CoordinateSystem = 0\n# columns = id,x,y,z\np,1.5,2,3\n"),
        ("a.fcsv", "# CoordinateSystem = LPS\n# columns = id,x,y,z,label\n1,-1.5,-2,3,p,,\n"),
        ("a.mrk.json", format_markups("LPS", "mm", [-1.5, -2, 3])),
        ("a.mrk.json", format_markups("RAS", "um", [1500, 2000, 3000])),
    ],
)
def test_every_point_format_is_converted_to_ras_mm(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (point_list,) = read_point_lists(tmp_path / name)
    assert point_list.id == "a"
    np.testing.assert_allclose(point_list.points, [[1.5, 2, 3]])


def test_table_with_one_id_per_point_is_one_contour(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y\n1,0,0\n2,4,0\n3,4,3\n")
    assert [contour.length for contour in warplets.contours(tmp_path / "a.csv")] == [12]


def test_slice_of_a_label_map_gives_its_outline_without_small_components():
    grid = make_empty_volume((60, 60, 30), (1, 1, 2), centre=(10, -20, 30))
    large_ball = np.linalg.norm(grid.compute_voxel_centres() - (10, -20, 30), axis=-1) < 20
    small_ball = np.linalg.norm(grid.compute_voxel_centres() - (-14, -8, 54), axis=-1) < 3
    labels = Volume(np.uint8(7) * (large_ball | small_ball), grid.affine)
    (contour,) = warplets.contours(labels, plane=((0, -8, 0), (0, 1, 0)), label=7)
    points = contour.to_world(contour.vertices)
    assert contour.closed
    np.testing.assert_allclose(points[:, 1], -8, atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(points - (10, -20, 30), axis=1), 20, atol=0.7)
    with pytest.raises(InputError, match="does not intersect the slice"):
        warplets.contours(labels, plane=((0, 0, 99), (0, 0, 1)))
