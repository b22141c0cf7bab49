"""The form of registration, the prototype, and trained shape spaces."""

from slicer.i18n import tr as _

import warplets
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.widgets.controls import ComboBox, Widget, createCheckBox, createRow

from ..logic.analysisState import PICKED_PROTOTYPE
from .section import Context, Section


class MethodSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "method", _("Method and shape space"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the registration settings and the shape space buttons to `form`."""
        self._formItems = {
            "similarity": _("Rotate and scale"),
            "sliding": _("Rotate, scale and slide"),
            "polar": _("The paper's polar warp"),
        }
        toolTip = _("How pieces are registered to the prototype.")
        self._formComboBox = ComboBox("form", toolTip, self._handleFormSelected)
        self._prototypeItems = {
            "mean": _("The mean piece"),
            "search": _("The piece with the lowest error"),
            PICKED_PROTOTYPE: _("The piece that I click"),
        }
        toolTip = _("The piece that all others are registered to.")
        self._prototypeComboBox = ComboBox("prototype", toolTip, self._handlePrototypeSelected)
        self._weightedCheckBox = createCheckBox(
            "weighted",
            _("Weight the fit by the window"),
            _("This lowers the error. The paper weights all points equally."),
        )
        self._weightedCheckBox.connect(
            "clicked(bool)", lambda checked: self._updateSettings(weighted=checked)
        )
        toolTip = _("Train one shape space on all curves in the scene, and save it.")
        self._saveButton = self.createButton(
            "saveSpace", _("Train and save..."), toolTip, self._saveSpace
        )
        toolTip = _("Analyse this curve in a saved shape space.")
        self._loadButton = self.createButton("loadSpace", _("Load..."), toolTip, self._loadSpace)
        toolTip = _("Compute the modes from this curve again.")
        self._clearButton = self.createButton(
            "clearSpace", _("Use its own"), toolTip, self._clearSpace
        )
        form.addRow(_("Registration:"), self._formComboBox.widget)
        form.addRow(_("Prototype:"), self._prototypeComboBox.widget)
        form.addRow(self._weightedCheckBox)
        form.addRow(
            _("Shape space:"), createRow(self._saveButton, self._loadButton, self._clearButton)
        )

    def updateWidgets(self) -> None:
        """Show the stored settings, which are read-only while a trained space is in use."""
        parameters = self.parameters
        record = parameters.state.record if parameters.curveNode else {}
        spaceRecord = record.get("space")
        storedSettings = (spaceRecord or record).get("settings", {})
        formKey = "sliding" if storedSettings.get("sliding") else storedSettings.get("form")
        self._formComboBox.setItems(self._formItems, formKey)
        prototype, indexItems = str(storedSettings.get("prototype", "mean")), {}
        if prototype.isdecimal():
            indexItems[prototype] = _("Piece {index}").format(index=prototype)
        self._prototypeComboBox.setItems(self._prototypeItems | indexItems, prototype)
        self._weightedCheckBox.checked = storedSettings.get("weighted", True)
        isEditable = bool(record) and not spaceRecord
        self._formComboBox.widget.enabled = self._prototypeComboBox.widget.enabled = isEditable
        self._weightedCheckBox.enabled = isEditable
        self._saveButton.updateEnabled(parameters.noResultReason)
        self._loadButton.updateEnabled(parameters.noCurveReason)
        self._clearButton.updateEnabled(
            parameters.noCurveReason, not spaceRecord and _("No trained shape space is in use.")
        )

    def _updateSettings(self, **changes: object) -> None:
        self.parameters.state.updateSettings(**changes)
        self.context.scheduleRefresh()

    def _handleFormSelected(self) -> None:
        key = self._formComboBox.currentKey
        self._updateSettings(
            form="similarity" if key == "sliding" else key, sliding=key == "sliding"
        )

    def _handlePrototypeSelected(self) -> None:
        if (key := self._prototypeComboBox.currentKey) in self._prototypeItems:
            self._updateSettings(prototype=key)
        if key == PICKED_PROTOTYPE:
            pickNode = self.parameters.state.ensurePickNode()
            if not len(markups.getDefinedPoints(pickNode)):
                markups.startPlacing(pickNode, several=False)

    def _saveSpace(self) -> str | None:
        space = self.logic.trainSpace(self.parameters.curveNode, self.parameters.listOtherCurves())
        path = self.context.dialogs.getSaveFileName(_("Save"), "space.json", _getNameFilter())
        if not path:
            return None
        warplets.save(space, path)
        text = _("Saved {path}, from {count} pieces.")
        return text.format(path=path, count=space.segment_count)

    def _loadSpace(self) -> None:
        if path := self.context.dialogs.getOpenFileName(_("Load a shape space"), _getNameFilter()):
            self.logic.useSpace(self.parameters.curveNode, path)

    def _clearSpace(self) -> None:
        self.parameters.state.updateRecord({"space": None})


def _getNameFilter() -> str:
    return _("Shape spaces (*.json)")
