"""The section that segments a directory of scans, and lists its cases for review."""

from collections.abc import Sequence

import qt
from slicer.i18n import tr as _

from waveletshape.core.errors import InputError
from waveletshape.core.parsing import parse_number
from waveletshape.reports.review_page import REVIEW_PAGE_FILE
from waveletshape.serialization.results_table import TableRow

from ..widgets.controls import Widget, createLabel, createLineEdit, createRow, setMessage
from ..widgets.pathField import PathField
from .reviewSection import ReviewSection, getStateNames
from .section import Context, ModelSelector, Section, findSection


class CohortSection(Section):
    def __init__(self, context: Context) -> None:
        self._cells: list[tuple[str, str, str]] = []
        super().__init__(context, "cohort", _("Segment and review a cohort"), collapsed=False)

    def buildForm(self, form: Widget) -> None:
        """Add the input and output paths, the buttons and the table of cases to `form`."""
        toolTip = _("A folder of scans, a BIDS data set, or a table with the columns id and image.")
        self._inputField = PathField(self, "CohortScans", toolTip, directory=True, table=True)
        toolTip = _("For DICOM with several series: a series number, or words of its description.")
        self._seriesEdit = createLineEdit("cohortSeries", toolTip, _("automatic"))
        toolTip = _("Where the results go. Choose an earlier run's folder to see or resume it.")
        self._outputField = PathField(self, "CohortOut", toolTip, directory=True)
        self._modelSelector = ModelSelector("cohortModel", self)
        toolTip = _("Segment every scan with this model. Finished cases are kept.")
        self._segmentButton = self.createButton(
            "segmentCohort", _("Segment all"), toolTip, self._segmentCohort
        )
        toolTip = _("Open the first case without a decision, on the Patient tab.")
        self._reviewButton = self.createButton(
            "reviewCohort", _("Review the cases"), toolTip, self._startReview
        )
        toolTip = _("Every case's outlines on one page, in your browser.")
        self._reviewPageButton = self.createButton(
            "reviewPage", _("Open the review page"), toolTip, self._openReviewPage
        )
        self._table = _createCaseTable()
        self._table.connect("itemSelectionChanged()", self._openSelectedCase)
        self._summaryLabel = createLabel("cohortSummary")
        form.addRow(_("Scans:"), self._inputField.layout)
        form.addRow(_("DICOM series:"), self._seriesEdit)
        form.addRow(_("Results:"), self._outputField.layout)
        form.addRow(_("Model:"), createRow(self._modelSelector.widget, self._segmentButton))
        form.addRow(createRow(self._reviewButton, self._reviewPageButton))
        form.addRow(self._table)
        form.addRow(self._summaryLabel)

    def updateWidgets(self) -> None:
        """Enable the buttons, and show the cases."""
        for field in (self._inputField, self._outputField, self._modelSelector):
            field.updateWidgets()
        outputDirectory, queue = self._outputField.path, self._review.queue
        self._segmentButton.updateEnabled(
            not self._inputField.path and _("Choose the scans first."),
            not outputDirectory and _("Choose a folder for the results first."),
            self.busyReason,
        )
        hasReviewPage = outputDirectory and (outputDirectory / REVIEW_PAGE_FILE).exists()
        self._reviewPageButton.updateEnabled(not hasReviewPage and _("Segment a cohort first."))
        self._reviewButton.updateEnabled(
            not queue.caseIds and _("Segment a cohort first."), self.busyReason
        )
        self._table.enabled, self._table.visible = not self.busyReason, bool(queue.caseIds)
        self._table.blockSignals(True)
        self._updateTable()
        self._table.blockSignals(False)

    @property
    def _review(self) -> ReviewSection:
        return findSection(self.context.sections, ReviewSection)

    def _updateTable(self) -> None:
        queue, stateNames = self._review.queue, getStateNames()
        states = [queue.getState(caseId) for caseId in queue.caseIds]
        cells = [
            (caseId, stateNames[state], _formatVolumes(queue.rowsById[caseId]))
            for caseId, state in zip(queue.caseIds, states, strict=True)
        ]
        self._table.rowCount = len(cells)
        for rowIndex, texts in enumerate(cells):
            if [texts] != self._cells[rowIndex : rowIndex + 1]:
                for columnIndex, text in enumerate(texts):
                    self._table.setItem(rowIndex, columnIndex, qt.QTableWidgetItem(text))
        self._cells = cells
        if not self.busyReason:
            self._table.clearSelection()
            if caseId := self._review.caseId:
                self._table.selectRow(queue.caseIds.index(caseId))
        counts = [
            f"{name}: {states.count(key)}." for key, name in stateNames.items() if key in states
        ]
        setMessage(self._summaryLabel, " ".join(counts))

    def _segmentCohort(self) -> None:
        self._review.storePendingChanges()
        paths = str(self._inputField.path), str(self._outputField.path)
        series = self._seriesEdit.text.strip() or None
        steps = self.logic.segmentCohort.steps(*paths, self.modelName, series=series)
        self.startTask(steps, self._handleCohortSegmented)

    def _handleCohortSegmented(self, _rows: object) -> str:
        self._review.queue.reloadTable(self._review.queue.directory, reorder=True)
        return _("Done. Doubtful cases come first.")

    def _startReview(self) -> None:
        if caseId := self._review.queue.findFirstUndecided():
            self.context.revealSection(self.context.sections[0])
            self._review.openCase(caseId)

    def _openSelectedCase(self) -> None:
        if self._table.selectedItems() and not self.busyReason:
            self._review.openCase(self._cells[self._table.currentRow()][0])

    def _openReviewPage(self) -> None:
        self._review.storePendingChanges()
        url = qt.QUrl.fromLocalFile(f"{self._outputField.path}/{REVIEW_PAGE_FILE}")
        if not qt.QDesktopServices.openUrl(url):
            raise InputError(_("No browser started: open review.html in the results folder."))


def _createCaseTable() -> Widget:
    table = qt.QTableWidget(0, 3)
    table.objectName = "cohortCases"
    table.toolTip = _("Click a case to open it. Your corrections go back to its files.")
    table.setHorizontalHeaderLabels([_("Case"), _("Outline"), _("Volumes (mL)")])
    table.horizontalHeader().stretchLastSection = True
    table.verticalHeader().visible = False
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    table.minimumHeight = 180
    return table


def _formatVolumes(rows: Sequence[TableRow]) -> str:
    """List one case's volumes in mL, under their structures' names if there are several."""
    textsByStructure: dict[object, list[str]] = {}
    for row in rows:
        volumeMm3 = parse_number(row.get("volume_mm3"))
        text = f"{volumeMm3 / 1000:.2f}" if volumeMm3 > 0 else "-"
        textsByStructure.setdefault(row.get("structure"), []).append(text)
    return "; ".join(
        (f"{name} " if len(textsByStructure) > 1 else "") + ", ".join(texts)
        for name, texts in textsByStructure.items()
    )
