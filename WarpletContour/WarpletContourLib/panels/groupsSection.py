"""The section that tests where along their contours groups differ."""

import slicer
from slicer.i18n import tr as _

import warplets
from warplets.applications.groups import ContourStudy
from warplets.reports.group_files import draw_effect
from WaveletSuperquadricLib.widgets.controls import (
    ComboBox,
    ImageLabel,
    Widget,
    createCheckBox,
    createLineEdit,
    createRow,
)
from WaveletSuperquadricLib.widgets.pathField import PathField

from ..logic.curves import CURVE_CLASS
from .section import Context, Section

_MAX_LISTED_EXCLUSIONS = 4


class GroupsSection(Section):
    def __init__(self, context: Context) -> None:
        self._study: ContourStudy | None = None
        super().__init__(context, "groups", _("Compare groups of contours"), collapsed=True)
        self.form.addRow(self._imageLabel.widget)  # last, so that the status bar stays visible

    def buildForm(self, form: Widget) -> None:
        """Add the inputs, the design, the buttons and the choice of map to `form`."""
        toolTip = _("A table of id, x and y. Leave it empty to use the scene's curves by name.")
        self._contoursField = PathField(self, "GroupContours", toolTip, table=True)
        self._tableField = PathField(
            self, "GroupTable", _("A table with an id column."), table=True
        )
        self._optionEdits = {
            name: createLineEdit(f"groups_{name}", toolTip, placeholder)
            for name, toolTip, placeholder in (
                ("test", _("Columns, or interactions such as group:age."), _("such as group")),
                ("covariates", _("Columns to adjust for."), _("such as age, sex")),
            )
        }
        toolTip = _("Put the contours in correspondence, and test where they differ.")
        self._testButton = self.createButton("groups", _("Test"), toolTip, self._startStudy)
        toolTip = _("Write the study's tables and figures to a folder.")
        self._exportButton = self.createButton(
            "exportGroups", _("Export..."), toolTip, self._exportStudy
        )
        self._mapComboBox = ComboBox("groupsMap", _("The effect to show."), self._handleMapChanged)
        toolTip = _("Colour the mean outline only where the corrected p is at most 0.05.")
        self._significantCheckBox = createCheckBox(
            "groupsSignificant", _("Only significant"), toolTip
        )
        self._significantCheckBox.connect("toggled(bool)", lambda _state: self._handleMapChanged())
        self._imageLabel = ImageLabel("groupsImage")
        form.addRow(_("Contours:"), self._contoursField.layout)
        form.addRow(_("Covariates table:"), self._tableField.layout)
        form.addRow(_("Effect of:"), self._optionEdits["test"])
        form.addRow(_("Adjust for:"), self._optionEdits["covariates"])
        form.addRow(createRow(self._testButton, self._exportButton))
        form.addRow(createRow(self._mapComboBox, self._significantCheckBox))

    def updateWidgets(self) -> None:
        """Enable the buttons, and show the choice of map once there is a study."""
        self._contoursField.updateWidgets()
        self._tableField.updateWidgets()
        noTableReason = not self._tableField.path and _("Choose a table of covariates first.")
        self._testButton.updateEnabled(noTableReason, self.busyReason)
        self._exportButton.updateEnabled(not self._study and _("Press Test first."))
        self._mapComboBox.widget.visible = self._significantCheckBox.visible = bool(self._study)

    def _startStudy(self) -> str | None:
        options = {name: lineEdit.text for name, lineEdit in self._optionEdits.items()}
        if not options["test"].strip(" ,"):
            return _("Type the column whose effect to test.")
        sources = self._contoursField.path or slicer.util.getNodesByClass(CURVE_CLASS)
        steps = self.logic.groups.steps(sources, table=self._tableField.path, **options)
        self.startTask(steps, self._showStudy)
        return None

    def _showStudy(self, study: ContourStudy) -> str:
        self._study = study
        self._mapComboBox.setItems({name: name for name in study.maps})
        return self._showMap(study)

    def _handleMapChanged(self) -> None:
        if study := self._study:
            self.runWithErrorDisplay(lambda: self._showMap(study))

    def _showMap(self, study: ContourStudy) -> str:
        """Show the selected map of `study` in the views and in the panel, and describe it."""
        effect = study.maps[self._mapComboBox.currentKey]
        self.logic.showGroupMap(effect, bool(self._significantCheckBox.checked))
        self._imageLabel.setImage(draw_effect(effect))
        exclusions = [f"{caseId}: {reason}" for caseId, reason in study.left_out.items()]
        if exclusions:
            exclusions.insert(0, _("Left out ({count}):").format(count=len(exclusions)))
        return "\n".join(
            [effect.summary, *study.description, *exclusions[: _MAX_LISTED_EXCLUSIONS + 1]]
        )

    def _exportStudy(self) -> str | None:
        if not (
            self._study and (directory := self.context.dialogs.getExistingDirectory(_("Export to")))
        ):
            return None
        warplets.save(self._study, directory)
        return _("Wrote {path}").format(path=directory)
