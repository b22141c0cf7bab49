"""The section that classifies a segment or a surface as one of the models' structures."""

from slicer.i18n import tr as _

from waveletshape.measurement.classification import Classification

from ..widgets.controls import Widget
from ..widgets.segmentSelector import SegmentSelector
from .section import Context, Section


class ClassifySection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "classify", _("Name a shape"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the shape selector and the button to `form`."""
        toolTip = _("A segmentation or a closed surface model.")
        self._selector = SegmentSelector(
            "classify", toolTip, self.context.scheduleRefresh, ["vtkMRMLModelNode"]
        )
        toolTip = _("Compare its shape and size with those that each model has learned.")
        self._classifyButton = self.createButton(
            "classify", _("Name it"), toolTip, self._classifyShape
        )
        form.addRow(_("Shape:"), self._selector.layout)
        form.addRow(self._classifyButton.widget)

    def handleResultChanged(self) -> None:
        """Select the new result."""
        if result := self.parameters.result:
            self._selector.selectNode(result.segmentationNode)

    def updateWidgets(self) -> None:
        """Update the selector, and enable the button if a shape is selected."""
        self._selector.updateWidgets()
        self._classifyButton.updateEnabled(self._selector.disabledReason, self.busyReason)

    def _classifyShape(self) -> None:
        steps = self.logic.classify.steps(self._selector.node, self._selector.segmentId)
        self.startTask(steps, _formatClassification)


def _formatClassification(classification: Classification) -> str:
    if classification.best is None:
        return _("It is like none of the models' structures.")
    probabilities = classification.probabilities
    return ", ".join(f"{name}: {probability:.0%}" for name, probability in probabilities.items())
