"""The WaveletSuperquadric module: the classes that Slicer instantiates by name.

Slicer runs this file at every start, so the libraries are imported lazily.
"""

from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class WaveletSuperquadric(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        # By default the module finder searches only titles.
        parent.title = _("Wavelet Superquadric (brain, hippocampus)")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Markups", "Models", "Segmentations", "Volumes"]
        parent.contributors = ["The WaveletShape contributors"]
        parent.helpText = _(
            "Segments the hippocampus and other deep brain structures in a head MRI: choose the "
            "scan and press Segment. Correct an outline by clicking on the true boundary. For "
            'research only; not a medical device. Read <a href="{url}">the manual</a>.'
        ).format(url=(Path(__file__).resolve().parents[1] / "docs/user/tutorial.md").as_uri())
        parent.acknowledgementText = _(
            "The shape model is that of B. C. Vemuri and A. Radisavljevic. The hippocampus model "
            "was trained on Medical Segmentation Decathlon data from Vanderbilt University Medical "
            "Center (CC BY-SA 4.0). The sample head is Colin27, of the Montreal Neurological "
            "Institute (Holmes et al. 1998)."
        )
        slicer.app.connect("startupCompleted()", self._registerSampleData)
        slicer.app.connect("startupCompleted()", _observeScene)

    def _registerSampleData(self) -> None:
        if not hasattr(slicer.modules, "sampledata"):
            return
        from SampleData import SampleDataLogic

        from waveletshape.core.defaults import SAMPLE_HEAD

        SampleDataLogic.registerCustomSampleDataSource(
            category="WaveletShape",
            sampleName="Colin27",
            uris=SAMPLE_HEAD.as_uri(),
            fileNames=SAMPLE_HEAD.name,
            nodeNames="Colin27",
            thumbnailFileName=self.resourcePath("Icons/Colin27.png"),
            loadFileTypes="VolumeFile",
            customDownloader=_loadSampleData,
        )


class WaveletSuperquadricWidget(ScriptedLoadableModuleWidget):
    """Delegates Slicer's widget hooks to the panel."""

    def setup(self) -> None:
        """Create the logic and the panel."""
        from WaveletSuperquadricLib.logic.moduleLogic import WaveletSuperquadricLogic
        from WaveletSuperquadricLib.panels.panel import Panel
        from WaveletSuperquadricLib.widgets.manual import connectHelpLinks

        super().setup()
        connectHelpLinks()
        self.logic = WaveletSuperquadricLogic()
        self.panel = Panel(self.layout, self.logic)

    def enter(self) -> None:
        """Start refreshing the panel."""
        self.panel.enter()

    def exit(self) -> None:
        """Stop refreshing the panel, and end place mode."""
        self.panel.exit()

    def cleanup(self) -> None:
        """Cancel any task, and remove the panel's observers."""
        self.panel.cleanup()


class WaveletSuperquadricTest(ScriptedLoadableModuleTest):
    """End-to-end tests of the real panel. They clear the scene, and need no download."""

    def runTest(self) -> None:
        """Run every scenario."""
        from WaveletSuperquadricLib.selftest.driver import drivePanel
        from WaveletSuperquadricLib.selftest.scanDriver import ScanDriver
        from WaveletSuperquadricLib.selftest.scenarios import SCENARIOS

        moduleWidget = slicer.util.getModuleWidget("WaveletSuperquadric")
        for scenario in SCENARIOS:
            self.delayDisplay(scenario.__doc__)
            with drivePanel(moduleWidget, ScanDriver) as driver:
                scenario(driver)
        self.delayDisplay(_("All tests passed."))


def _observeScene() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, _handleNodeAdded)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _handleNodeAdded(_scene: object, _event: object, node: Any) -> None:
    """The panel keeps results up to date, so a script's or a scene's result needs it too."""
    if node.IsA("vtkMRMLSegmentationNode") and slicer.util.mainWindow():
        qt.QTimer.singleShot(0, lambda: _startPanel(node))


def _startPanel(node: Any) -> None:
    hasPanel = hasattr(slicer.modules, "WaveletSuperquadricWidget")
    if node.GetAttribute("WaveletShape.Result") and not hasPanel:
        slicer.util.getModuleWidget("WaveletSuperquadric").exit()


def _loadSampleData(_source: object) -> Any:
    from WaveletSuperquadricLib.mrml.volumes import loadSampleHead

    return loadSampleHead()


def __getattr__(name: str) -> Any:
    """Import the logic class lazily, when `name` is "WaveletSuperquadricLogic"."""
    if name == "WaveletSuperquadricLogic":
        from WaveletSuperquadricLib.logic.moduleLogic import WaveletSuperquadricLogic

        return WaveletSuperquadricLogic
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
