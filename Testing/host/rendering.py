"""A slice view drawn offscreen by Slicer's own displayable managers."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from . import mrml


def render_slice(name, size=400):
    """Render the view `name` at `size` pixels; return RGB [y, x] and the XY-to-RAS matrix."""
    host = mrml.start_scene()
    logic, window, renderer = host.views[name], vtk.vtkRenderWindow(), vtk.vtkRenderer()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(size, size)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)
    logic.GetSliceNode().SetDimensions(size, size, 1)

    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    factory.SetMRMLApplicationLogic(host.application)
    if not factory.GetRegisteredDisplayableManagerCount():
        factory.RegisterDisplayableManager("vtkMRMLModelSliceDisplayableManager")
    managers = slicer.vtkMRMLDisplayableManagerGroup()
    managers.Initialize(factory, renderer)
    managers.SetMRMLDisplayableNode(logic.GetSliceNode())

    mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
    mapper.SetInputConnection(logic.GetImageDataConnection())
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    actor.SetMapper(mapper)
    actor.GetProperty().SetDisplayLocationToBackground()
    renderer.AddViewProp(actor)
    window.Render()

    capture = vtk.vtkWindowToImageFilter()
    capture.SetInput(window)
    capture.Update()
    pixels = np.array(vtk_to_numpy(capture.GetOutput().GetPointData().GetScalars()))
    managers.SetMRMLDisplayableNode(None)
    to_ras = slicer.util.arrayFromVTKMatrix(logic.GetSliceNode().GetXYToRAS())
    return pixels.reshape(size, size, 3), to_ras
