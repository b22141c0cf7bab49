"""The controls that the patient's tools share."""

from __future__ import annotations

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from waveletshape.clinical.demographics import find_cell

from ..logic.patientDetails import readPatientCells
from ..logic.result import Result
from ..mrml.nodes import Node
from ..mrml.volumes import isScan
from ..widgets.controls import ComboBox, Widget, createCheckBox, createLineEdit
from .section import Section


class DetailField:
    """A line edit for the `field` of the scan that `getScan` returns: its age or its date."""

    def __init__(
        self, section: Section, name: str, field: str, getScan: Callable[[], Node | None]
    ) -> None:
        self._section, self._field, self._getScan = section, field, getScan
        self._scan: Node | None = None
        self._shownText = ""
        toolTip = _("From DICOM or BIDS, unless you type another. It is saved with the scene.")
        placeholder = _("years") if field == "age" else _("YYYY-MM-DD")
        self.widget = createLineEdit(name, toolTip, placeholder)
        self.widget.connect(
            "editingFinished()", lambda: section.runWithErrorDisplay(self.storeText)
        )

    def storeText(self) -> None:
        """Store what was typed on the scan that it was typed for; raise if it is unreadable."""
        if self._scan and self.widget.text != self._shownText:
            self._section.logic.setPatient(self._scan, **{self._field: self.widget.text})
            self._shownText = self.widget.text
            self._section.context.scheduleRefresh()

    def updateWidgets(self) -> None:
        """Show the scan's value, but keep a text that was typed for it and not yet stored."""
        scan = self._getScan()
        if scan != self._scan or self.widget.text == self._shownText:
            self._shownText = find_cell(readPatientCells(scan), self._field) if scan else ""
            self._scan = scan
            if self.widget.text != self._shownText:
                self.widget.text = self._shownText
        self.widget.enabled = bool(scan)


class OtherScanSelector:
    """A choice among the scans other than the selected one. It starts with none."""

    def __init__(self, section: Section, name: str, toolTip: str) -> None:
        self._section = section
        self._comboBox = ComboBox(name, toolTip, section.context.scheduleRefresh)
        self.widget = self._comboBox.widget

    @property
    def scan(self) -> Node | None:
        key = self._comboBox.currentKey
        return slicer.mrmlScene.GetNodeByID(key) if key else None

    def updateWidgets(self, *, clear: bool = False) -> None:
        """List the scans; with `clear`, select none."""
        scans = filter(isScan, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
        items = {s.GetID(): s.GetName() for s in scans if s != self._section.parameters.scan}
        self._comboBox.setItems({"": _("Choose a scan")} | items, "" if clear else None)


def createSamePersonBox(name: str) -> Widget:
    """Return the check box, with the object `name`, that overrides the test of identity."""
    toolTip = _("Go on although the anatomy differs, as after surgery or in a very poor scan.")
    return createCheckBox(name, _("Same person"), toolTip)


def listVolumes(result: Result) -> list[float | None]:
    """Return the volumes of `result`, which change with any correction."""
    return [side.volumeMm3 for side in result.sides]
