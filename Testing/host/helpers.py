"""Reading and arranging scenes through Slicer's functions, independently of the code under test."""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation


def get_segment_voxels(result, key):
    """Return the mask (I, J, K) of the segment of `result[key]`, on the scan's grid."""
    arguments = result.segmentationNode, result[key].segmentId, result.volumeNode
    return slicer.util.arrayFromSegmentBinaryLabelmap(*arguments).T > 0


def get_world_points(model_node):
    """Return the vertices (V, 3) of `model_node` in world RAS."""
    points = slicer.util.arrayFromModelPoints(model_node)
    return to_world(model_node, points)


def to_world(node, points):
    """Map `points` (n, 3) from the local frame of `node` to world RAS."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        node.GetParentTransformNode(), None, transform
    )
    return np.array([transform.TransformPoint(point) for point in points])


def make_linear_transform(degrees=(8, -5, 10), shift=(40, -70, 15), scale=1.0):
    """Add a transform node: a `scale`, Euler angles in `degrees`, then a `shift` in mm."""
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node


def make_warp_transform():
    """Add a smooth non-linear transform node that includes a translation."""
    sources, targets = vtk.vtkPoints(), vtk.vtkPoints()
    for landmark in [*(120 * np.array(list(np.ndindex(2, 2, 2))) - 60), np.zeros(3)]:
        sources.InsertNextPoint(landmark)
        targets.InsertNextPoint(landmark + ((20, 5, 0) if landmark.any() else (25, 9, 3)))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(sources)
    spline.SetTargetLandmarks(targets)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(spline)
    return node


def get_point_outside(result_side, vertex=150, distance=2.0):
    """Return the world point `distance` mm outside a `vertex` of the surface of `result_side`."""
    points = get_world_points(result_side.modelNode)
    outward = points[vertex] - points.mean(axis=0)
    return points[vertex] + distance * outward / np.linalg.norm(outward)


def compute_surface_distance(result_side, point):
    """Return the distance in mm from a world `point` to the surface of `result_side`."""
    surface, distance = vtk.vtkPolyData(), vtk.vtkImplicitPolyDataDistance()
    surface.DeepCopy(result_side.modelNode.GetPolyData())
    for index, position in enumerate(get_world_points(result_side.modelNode)):
        surface.GetPoints().SetPoint(index, position)
    distance.SetInput(surface)
    return abs(distance.EvaluateFunction(point))


def save_and_close(path):
    """Write the scene to the bundle `path`, and clear it."""
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear(0)
