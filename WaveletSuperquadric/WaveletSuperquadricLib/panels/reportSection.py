"""The section that writes the PDF on the current result."""

from pathlib import Path

from slicer.i18n import tr as _

from ..widgets.controls import Widget, createCheckBox, createRow
from .changeSection import ChangeSection
from .contrastSection import ContrastSection
from .percentileSection import PercentileSection
from .section import Context, Section, findSection


class ReportSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "report", _("Report"))

    def buildForm(self, form: Widget) -> None:
        """Add the button and the check box to `form`."""
        toolTip = _("Write a PDF, with the scans that are chosen under Change and Contrast.")
        self._button = self.createButton(
            "writeReport", _("Save PDF..."), toolTip, self._startWriting
        )
        toolTip = _("Show the patient's name and id, the scan's name and the dates.")
        self._identifiersBox = createCheckBox("identifiers", _("Include identifiers"), toolTip)
        form.addRow(createRow(self._button, self._identifiersBox))

    def updateWidgets(self) -> None:
        """Enable the button if there is a result."""
        noResultReason = not self.parameters.result and _("Segment a scan first.")
        self._button.updateEnabled(noResultReason, self.busyReason)

    def _startWriting(self) -> None:
        sections, result = self.context.sections, self.parameters.result
        percentiles = findSection(sections, PercentileSection)
        change, contrast = (
            findSection(sections, ChangeSection),
            findSection(sections, ContrastSection),
        )
        percentiles.storeTypedText()
        change.storeTypedText()
        text = self.context.dialogs.getSaveFileName(
            _("Save the report"), "report.pdf", _("PDF (*.pdf)")
        )
        if not (text and result):
            return
        steps = self.logic.writeReport.steps(
            result,
            Path(text if text.lower().endswith(".pdf") else f"{text}.pdf"),
            [*filter(None, [change.selector.scan])],
            [*filter(None, [contrast.selector.scan])],
            norms=percentiles.referencePath,
            samePerson=change.samePersonBox.checked or contrast.samePersonBox.checked,
            identifiers=self._identifiersBox.checked,
        )
        self.startTask(steps, lambda path: _("Wrote {path}").format(path=path))
