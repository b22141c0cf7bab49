"""The section that compares the current result with healthy controls."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from waveletshape.clinical.demographics import Demographics, find_cell
from waveletshape.core.errors import InputError
from waveletshape.serialization.percentile_cells import build_percentile_cells
from waveletshape.serialization.reference_files import load_reference
from waveletshape.structures import StructureId

from ..logic.patientDetails import readPatientCells
from ..logic.result import Result
from ..widgets.controls import ComboBox, Widget, createLabel, createRow
from .patientFields import DetailField
from .section import CellAnnotation, Context, Section

if TYPE_CHECKING:
    from waveletshape.clinical.percentiles import Percentiles
    from waveletshape.workflows.norms import FittedReference

_REFERENCE_PARAMETER = "Reference"


class PercentileSection(Section):
    def __init__(self, context: Context) -> None:
        self._percentiles: Percentiles | None = None
        super().__init__(context, "percentile", _("Percentile"))

    def buildForm(self, form: Widget) -> None:
        """Add the age, the sex, the reference and the buttons to `form`."""
        self._ageField = DetailField(self, "age", "age", lambda: self.parameters.scan)
        self._ageField.widget.maximumWidth = 60
        self._sexBox = ComboBox("sex", _("The patient's sex."), self._storeSex)
        toolTip = _("The healthy controls to compare with.")
        self._referenceBox = ComboBox("reference", toolTip, self._storeReference)
        toolTip = _("Add percentiles to the table, and colour the surfaces where they are unusual.")
        self._scoreButton = self.createButton(
            "percentiles", _("Percentiles"), toolTip, self._startScoring
        )
        toolTip = _("Use a reference file of your site.")
        loadButton = self.createButton(
            "loadNorms", _("Load reference..."), toolTip, self._loadReference
        )
        toolTip = _("Fit a reference to a cohort's results: healthy controls with age and sex.")
        self._fitButton = self.createButton(
            "fitNorms", _("Fit reference..."), toolTip, self._startFitting
        )
        ageLabel = createLabel(text=_("Age"))
        form.addRow(createRow(ageLabel, self._ageField.widget, self._sexBox, self._referenceBox))
        form.addRow(createRow(self._scoreButton, loadButton, self._fitButton, isCompact=True))

    @property
    def referencePath(self) -> Path | None:
        """The chosen reference file, or None for the model's own reference."""
        text = self.parameters.getText(_REFERENCE_PARAMETER)
        return Path(text) if text else None

    def storeTypedText(self) -> None:
        """Store an age that is still being typed."""
        self._ageField.storeText()

    def updateWidgets(self) -> None:
        """Show the scan's age and sex, and the reference."""
        scan, sex, path = self.parameters.scan, None, self.referencePath
        self._ageField.updateWidgets()
        with suppress(InputError):  # the button reports it
            cells = readPatientCells(scan) if scan else {}
            sex = Demographics.from_values(None, find_cell(cells, "sex")).sex
        self._sexBox.setItems({"": _("Sex"), "female": _("Female"), "male": _("Male")}, sex or "")
        self._sexBox.widget.enabled = bool(scan)
        items = {"": _("Built-in controls")} | ({str(path): path.stem} if path else {})
        self._referenceBox.setItems(items, str(path or ""))
        noResultReason = not self.parameters.result and _("Segment a scan first.")
        self._scoreButton.updateEnabled(noResultReason, self.busyReason)
        self._fitButton.updateEnabled(self.busyReason)

    def annotateCells(self, result: Result) -> Mapping[StructureId, CellAnnotation]:
        """Return the percentiles of the volumes that `result` has now, once they were asked for."""
        if not (stored := self._percentiles):
            return {}
        from waveletshape.clinical.percentiles import score_volumes  # imports SciPy

        try:
            demographics = Demographics.from_cells(readPatientCells(result.volumeNode))
        except InputError:
            return {}
        volumesMm3 = {s.structureId: volume for s in result.sides if (volume := s.volumeMm3)}
        subject = replace(stored.subject, demographics=demographics)
        percentiles = score_volumes(stored.reference, subject, volumesMm3)
        template = _("Percentile {score}; controls have {low:.2f} to {high:.2f} mL. {reference}.")
        return {
            key: CellAnnotation(
                f"P{score}",
                template.format(
                    score=score,
                    low=score.normal_range[0] / 1000,
                    high=score.normal_range[1] / 1000,
                    reference=score.reference,
                ),
                build_percentile_cells(percentiles, key),
            )
            for key, score in percentiles.volumes.items()
        }

    def handleResultChanged(self) -> None:
        """Discard the previous result's percentiles."""
        self._percentiles = None

    def _storeSex(self) -> None:
        if scan := self.parameters.scan:
            self.logic.setPatient(scan, sex=self._sexBox.currentKey)
            self.context.scheduleRefresh()

    def _storeReference(self) -> None:
        self._selectReference(self._referenceBox.currentKey)

    def _selectReference(self, path: str) -> None:
        self.parameters.setText(_REFERENCE_PARAMETER, path)
        self._percentiles = None
        self.statusBar.setMessage("")
        self.context.scheduleRefresh()

    def _startScoring(self) -> None:
        self.storeTypedText()
        if not (result := self.parameters.result):
            return

        def showPercentiles(percentiles: Percentiles) -> str:
            if not (percentiles.volumes and percentiles.reference):
                raise InputError(_("No percentiles. {reason}").format(reason=percentiles.note))
            if result != self.parameters.result:
                return ""
            self._percentiles = percentiles
            if percentiles.surface_z_scores:
                self.logic.showPercentileMap(result, percentiles)
            return f"{percentiles.reference.describe_controls()}. {percentiles.note}".strip()

        self.startTask(
            self.logic.computePercentiles.steps(result, self.referencePath), showPercentiles
        )

    def _loadReference(self) -> str:
        path = self.context.dialogs.getOpenFileName(_("Load a reference"), _("References (*.json)"))
        if not path:
            return ""
        description = load_reference(path).describe_controls()
        self._selectReference(path)
        return description

    def _startFitting(self) -> None:
        dialogs = self.context.dialogs
        if not (directory := dialogs.getExistingDirectory(_("The results of healthy controls"))):
            return
        path = dialogs.getSaveFileName(
            _("Save the reference"), "norms.json", _("References (*.json)")
        )

        def selectReference(fitted: FittedReference) -> str:
            self._selectReference(path)
            parts = [f"{fitted.reference.describe_controls()}.", *fitted.warnings[:1]]
            for caseId, reason in list(fitted.left_out.items())[:1]:
                text = _("{count} left out, such as {case}: {reason}")
                parts.append(text.format(count=len(fitted.left_out), case=caseId, reason=reason))
            return " ".join(parts)

        if path:
            self.startTask(
                self.logic.fitNorms.steps(directory, path, Path(path).stem), selectReference
            )
