"""The answer, and the view that gives it: error, similarity, reference distance or codewords."""

import slicer
from slicer.i18n import tr as _

from warplets.applications.codebook import MAX_WORD_COUNT
from waveletshape.io.validation import Record
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.widgets.controls import (
    ComboBox,
    Slider,
    Widget,
    createCheckBox,
    createLabel,
    setMessage,
)

from ..logic.analysisState import (
    CODEBOOK_VIEW,
    ERROR_VIEW,
    OTHER_CURVES_ROLE,
    REFERENCE_CURVES_ROLE,
    REFERENCE_VIEW,
    SEARCH_VIEW,
)
from .answerText import describeResult, describeSize
from .section import Context, Section

_ALL_CURVES_KEY = "all"


class ColorSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "color", _("Result"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the answer, the view selector and each view's controls to `form`."""
        self._viewItems = {
            ERROR_VIEW: _("Where its shape is least typical"),
            SEARCH_VIEW: _("Likeness to a place that I click"),
            REFERENCE_VIEW: _("Departure from a reference curve"),
            CODEBOOK_VIEW: _("Kind of fold (codebook word)"),
        }
        toolTip = _("What the colours on the slice show.")
        self._viewComboBox = ComboBox("view", toolTip, self._handleViewSelected)
        toolTip = _("Click on the curve. Afterwards you can drag the blue point along it.")
        self._pickButton = self.createButton(
            "pick", _("Click a place..."), toolTip, self._togglePicking
        )
        self._pickButton.widget.checkable = True
        toolTip = _("The curve to compare with.")
        self._referenceComboBox = ComboBox("reference", toolTip, self._handleReferenceSelected)
        self._wordSlider = Slider(
            "words",
            _("The number of clusters of folds."),
            lambda: self._updateRecord({"words": round(self._wordSlider.value)}),
        )
        toolTip = _("Also use every other curve that is in the scene now.")
        self._othersCheckBox = createCheckBox("others", _("Include the other curves"), toolTip)
        self._othersCheckBox.connect("clicked(bool)", self._handleOthersClicked)
        self._answerLabel = createLabel("answer")
        form.addRow(self._answerLabel)
        form.addRow(_("Show:"), self._viewComboBox.widget)
        form.addRow(self._pickButton.widget)
        form.addRow(self._referenceComboBox.widget)
        form.addRow(self._wordSlider.widget)
        form.addRow(self._othersCheckBox)

    def updateWidgets(self) -> None:
        """Show the selected view's answer and its controls."""
        state, result = self.parameters.state, self.parameters.result
        hasCurve = bool(self.parameters.curveNode)
        view = state.record["view"] if hasCurve else ERROR_VIEW
        self._viewComboBox.setItems(self._viewItems, view)
        self._viewComboBox.widget.enabled = hasCurve
        self._pickButton.widget.visible = view == SEARCH_VIEW
        self._referenceComboBox.widget.visible = view == REFERENCE_VIEW
        self._wordSlider.widget.visible = view == CODEBOOK_VIEW
        self._othersCheckBox.visible = view in (SEARCH_VIEW, CODEBOOK_VIEW)
        answer = self.parameters.errorMessage or self.parameters.noCurveReason
        if result:
            answer = f"{describeSize(result.analysis.contour)}\n{describeResult(result, state)}"
        setMessage(self._answerLabel, answer)
        if not hasCurve:
            return
        otherNames = {node.GetID(): node.GetName() for node in self.parameters.listOtherCurves()}
        self._pickButton.widget.checked = markups.isPlacing(state.pickNode)
        self._wordSlider.setValueAndRange(state.record["words"], 1, MAX_WORD_COUNT)
        self._othersCheckBox.checked = bool(state.getCurves(OTHER_CURVES_ROLE))
        self._othersCheckBox.enabled = bool(otherNames)
        items = {"": _("Choose a reference...")} | otherNames
        items |= {_ALL_CURVES_KEY: _("All the other curves")} if len(otherNames) > 1 else {}
        referenceIds = [node.GetID() for node in state.getCurves(REFERENCE_CURVES_ROLE)]
        key = _ALL_CURVES_KEY if len(referenceIds) > 1 else "".join(referenceIds)
        self._referenceComboBox.setItems(items, key)

    def _updateRecord(self, changes: Record) -> None:
        self.parameters.state.updateRecord(changes)
        self.context.scheduleRefresh()

    def _handleViewSelected(self) -> None:
        state, view = self.parameters.state, self._viewComboBox.currentKey
        self._updateRecord({"view": view})
        markups.stopPlacing(state.pickNode)
        if view == SEARCH_VIEW and not state.pickNode:
            self._togglePicking()
        if view == REFERENCE_VIEW and not state.getCurves(REFERENCE_CURVES_ROLE):
            state.setCurves(REFERENCE_CURVES_ROLE, self.parameters.listOtherCurves()[-1:])

    def _togglePicking(self) -> None:
        pickNode = self.parameters.state.ensurePickNode()
        if markups.isPlacing(pickNode):
            markups.stopPlacing(pickNode)
        else:
            pickNode.RemoveAllControlPoints()
            markups.startPlacing(pickNode, several=False)

    def _handleReferenceSelected(self) -> None:
        if (key := self._referenceComboBox.currentKey) == _ALL_CURVES_KEY:
            curveNodes = self.parameters.listOtherCurves()
        else:
            curveNodes = list(filter(None, [slicer.mrmlScene.GetNodeByID(key)]))
        self.parameters.state.setCurves(REFERENCE_CURVES_ROLE, curveNodes)
        self.context.scheduleRefresh()

    def _handleOthersClicked(self, checked: bool) -> None:
        curveNodes = self.parameters.listOtherCurves() if checked else []
        self.parameters.state.setCurves(OTHER_CURVES_ROLE, curveNodes)
        self.context.scheduleRefresh()
