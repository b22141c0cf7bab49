"""Slicer's own readers put each export on the scan."""

import numpy as np
import slicer

from export_cases import write_bids_results
from waveletshape.io.meshes import read_mesh
from waveletshape.io.volumes import read_volume
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode


def read_node(class_name, path):
    node = slicer.mrmlScene.AddNewNodeByClass(class_name)
    node.AddDefaultStorageNode(str(path))
    assert node.GetStorageNode().ReadData(node)
    return node


def test_exports_load_on_the_scan(logic, tmp_path, phantom_model_file):
    results, scan_path = write_bids_results(tmp_path, phantom_model_file)
    paths = logic.exportDirectory(results, tmp_path / "export", "vtk,stl,ply,obj,seg.nrrd").paths
    vertices = read_mesh(next(results.glob("*/surface-left.vtp"))).vertices
    surface_paths = [path for path in paths if "hemi-L" in path.name]
    assert len(surface_paths) == 4
    for path in surface_paths:
        points = slicer.util.arrayFromModelPoints(read_node("vtkMRMLModelNode", path))
        np.testing.assert_allclose(np.sort(points, axis=0), np.sort(vertices, axis=0), atol=1e-3)
    paths_by_suffix = {path.suffix: path for path in paths}
    node, scan = (
        read_node("vtkMRMLSegmentationNode", paths_by_suffix[".nrrd"]),
        addVolumeNode(read_volume(scan_path), "scan"),
    )
    segment_id = node.GetSegmentation().GetSegmentIdBySegmentName("Right bean")
    labels = read_volume(next(results.glob("*/labels.nii.gz")))
    np.testing.assert_array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, scan).T > 0, labels.voxels == 2
    )
    assert (
        read_node("vtkMRMLColorTableNode", paths_by_suffix[".ctbl"]).GetColorName(2) == "Right-bean"
    )
