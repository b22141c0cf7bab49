"""The section that measures the change since an earlier scan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from waveletshape.clinical.demographics import find_cell
from waveletshape.core.errors import InputError
from waveletshape.structures import StructureId

from ..logic.patientDetails import readPatientCells
from ..logic.result import Result
from ..widgets.controls import Widget, createLabel, createRow
from .patientFields import DetailField, OtherScanSelector, createSamePersonBox, listVolumes
from .section import CellAnnotation, Context, Section

if TYPE_CHECKING:
    from waveletshape.clinical.change import Change


class ChangeSection(Section):
    def __init__(self, context: Context) -> None:
        self._annotations: dict[StructureId, CellAnnotation] = {}
        self._measuredState: object = None
        super().__init__(context, "change", _("Change"))

    def buildForm(self, form: Widget) -> None:
        """Add the earlier scan, the two dates and the button to `form`."""
        toolTip = _("An earlier scan of this patient, in the same contrast.")
        self.selector = OtherScanSelector(self, "earlierScan", toolTip)
        self.samePersonBox = createSamePersonBox("changeSamePerson")
        toolTip = _("Add the change to the table, and colour the surfaces by how far they moved.")
        self._button = self.createButton(
            "measureChange", _("Measure"), toolTip, self._startMeasuring
        )
        self._dateFields = [
            DetailField(self, "earlierDate", "date", lambda: self.selector.scan),
            DetailField(self, "date", "date", lambda: self.parameters.scan),
        ]
        earlierDate, date = (field.widget for field in self._dateFields)
        form.addRow(_("Since"), createRow(self.selector.widget, self.samePersonBox, self._button))
        form.addRow(_("Dates"), createRow(earlierDate, createLabel(text=_("to")), date))

    def storeTypedText(self) -> None:
        """Store a date that is still being typed."""
        for field in self._dateFields:
            field.storeText()

    def updateWidgets(self) -> None:
        """List the other scans, and show the dates."""
        self.selector.updateWidgets()
        for field in self._dateFields:
            field.updateWidgets()
        self._button.updateEnabled(
            not self.parameters.result and _("Segment a scan first."),
            not self.selector.scan and _("Load an earlier scan of this patient, and choose it."),
            self.busyReason,
        )

    def annotateCells(self, result: Result) -> Mapping[StructureId, CellAnnotation]:
        """Return the change of `result`, while its outlines and dates are those measured."""
        if self._annotations and self._measuredState != self._getState(result):
            self._annotations = {}
            self.statusBar.setMessage(_("The outlines or dates have changed: measure again."))
        return self._annotations

    def handleResultChanged(self) -> None:
        """Discard the previous result's change, and its earlier scan."""
        self._annotations, self.samePersonBox.checked = {}, False
        self.selector.updateWidgets(clear=True)

    def _getState(self, result: Result) -> object:
        scans = self.selector.scan, result.volumeNode
        volumes = [listVolumes(other) for other in Result.listAll() if other.volumeNode in scans]
        return (
            scans,
            volumes,
            [scan and find_cell(readPatientCells(scan), "date") for scan in scans],
        )

    def _startMeasuring(self) -> None:
        self.storeTypedText()
        if not (result := self.parameters.result):
            return

        def showChange(change: Change) -> str:
            from waveletshape.serialization.changes import build_change_rows  # imports SciPy

            if not change.displacements_mm:
                raise InputError(change.note)
            if result != self.parameters.result:
                return ""
            self.logic.showChangeMap(result, change)
            self._measuredState = self._getState(result)
            self._annotations = {
                item.structure_id: CellAnnotation(
                    f"{round(item.percent, 1) + 0.0:+.1f}%" if item.percent is not None else "",
                    " ".join(
                        filter(None, [item.statement, _formatRate(item.annual_rate), item.note])
                    ),
                    {c: cell for c, cell in row.items() if c.endswith(("_percent", "_error"))},
                )
                for item, row in zip(change, build_change_rows(change), strict=True)
            }
            return change.summary

        isSamePerson = self.samePersonBox.checked
        steps = self.logic.measureChange.steps(
            result, [self.selector.scan], samePerson=isSamePerson
        )
        self.startTask(steps, showChange)


def _formatRate(rate: tuple[float, float] | None) -> str:
    return _("{:+.1f} \N{PLUS-MINUS SIGN} {:.1f}% a year.").format(*rate) if rate else ""
