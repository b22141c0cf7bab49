"""Surface warplets of a fitted model."""

import slicer
from slicer.i18n import tr as _

from warplets.reports.figures import draw_surface_modes
from WaveletSuperquadricLib.mrml.nodes import Node, readText
from WaveletSuperquadricLib.widgets.controls import ComboBox, ImageLabel, Slider, Widget, createRow

from .section import Context, Section

_PATCH_SIZES = (8, 12, 16, 24)
_MAX_TERM_COUNT, _MAX_MODE_COUNT = 6, 20


class SurfaceSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "surface", _("Local shape of a surface"), collapsed=True)
        self.form.addRow(self._imageLabel.widget)  # last, so that the status bar stays visible

    def buildForm(self, form: Widget) -> None:
        """Add the surface selector, the patch settings and the buttons to `form`."""
        self._previousModelNode: Node | None = None
        toolTip = _("A surface that the Wavelet Superquadric module segmented or fitted.")
        self._surfaceComboBox = ComboBox("surface", toolTip, self.context.scheduleRefresh)
        toolTip = _("The side of a patch, in grid steps.")
        self._patchComboBox = ComboBox("patch", toolTip, self._handleSettingChanged)
        toolTip = _("Polynomial terms per axis of a patch.")
        self._termSlider = Slider("patchTerms", toolTip, self._handleSettingChanged)
        toolTip = _("The number of modes that reconstruct each patch.")
        self._modeSlider = Slider("patchModes", toolTip, self._handleSettingChanged)
        toolTip = _("Reconstruct the surface from patches, and colour it by the error.")
        self._analyzeButton = self.createButton(
            "analyzeSurface", _("Analyse"), toolTip, self._analyzeSurface
        )
        toolTip = _("Remove the reconstruction, and show the fitted surface again.")
        self._removeButton = self.createButton(
            "closeSurface", _("Remove"), toolTip, lambda: self.logic.closeSurface(self._modelNode)
        )
        toolTip = _("Write its tables, figures and mesh to a directory.")
        self._exportButton = self.createButton(
            "exportSurface", _("Export..."), toolTip, self._exportResults
        )
        self._imageLabel = ImageLabel("surfaceImage")
        form.addRow(_("Surface:"), self._surfaceComboBox.widget)
        form.addRow(_("Patch size:"), self._patchComboBox.widget)
        form.addRow(_("Terms:"), self._termSlider.widget)
        form.addRow(_("Modes:"), self._modeSlider.widget)
        form.addRow(createRow(self._analyzeButton, self._removeButton, self._exportButton))

    def updateWidgets(self) -> None:
        """List the fitted surfaces, and load the settings of a newly selected one."""
        modelNodes = slicer.util.getNodesByClass("vtkMRMLModelNode")
        self._surfaceComboBox.setItems(
            {node.GetID(): node.GetName() for node in modelNodes if readText(node, "Shape")}
        )
        modelNode = self._modelNode
        if modelNode and modelNode != self._previousModelNode:
            self._loadSettings(modelNode)
        hasOverlay = bool(modelNode and self.logic.getSurfaceOverlay(modelNode))
        if modelNode != self._previousModelNode or not hasOverlay:
            self._imageLabel.setImage(None)
        self._previousModelNode = modelNode
        reason = not modelNode and _("Segment or fit a surface in Wavelet Superquadric first.")
        self._analyzeButton.updateEnabled(reason)
        for button in (self._removeButton, self._exportButton):
            button.updateEnabled(reason, not hasOverlay and _("Press Analyse first."))

    @property
    def _modelNode(self) -> Node | None:
        nodeId = self._surfaceComboBox.currentKey
        return slicer.mrmlScene.GetNodeByID(nodeId) if nodeId else None

    def _loadSettings(self, modelNode: Node) -> None:
        settings = self.logic.getSurfaceSettings(modelNode)
        patchItems = {str(size): str(size) for size in sorted({*_PATCH_SIZES, settings["patch"]})}
        self._patchComboBox.setItems(patchItems, str(settings["patch"]))
        self._termSlider.setValueAndRange(settings["terms"], 2, _MAX_TERM_COUNT)
        modeCount = _MAX_MODE_COUNT if settings["modes"] is None else settings["modes"]
        self._modeSlider.setValueAndRange(modeCount, 0, _MAX_MODE_COUNT)

    def _handleSettingChanged(self) -> None:
        if self._modelNode and self.logic.getSurfaceOverlay(self._modelNode):
            self.runWithErrorDisplay(self._analyzeSurface)

    def _analyzeSurface(self) -> str:
        analysis = self.logic.analyzeSurface(
            self._modelNode,
            patch=int(self._patchComboBox.currentKey),
            terms=round(self._termSlider.value),
            modes=round(self._modeSlider.value),
        )
        self._imageLabel.setImage(draw_surface_modes(analysis))
        self.context.scheduleRefresh()
        text = _("Reconstructed to {error:.2f} mm RMS. The largest error is {maximum:.2f} mm.")
        return text.format(error=analysis.rms_mm, maximum=analysis.errors.max())

    def _exportResults(self) -> str | None:
        if not (directory := self.context.dialogs.getExistingDirectory(_("Export to"))):
            return None
        return _("Wrote {path}").format(path=self.logic.export(self._modelNode, directory))
