"""The section that previews a surface's levels of detail, parameter edits and uncertainty."""

from collections.abc import Callable
from itertools import count

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from waveletshape.priors.shape_edit import compute_rms_difference, count_parameters
from waveletshape.shape.shape import Shape

from ..logic.result import Result
from ..logic.surfacePreviews import Uncertainty
from ..mrml.nodes import Node, readText
from ..mrml.surfaces import Surface
from ..widgets.controls import ComboBox, Slider, Widget, createLabel, createRow, setMessage
from .section import Context, Section

_EDITABLE_LEVEL_COUNT = 2
_UNITS_AND_DECIMALS = {
    **dict.fromkeys(("a1", "a2", "a3", "roughness", "x", "y", "z"), (" mm", 2)),
    **dict.fromkeys(("kx", "ky"), (" /mm", 3)),
}


class ExploreSection(Section):
    def __init__(self, context: Context) -> None:
        self._surfaceVersion: tuple[Node, str] | None = None  # the node and its encoded shape
        self._coefficientEdits: dict[int, list[float]] = {}
        self._seeds = count()
        super().__init__(context, "explore", _("Explore a surface"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the surface selector, the sliders and the buttons to `form`."""
        self._surfaceComboBox = ComboBox(
            "exploreSurface", _("A result or a fit."), self.context.scheduleRefresh
        )
        form.addRow(_("Surface:"), self._surfaceComboBox.widget)
        self._sizeLabel = createLabel("exploreSize")
        form.addRow(self._sizeLabel)
        self._parameterSliders: dict[str, Slider] = {}
        for name, title, toolTip in (
            ("levels", _("Detail:"), _("From the basic shape to full detail.")),
            ("a1", _("Half-width:"), _("The basic shape's first half-axis.")),
            ("a2", _("Half-depth:"), _("The basic shape's second half-axis.")),
            ("a3", _("Half-length:"), _("The basic shape's third half-axis.")),
            ("e1", _("Ends:"), _("Below 1 is blunt, and above 1 pointed.")),
            ("e2", _("Section:"), _("Below 1 is square, and above 1 a diamond.")),
            ("kx", _("Bend across:"), _("How far the shape curves along its width.")),
            ("ky", _("Bend in depth:"), _("How far the shape curves along its depth.")),
            ("roughness", _("Roughness:"), _("Random fractal detail to add.")),
            ("degree", _("Fractal degree:"), _("The higher, the smoother that detail is.")),
        ):
            self._parameterSliders[name] = self._createSlider(name, toolTip, self._previewEdits)
            form.addRow(title, self._parameterSliders[name].widget)
        self._indexSpinBox = qt.QSpinBox()
        self._indexSpinBox.objectName = "exploreCoefficient"
        toolTip = _("One of the coarse wavelets, each a broad bulge of the surface.")
        self._indexSpinBox.toolTip = toolTip
        self._indexSpinBox.connect("valueChanged(int)", lambda _index: self._showCoefficient())
        form.addRow(_("Wavelet number:"), self._indexSpinBox)
        toolTip = _("This wavelet's coefficient along one of the shape's axes.")
        self._coefficientSliders = [
            self._createSlider(axis, toolTip, self._editCoefficient) for axis in "xyz"
        ]
        for axis, slider in zip("xyz", self._coefficientSliders, strict=True):
            form.addRow(f"{axis}:", slider.widget)
        self._buttons = [
            self.createButton(
                "uncertainty",
                _("Posterior"),
                _("Show the standard deviation and the 90% band of its posterior."),
                self._showUncertainty,
            ),
            self.createButton(
                "posteriorSample", _("Sample"), _("Another plausible surface."), self._showSample
            ),
            self.createButton(
                "degree", _("Degree"), _("Estimate its fractal degree."), self._estimateDegree
            ),
            self.createButton(
                "exploreReset", _("Reset"), _("Show only the surface as it was."), self._resetEdits
            ),
        ]
        form.addRow(createRow(*self._buttons))

    def updateWidgets(self) -> None:
        """List the fits and the current result's surfaces; reset the sliders for a new one."""
        otherResults = set(Result.listAll()) - {self.parameters.result}
        otherNodes = [node for result in otherResults for node in result.modelNodes]
        self._surfaceComboBox.setItems(
            {
                node.GetID(): node.GetName()
                for node in slicer.util.getNodesByClass("vtkMRMLModelNode")
                if Surface(node).hasUncertainty and node not in otherNodes
            }
        )
        node = self._surfaceNode
        for button in self._buttons:
            button.updateEnabled(not node and _("Segment or fit a surface first."), self.busyReason)
        for slider in (*self._parameterSliders.values(), *self._coefficientSliders):
            slider.widget.enabled = bool(node)
        self._indexSpinBox.enabled = bool(node)
        setMessage(self._sizeLabel, _formatSize(self.logic.shape(node)) if node else "")
        if node and self._surfaceVersion != (node, readText(node, "Shape")):
            self._resetSliders()

    def handleResultChanged(self) -> None:
        """Select the new result's first surface."""
        result = self.parameters.result
        self._surfaceComboBox.setItems({n.GetID(): "" for n in result.modelNodes} if result else {})

    @property
    def _surfaceNode(self) -> Node:
        nodeId = self._surfaceComboBox.currentKey
        return slicer.mrmlScene.GetNodeByID(nodeId) if nodeId else None

    def _createSlider(self, name: str, toolTip: str, action: Callable[[], str]) -> Slider:
        slider = Slider(f"explore_{name}", toolTip, lambda: self.runWithErrorDisplay(action))
        slider.widget.blockSignals(True)
        slider.widget.suffix, decimals = _UNITS_AND_DECIMALS.get(name, ("", 2))
        slider.widget.decimals, slider.widget.singleStep = decimals, 10**-decimals
        slider.widget.blockSignals(False)
        return slider

    def _resetSliders(self) -> None:
        node = self._surfaceNode
        shape, self._coefficientEdits = self.logic.shape(node), {}
        self._surfaceVersion = node, readText(node, "Shape")
        superquadric = shape.superquadric
        maxBend = 2 / superquadric.axes[2]
        valuesAndRanges = [
            (shape.basis.levels, 0, shape.basis.levels),
            *((axis, axis / 4, 2 * axis) for axis in superquadric.axes),
            *((exponent, 0.1, 2) for exponent in superquadric.exponents),
            *((bend, -maxBend, maxBend) for bend in superquadric.bend),
            (0, 0, shape.radius / 4),
            (3, 1.5, 4),
        ]
        for slider, values in zip(self._parameterSliders.values(), valuesAndRanges, strict=True):
            slider.setValueAndRange(*map(float, values))
        self._indexSpinBox.maximum = shape.basis.count_coefficients(_EDITABLE_LEVEL_COUNT) - 1
        self._showCoefficient()

    def _showCoefficient(self) -> None:
        if self._surfaceNode:
            shape, index = self.logic.shape(self._surfaceNode), self._indexSpinBox.value
            limitMm = float(max(2 * abs(shape.coefficients).max(), shape.radius))
            components = self._coefficientEdits.get(index, shape.coefficients[index].tolist())
            for slider, component in zip(self._coefficientSliders, components, strict=True):
                slider.setValueAndRange(component, -limitMm, limitMm)

    def _editCoefficient(self) -> str:
        components = [slider.value for slider in self._coefficientSliders]
        self._coefficientEdits[self._indexSpinBox.value] = components
        return self._previewEdits()

    def _previewEdits(self) -> str:
        values = {name: slider.value for name, slider in self._parameterSliders.items()}
        previewNode = self.logic.explore(
            self._surfaceNode,
            levels=values["levels"],
            axes=[values["a1"], values["a2"], values["a3"]],
            exponents=[values["e1"], values["e2"]],
            bend=[values["kx"], values["ky"]],
            coefficients=self._coefficientEdits,
            roughness=values["roughness"],
            degree=values["degree"],
        )
        editedShape = self.logic.shape(previewNode)
        errorMm = compute_rms_difference(self.logic.shape(self._surfaceNode), editedShape)
        text = _("{count} parameters, {error:.2f} mm from the original.")
        return text.format(count=count_parameters(editedShape), error=errorMm)

    def _showUncertainty(self) -> None:
        self.startTask(self.logic.uncertainty.steps(self._surfaceNode), _formatUncertainty)

    def _showSample(self) -> None:
        degree = self._parameterSliders["degree"].value
        self.logic.sample(self._surfaceNode, next(self._seeds), degree)

    def _estimateDegree(self) -> str:
        degree = self.logic.degree(self._surfaceNode)
        return _("Its fractal degree is {degree:.1f}.").format(degree=degree)

    def _resetEdits(self) -> None:
        self.logic.endStudy(self._surfaceNode)
        self._resetSliders()


def _formatSize(shape: Shape) -> str:
    axes = np.linalg.eigh(np.cov(shape.vertices.T, aweights=shape.area_weights))[1]
    depth, width, length = np.sort(np.ptp(shape.vertices @ axes, axis=0))
    text = _(
        "The surface is {length:.0f} mm long, {width:.0f} mm wide and {depth:.0f} mm deep. The "
        "sliders change the basic shape under its detail, which may be larger."
    )
    return text.format(length=length, width=width, depth=depth)


def _formatUncertainty(uncertainty: Uncertainty) -> str:
    text = _(
        "Purple is 0 and yellow {most:.2f} mm of deviation. The band on the slices and the volume, "
        "{low:.2f} to {high:.2f} mL, should hold the truth nine times in ten."
    )
    lowMm3, highMm3 = uncertainty.volumeMm3
    return text.format(most=uncertainty.deviation.max(), low=lowMm3 / 1000, high=highMm3 / 1000)
