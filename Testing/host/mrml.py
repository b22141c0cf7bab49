"""A real scene with Slicer's own logics and three slice views, without the application."""

import tempfile
from functools import cache
from types import SimpleNamespace

import slicer
import slicer.util
import vtk

VIEW_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_hierarchy_item(scene, event, node):
    """In the application, the Data module does this."""
    if not scene.IsClosing():
        hierarchy = scene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)


@cache
def start_scene():
    """Set `slicer.mrmlScene`, `slicer.modules` and `slicer.app`; return what must stay alive."""
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.GetColorLogic().SetMRMLScene(scene)
    application.GetColorLogic().AddDefaultColorNodes()
    application.SetModuleLogic("Colors", application.GetColorLogic())
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)

    temporary_directory = tempfile.TemporaryDirectory()
    cache_manager, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache_manager.SetRemoteCacheDirectory(temporary_directory.name)
    io_manager.SetCacheManager(cache_manager)
    scene.SetDataIOManager(io_manager)

    slicer.mrmlScene, slicer.modules = scene, SimpleNamespace()
    for name, logic in {
        "Volumes": slicer.vtkSlicerVolumesLogic(),
        "Models": slicer.vtkSlicerModelsLogic(),
        "Plots": slicer.vtkSlicerPlotsLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
    }.items():
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))

    scene.RegisterNodeClass(slicer.vtkMRMLColorLegendDisplayNode())
    scene.AddNewNodeByClass("vtkMRMLLayoutNode")
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_hierarchy_item)
    views = {}
    for name, orientation in VIEW_ORIENTATIONS.items():
        views[name] = slice_logic = slicer.vtkMRMLSliceLogic()
        slice_logic.SetMRMLApplicationLogic(application)
        slice_logic.SetMRMLScene(scene)
        node = slice_logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientation(orientation)
        application.GetSliceLogics().AddItem(slice_logic)
    slicer.app = SimpleNamespace(applicationLogic=lambda: application)
    return SimpleNamespace(
        application=application, views=views, temporary_directory=temporary_directory
    )
