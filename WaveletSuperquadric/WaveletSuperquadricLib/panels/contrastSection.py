"""The section that shows and measures the current result in another contrast of its visit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from waveletshape.structures import StructureId

from ..logic.result import Result
from ..widgets.controls import Widget, createRow
from .patientFields import OtherScanSelector, createSamePersonBox, listVolumes
from .section import CellAnnotation, Context, Section

if TYPE_CHECKING:
    from waveletshape.clinical.signal import Signal


class ContrastSection(Section):
    def __init__(self, context: Context) -> None:
        self._annotations: dict[StructureId, CellAnnotation] = {}
        self._measuredVolumes: list[float | None] = []
        super().__init__(context, "contrast", _("Contrast"))

    def buildForm(self, form: Widget) -> None:
        """Add the other scan and the button to `form`."""
        self.selector = OtherScanSelector(
            self, "otherScan", _("A FLAIR or a T2 of the same visit.")
        )
        self.samePersonBox = createSamePersonBox("contrastSamePerson")
        toolTip = _("Register that scan, show the outlines on it, and measure its signal in them.")
        self._button = self.createButton(
            "measureSignal", _("Measure"), toolTip, self._startMeasuring
        )
        form.addRow(_("Scan"), createRow(self.selector.widget, self.samePersonBox, self._button))

    def updateWidgets(self) -> None:
        """List the other scans."""
        self.selector.updateWidgets()
        self._button.updateEnabled(
            not self.parameters.result and _("Segment a scan first."),
            not self.selector.scan and _("Load another contrast of this visit, and choose it."),
            self.busyReason,
        )

    def annotateCells(self, result: Result) -> Mapping[StructureId, CellAnnotation]:
        """Return the signal in `result`, while its outlines are those measured."""
        if self._annotations and self._measuredVolumes != listVolumes(result):
            self._annotations = {}
            self.statusBar.setMessage(_("The outlines have changed: measure again."))
        return self._annotations

    def handleResultChanged(self) -> None:
        """Discard the previous result's signal, and its other scan."""
        self._annotations, self.samePersonBox.checked = {}, False
        self.selector.updateWidgets(clear=True)

    def _startMeasuring(self) -> None:
        if not (result := self.parameters.result):
            return

        def showSignal(signal: Signal) -> str:
            from waveletshape.workflows.signal import build_signal_rows  # imports SciPy

            self._measuredVolumes = listVolumes(result)
            self._annotations = {
                key: CellAnnotation("", signal.describe_structure(key), _selectColumns(row))
                for key, row in zip(signal.intensities, build_signal_rows(signal), strict=True)
            }
            if not (keys := [key for key in signal.intensities if key.side != "right"]):
                return _("The structures lie outside that scan's field of view.")
            suffix = _(" Point at the table for the others.") if len(keys) > 1 else ""
            return signal.describe_structure(keys[0]) + suffix

        isSamePerson = self.samePersonBox.checked
        steps = self.logic.measureSignal.steps(result, self.selector.scan, samePerson=isSamePerson)
        self.startTask(steps, showSignal)


def _selectColumns(row: Mapping[str, object]) -> dict[str, object]:
    columns = ("contrast", "normalized", "left_right_ratio")
    return {f"signal_{column}": row[column] for column in columns if column in row}
