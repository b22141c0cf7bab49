"""The section that exports a cohort's results, or its study's maps, for other programs."""

from importlib.util import find_spec
from pathlib import Path

from slicer.i18n import tr as _

from waveletshape.io.export_names import EXPORT_FORMATS, needs_nibabel
from waveletshape.workflows.export import Export

from ..widgets.controls import ComboBox, Widget, createRow
from .compareSection import STUDY_DIRECTORY
from .section import Context, Section


class ExportSection(Section):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "cohortExport", _("Export for other programs"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the choices of content and format, and the button, to `form`."""
        self._sourceComboBox = ComboBox("cohortExportSource", _("What to export."))
        self._sourceComboBox.setItems({".": _("All cases"), STUDY_DIRECTORY: _("The study's maps")})
        self._formatComboBox = ComboBox("cohortExportFormat", _("The format of the files."))
        self._formatComboBox.setItems({name: name for name in EXPORT_FORMATS})
        toolTip = _("Choose a folder, and write the files there.")
        self._button = self.createButton("cohortExport", _("Export..."), toolTip, self._startExport)
        form.addRow(createRow(self._sourceComboBox, self._formatComboBox, self._button))

    def updateWidgets(self) -> None:
        """Enable the button once there is a results directory."""
        hasResults = self.parameters.getText("CohortOut")
        self._button.updateEnabled(
            not hasResults and _("Choose a results folder first."), self.busyReason
        )

    def _startExport(self) -> None:
        dialogs, formatName = self.context.dialogs, self._formatComboBox.currentKey
        if needs_nibabel([formatName]) and not find_spec("nibabel"):
            dialogs.installPackage("nibabel>=5.2")  # else the export says that it needs it
        if directory := dialogs.getExistingDirectory(_("Export to")):
            source = Path(self.parameters.getText("CohortOut"), self._sourceComboBox.currentKey)
            self.startTask(
                self.logic.exportDirectory.steps(source, directory, formatName), _describeExport
            )


def _describeExport(export: Export) -> str:
    errors = dict.fromkeys(f"{row['id']}: {row['error']}" for row in export.rows if row["error"])
    return "\n".join([_("Wrote {count} files.").format(count=len(export.paths)), *errors])
