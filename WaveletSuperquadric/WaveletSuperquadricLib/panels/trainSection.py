"""The section that accepts results into a case set, and trains a model on that set."""

import qt
from slicer.i18n import tr as _

from waveletshape.workflows.case_sets import AcceptedCase
from waveletshape.workflows.train import Validation

from ..mrml import markups
from ..widgets.controls import ComboBox, Widget, createLabel, createRow, setMessage
from .caseSources import AcceptTaskFactory, LabelledFilesGroup, ManualSegmentGroup
from .labelFields import getSideNames
from .section import Context, Section


class TrainSection(Section):
    def __init__(self, context: Context) -> None:
        self._cases: list[AcceptedCase] = []
        self._setNames: list[str] = []
        self._trainedModelName = ""
        super().__init__(context, "train", _("Accept and train your own model"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the set's name, the sources of cases, the case list and the buttons to `form`."""
        self._setComboBox = _createSetComboBox()
        self._setComboBox.connect("editTextChanged(QString)", self._handleSetNameEdited)
        toolTip = _("Add the result, as you see it, to the set. Accepting it again replaces it.")
        self._acceptButton = self.createButton(
            "accept", _("Accept this result"), toolTip, self._acceptResult
        )
        self._sourceGroups = (
            ManualSegmentGroup(self, self._startAcceptTask),
            LabelledFilesGroup(self, self._startAcceptTask),
        )
        self._caseList = qt.QListWidget()
        self._caseList.objectName = "cases"
        self._caseList.maximumHeight = 110
        self._caseList.toolTip = _("The accepted cases. Double-click one to review it.")
        self._caseList.connect(
            "currentRowChanged(int)", lambda _row: self.context.scheduleRefresh()
        )
        self._summaryLabel = createLabel("caseSummary")
        toolTip = _("Show the selected case as it is stored.")
        self._reviewButton = self.createButton("review", _("Review"), toolTip, self._reviewCase)
        self._caseList.connect(
            "doubleClicked(QModelIndex)", lambda _index: self._reviewButton.widget.click()
        )
        toolTip = _("Delete the selected case from the set.")
        self._removeButton = self.createButton("remove", _("Remove"), toolTip, self._removeCase)
        toolTip = _("Build a model from the set.")
        self._trainButton = self.createButton("train", _("Train"), toolTip, self._trainModel)
        toolTip = _(
            "Train five times, each without some people, and test on those. It tells the accuracy "
            "to expect, and names cases that look mislabelled."
        )
        self._validateButton = self.createButton(
            "crossValidate", _("Cross-validate"), toolTip, self._runCrossValidation
        )
        form.addRow(_("Set of cases:"), self._setComboBox)
        self._structureComboBox = ComboBox(
            "acceptStructure",
            _("A set of cases trains one structure."),
            self.context.scheduleRefresh,
        )
        form.addRow(createRow(self._structureComboBox, self._acceptButton))
        for group in self._sourceGroups:
            form.addRow(group.widget)
        form.addRow(self._caseList)
        form.addRow(self._summaryLabel)
        buttons = self._reviewButton, self._removeButton, self._validateButton, self._trainButton
        form.addRow(createRow(*buttons))
        toolTip = _("Choose the model that was just trained, on the Patient and Cohort tabs.")
        self._useButton = self.createButton(
            "useTrainedModel", _("Use the new model"), toolTip, self._useTrainedModel
        )
        form.addRow(self._useButton.widget)

    def updateWidgets(self) -> None:
        """List the sets and the selected set's cases, and enable the buttons."""
        result, busyReason = self.parameters.result, self.busyReason
        names = result.labelTable.names if result else ()
        self._structureComboBox.setItems({name: name for name in names})
        self._structureComboBox.widget.visible = len(names) > 1
        self._updateSetNames(self._structureComboBox.currentKey)
        noNameReason = "" if self._setName else _("Type a name for the set of cases first.")
        self._acceptButton.updateEnabled(
            not result and _("Segment a scan first, or accept a segment that you drew."),
            bool(result and not result.volumeNode) and _("This result's scan was deleted."),
            noNameReason,
            busyReason,
        )
        for group in self._sourceGroups:
            group.updateWidgets(noNameReason)
        self._updateCaseList()
        noSelectionReason = self._caseList.currentRow < 0 and _("Select a case in the list first.")
        self._reviewButton.updateEnabled(noSelectionReason, busyReason)
        self._removeButton.updateEnabled(noSelectionReason, busyReason)
        scanCount = len({case.scan_digest for case in self._cases})
        self._validateButton.updateEnabled(
            scanCount < 2 and _("Accept cases from two scans or more first."), busyReason
        )
        self._trainButton.updateEnabled(
            not self._cases and _("Accept at least one case first."), busyReason
        )
        self._useButton.widget.visible = self._trainedModelName not in ("", self.modelName)

    def handleResultChanged(self) -> None:
        """Clear the message, which may be about the previous result."""
        self.statusBar.setMessage("")

    @property
    def _setName(self) -> str:
        return str(self._setComboBox.currentText).strip()

    def _startAcceptTask(self, createTask: AcceptTaskFactory) -> None:
        """Run `createTask`'s task on the selected set, and report the new and replaced cases."""
        setName, previousCases = self._setName, self._cases
        self.parameters.setText("Set", setName)

        def summarizeChanges(_accepted: object) -> str:
            cases = self.logic.cases(setName)
            addedCount = len(cases) - len(previousCases)
            replacedCount = len(set(cases) - set(previousCases)) - addedCount
            text = _("Accepted: {added} new, {replaced} replaced.")
            return text.format(added=addedCount, replaced=replacedCount)

        self.startTask(createTask(setName), summarizeChanges)

    def _updateSetNames(self, structureName: str) -> None:
        setNames, comboBox = self.logic.caseSets(), self._setComboBox
        defaultName = "" if comboBox.focus else structureName or next(iter(setNames), "")
        setName = self.parameters.getText("Set") or defaultName
        comboBox.blockSignals(True)
        if setNames != self._setNames:
            self._setNames = setNames
            comboBox.clear()
            comboBox.addItems(setNames)
        if setName != comboBox.currentText:
            comboBox.setEditText(setName)
        comboBox.blockSignals(False)

    def _updateCaseList(self) -> None:
        cases = self.logic.cases(self._setName) if self._setName else []
        if cases != self._cases:
            self._cases = cases
            self._caseList.clear()
            for case in cases:
                text = _("{name}, {side}, {volume:.2f} mL")
                side, volumeMl = getSideNames()[case.side].lower(), case.volume_mm3 / 1000
                self._caseList.addItem(text.format(name=case.name, side=side, volume=volumeMl))
        self._caseList.visible = bool(cases)
        summary = _("No cases yet.")
        if cases:
            meanVolumeMl = sum(case.volume_mm3 for case in cases) / len(cases) / 1000
            text = _("Cases: {count}, with a mean of {volume:.2f} mL. Ten make a good model.")
            summary = text.format(count=len(cases), volume=meanVolumeMl)
        setMessage(self._summaryLabel, summary)

    def _handleSetNameEdited(self, setName: str) -> None:
        self.parameters.setText("Set", setName)
        self.context.scheduleRefresh()

    def _acceptResult(self) -> None:
        if result := self.parameters.result:
            markups.stopPlacing(result.pointsNode)
            name = self._structureComboBox.currentKey
            self._startAcceptTask(lambda setName: self.logic.accept.steps(result, setName, name))

    def _reviewCase(self) -> str:
        self.logic.reviewCase(self._cases[self._caseList.currentRow])
        return _("To go back to your result, click its table on the Patient tab.")

    def _removeCase(self) -> None:
        case, itemText = self._cases[self._caseList.currentRow], self._caseList.currentItem().text()
        question = _("Delete the case {name} from the set? Your scan is not touched.")
        if self.context.dialogs.confirmAction(question.format(name=itemText)):
            self.logic.removeCase(case)

    def _trainModel(self) -> None:
        self.startTask(self.logic.train.steps(self._setName), self._offerTrainedModel)

    def _runCrossValidation(self) -> None:
        self.startTask(self.logic.crossValidate.steps(self._setName), _formatValidation)

    def _offerTrainedModel(self, modelName: str) -> str:
        self._trainedModelName = modelName
        return _("Trained '{name}'.").format(name=modelName)

    def _useTrainedModel(self) -> str:
        self.selectModel(self._trainedModelName)
        return _("Segment now uses '{name}'.").format(name=self._trainedModelName)


def _createSetComboBox() -> Widget:
    comboBox = qt.QComboBox()
    comboBox.objectName = "caseSet"
    comboBox.editable = True
    comboBox.setCompleter(None)  # it would complete a new name that prefixes an existing one
    comboBox.insertPolicy = qt.QComboBox.NoInsert
    comboBox.toolTip = _("Choose a set, or type the structure's name to start a new one.")
    return comboBox


def _formatValidation(validation: Validation) -> str:
    outlierLines = [
        f"{outlier.name}, {getSideNames()[outlier.side].lower()}: {outlier.doubt}"
        for outlier in validation.suspects
    ]
    summary = _("Cross-validated Dice: {dice:.3f}.").format(dice=validation.dice)
    return "\n".join([summary, *(outlierLines or [_("No case stands out as mislabelled.")])])
