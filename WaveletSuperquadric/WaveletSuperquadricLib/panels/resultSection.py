"""The section with the current result's table, its provenance, and the table's export."""

import csv
import io

import qt
import slicer
from slicer.i18n import tr as _

from waveletshape.io.cases import sanitize_name
from waveletshape.io.tables import escape_formula, write_table
from waveletshape.io.validation import Record
from waveletshape.structures import StructureId

from ..logic.corrections import Corrections
from ..logic.result import Result
from ..logic.resultPlacement import isAligned
from ..widgets.controls import ComboBox, Widget, createLabel, createRow, setMessage
from .qualityText import describeQuality, describeVolume, needsAttention
from .resultTableView import Annotations, ResultTableView
from .section import CellAnnotation, Context, Section


class ResultSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "result", _("Result"))

    def buildForm(self, form: Widget) -> None:
        """Add the table, the line under it and the export buttons to `form`."""
        self._tableView = ResultTableView(self._handleCellClicked)
        toolTip = _("This scan's results, oldest first.")
        self._resultComboBox = ComboBox("result", toolTip, self._handleResultSelected)
        self._resultComboBox.widget.minimumContentsLength = 2
        self._provenanceLabel, self._detailsLabel = map(createLabel, ("provenance", "details"))
        # Otherwise the buttons below would move when the first point adds a second line.
        self._detailsLabel.minimumHeight = 2 * self._detailsLabel.fontMetrics().height()
        self._provenanceLabel.toolTip = _(
            "The model that made this result; whether it is automatic, edited or accepted; and the "
            "intracranial volume."
        )
        toolTip = _("Copy the volumes, to paste into a spreadsheet or a report.")
        copyButton = self.createButton("copyTable", _("Copy"), toolTip, self._copyTable)
        toolTip = _("Save the volumes as a CSV file.")
        exportButton = self.createButton("exportTable", _("CSV..."), toolTip, self._exportTable)
        self._buttons = copyButton, exportButton
        row = createRow(self._resultComboBox, self._provenanceLabel, *self._buttons, isCompact=True)
        row.setStretch(1, 1)
        form.addRow(self._tableView.widget)
        form.addRow(row)
        form.addRow(self._detailsLabel)

    def updateWidgets(self) -> None:
        """Show the current result."""
        result, results = self.parameters.result, self.parameters.listResults()
        names = {r.segmentationNode.GetID(): str(n) for n, r in enumerate(results, start=1)}
        self._resultComboBox.setItems(names, result.segmentationNode.GetID() if result else None)
        self._resultComboBox.widget.visible = len(names) > 1
        for button in self._buttons:
            button.widget.visible = bool(result)
        self._tableView.showResult(result, self._collectAnnotations(result) if result else {})
        setMessage(self._provenanceLabel, _formatProvenance(result) if result else "")
        if not result:
            setMessage(self._detailsLabel, _("Press Segment to see volumes here."))
            return
        target = Corrections(result).target
        name = target.structure if target else self.parameters.structureName
        self._tableView.selectCell(name, target.structureId if target else None)
        setMessage(self._detailsLabel, _formatDetails(result, name))

    def handleResultChanged(self) -> None:
        """Forget the selected structure, and any message."""
        self.parameters.structureName = None
        self.statusBar.setMessage("")

    def _collectAnnotations(self, result: Result) -> Annotations:
        annotations: dict[StructureId, list[CellAnnotation]] = {}
        for section in self.context.sections:
            if isinstance(section, Section):
                for structureId, annotation in section.annotateCells(result).items():
                    annotations.setdefault(structureId, []).append(annotation)
        return annotations

    def _buildRows(self, result: Result) -> tuple[list[str], list[Record]]:
        """Return the columns and the rows of `result`, with those of the other sections."""
        rows, annotations = self.logic.getTable(result), self._collectAnnotations(result)
        for row in rows:
            for annotation in annotations.get(StructureId(row["structure"], row["side"]), ()):
                row.update(annotation.columns)
        return list(dict.fromkeys(key for row in sorted(rows, key=len)[::-1] for key in row)), rows

    def _copyTable(self) -> None:
        if result := self.parameters.result:
            (columns, rows), text = self._buildRows(result), io.StringIO()
            writer = csv.writer(text, delimiter="\t", lineterminator="\n")
            writer.writerow(map(escape_formula, columns))
            writer.writerows([escape_formula(row.get(key, "")) for key in columns] for row in rows)
            qt.QApplication.clipboard().setText(text.getvalue())
            self._buttons[0].showFeedback(_("Copied"))

    def _exportTable(self) -> None:
        if not (result := self.parameters.result):
            return
        name, dialogs = sanitize_name(result.segmentationNode.GetName()), self.context.dialogs
        if path := dialogs.getSaveFileName(_("Save"), f"{name}.csv", _("Tables (*.csv)")):
            write_table(path, *self._buildRows(result))
            self._buttons[1].showFeedback(_("Saved"))

    def _handleCellClicked(self, structure: str, structureId: StructureId | None) -> None:
        def goToStructure() -> None:
            if result := self.parameters.result:
                self.parameters.structureName = structure
                Corrections(result).setTarget(structureId)
                sides = [side for side in result.segmentedSides if side.structure == structure]
                if key := structureId or next((side.structureId for side in sides), None):
                    self.logic.show(result, key)

        self.runWithErrorDisplay(goToStructure)
        self.context.scheduleRefresh()

    def _handleResultSelected(self) -> None:
        node = slicer.mrmlScene.GetNodeByID(self._resultComboBox.currentKey)
        self.parameters.setNode("Result", node)
        self.runWithErrorDisplay(lambda: self.logic.show(Result(node)))
        self.context.scheduleRefresh()


def _formatProvenance(result: Result) -> str:
    statusNames = {"automatic": _("automatic"), "edited": _("edited"), "accepted": _("accepted")}
    text = _("Model {name}, {status}.")
    text = text.format(name=result.modelName, status=statusNames[result.status])
    if icvMm3 := result.icvMm3:
        text += " " + _("ICV {volume:.0f} mL.").format(volume=icvMm3 / 1000)
    return text


def _formatDetails(result: Result, structure: str | None) -> str:
    """Describe the selected side, or else the first doubtful one of `structure` or of all."""
    if not isAligned(result):
        return _("\N{WARNING SIGN} The scan was resampled or removed: segment it again.")
    if target := Corrections(result).target:
        return f"{describeVolume(target)} {describeQuality(target)}"
    for side in result.sides:
        if structure in (None, side.structure) and needsAttention(side):
            return f"{side.structureId.display_name}: {describeQuality(side)}"
    return _("The last column rates the outline, not the patient. Check the slices.")
