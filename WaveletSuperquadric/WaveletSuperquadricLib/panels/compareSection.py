"""The section for group analysis: volumes, maps on the mean shape, modes, and the report."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import qt
from slicer.i18n import tr as _

from waveletshape.reports.figure_formats import DEFAULT_FIGURE_FORMAT, NO_FIGURES
from waveletshape.statistics.options import OTHER_SIDE
from waveletshape.statistics.study import Study
from waveletshape.workflows.compare import HEAD_SIZE_COLUMN
from waveletshape.workflows.study_files import REPORT_FILE

from ..logic.groupStudies import listMapKinds
from ..widgets.controls import (
    ComboBox,
    Slider,
    Widget,
    createCheckBox,
    createCollapsedGroupBox,
    createLabel,
    createLineEdit,
    createRow,
    setMessage,
)
from ..widgets.pathField import PathField
from .labelFields import LabelFields
from .section import Context, Section

STUDY_DIRECTORY = "study"
_MODE_COUNT = 3
_MAX_MODE_SCORE = 3  # standard deviations
_MAX_LISTED_EXCLUSIONS = 6


class CompareSection(Section):
    def __init__(self, context: Context) -> None:
        self._study: Study | None = None
        super().__init__(context, "compare", _("Compare volumes and shapes"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the analysis options, the button and the display controls to `form`."""
        toolTip = _(
            "A table with an id column. Leave it empty to use the columns of the scans' table."
        )
        self._tableField = PathField(self, "CompareTable", toolTip, table=True)
        self._optionEdits = {
            name: createLineEdit(f"compare_{name}", toolTip, placeholder)
            for name, toolTip, placeholder in (
                ("test", _("Columns, or interactions such as group:age."), _("such as group, age")),
                ("reference", _("That column's value for the controls."), _("automatic")),
                ("covariates", _("Columns to adjust for."), _("such as age, sex")),
                ("categorical", _("Columns to read as groups, as they are."), _("automatic")),
                ("numeric", _("Columns to read as numbers, as they are."), _("automatic")),
                ("patient", _("One case's id, or its results folder."), _("none")),
                ("structure", _("The structures to analyse."), _("all")),
                ("subject", _("The column that says whose visit a scan is."), _("person")),
                ("against", _("Another case's id, or other-side."), _("the controls")),
            )
        }
        toolTip = _("Untick to scale every shape to one volume first.")
        self._sizeCheckBox = createCheckBox("compareSize", _("Size counts"), toolTip, checked=True)
        toolTip = _("Add the intracranial volume, icv_mm3, to the covariates.")
        self._headSizeCheckBox = createCheckBox("compareHeadSize", _("Head size"), toolTip)
        toolTip = _("Test clusters by threshold-free cluster enhancement, besides single vertices.")
        self._tfceCheckBox = createCheckBox("compareTfce", _("TFCE"), toolTip, checked=True)
        self._figuresComboBox = ComboBox("compareFigures", _("Figures for print need matplotlib."))
        self._figuresComboBox.setItems(
            {
                DEFAULT_FIGURE_FORMAT: _("PNG and PDF"),
                "svg": _("PNG and SVG"),
                NO_FIGURES: _("None"),
            }
        )
        toolTip = _("A review.csv from the review page, unless it is in the results folder.")
        self._reviewField = PathField(self, "CompareReview", toolTip, table=True)
        toolTip = _("Open the latest study's report in the web browser.")
        self._reportButton = self.createButton(
            "compareReport", _("Report"), toolTip, self._openReport
        )
        toolTip = _("Test the volumes and shapes, and write the report.")
        self._compareButton = self.createButton("compare", _("Compare"), toolTip, self._runAnalysis)
        form.addRow(_("Covariates table:"), self._tableField.layout)
        form.addRow(_("Effect of:"), self._optionEdits["test"])
        form.addRow(_("Controls:"), self._optionEdits["reference"])
        form.addRow(
            _("Adjust for:"), createRow(self._optionEdits["covariates"], self._headSizeCheckBox)
        )
        optionsGroup, optionsForm = createCollapsedGroupBox("compareOptionsBox", _("More options"))
        optionsForm.addRow(_("Structures:"), self._optionEdits["structure"])
        optionsForm.addRow(_("Visits of:"), self._optionEdits["subject"])
        optionsForm.addRow(_("Categorical:"), self._optionEdits["categorical"])
        optionsForm.addRow(_("Numeric:"), self._optionEdits["numeric"])
        optionsForm.addRow(_("Decisions:"), self._reviewField.layout)
        optionsForm.addRow(_("Figures:"), self._figuresComboBox.widget)
        optionsForm.addRow(createRow(self._sizeCheckBox, self._tfceCheckBox))
        patientGroup, patientForm = createCollapsedGroupBox("patientBox", _("Or map one patient"))
        patientForm.addRow(_("Patient:"), self._optionEdits["patient"])
        patientForm.addRow(_("Against:"), self._optionEdits["against"])
        title = _("Or use your own labels, not the results")
        labelsGroup, labelsForm = createCollapsedGroupBox("labelsBox", title)
        toolTip = _("A folder of label maps or FreeSurfer subjects, or a table of id and label.")
        self._labelPathField = PathField(self, "CompareLabels", toolTip, directory=True, table=True)
        labelsForm.addRow(_("Labels:"), self._labelPathField.layout)
        self._labelFields = LabelFields("compare", self, labelsForm)
        form.addRow(optionsGroup)
        form.addRow(patientGroup)
        form.addRow(labelsGroup)
        form.addRow(createRow(self._compareButton, self._reportButton))
        self._buildDisplayGroup(form)

    def _buildDisplayGroup(self, form: Widget) -> None:
        updateMap = partial(self._updateDisplay, self._showMap)
        updateModes = partial(self._updateDisplay, self._showModes)
        self._mapComboBox = ComboBox("compareMap", _("The map to show in 3D."), updateMap)
        self._kindComboBox = ComboBox("compareKind", _("What the colours stand for."), updateMap)
        toolTip = _("Whose modes the sliders move.")
        self._levelComboBox = ComboBox("compareScale", toolTip, updateModes)
        self._modeSliders = [
            Slider(f"mode{number}", _("In standard deviations."), updateModes, " SD")
            for number in range(1, _MODE_COUNT + 1)
        ]
        self._legendLabel = createLabel("compareLegend")
        title = _("Maps and modes")
        self._displayGroup, displayForm = createCollapsedGroupBox("compareDisplay", title)
        self._displayGroup.collapsed = False
        displayForm.addRow(self._mapComboBox.widget)
        displayForm.addRow(self._kindComboBox.widget)
        displayForm.addRow(_("Modes of:"), self._levelComboBox.widget)
        for number, slider in enumerate(self._modeSliders, start=1):
            slider.setValueAndRange(0, -_MAX_MODE_SCORE, _MAX_MODE_SCORE)
            displayForm.addRow(_("Mode {number}:").format(number=number), slider.widget)
        displayForm.addRow(self._legendLabel)
        form.addRow(self._displayGroup)

    def updateWidgets(self) -> None:
        """Enable the button, and show the display controls once there is a study."""
        for field in (self._tableField, self._reviewField, self._labelPathField):
            field.updateWidgets()
        hasReport = (self._studyDirectory / REPORT_FILE).is_file()
        self._reportButton.updateEnabled(not hasReport and _("Press Compare first."))
        self._compareButton.updateEnabled(
            not self.parameters.getText("CohortOut") and _("Choose a results folder above first."),
            bool(self._labelPathField.path) and self._labelFields.disabledReason,
            self.busyReason,
        )
        self._displayGroup.visible = self._study is not None

    @property
    def _studyDirectory(self) -> Path:
        return Path(self.parameters.getText("CohortOut"), STUDY_DIRECTORY)

    def _openReport(self) -> str:
        path = (self._studyDirectory / REPORT_FILE).absolute()
        isOpen = qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
        return "" if isOpen else _("No browser started: open {path} yourself.").format(path=path)

    def _runAnalysis(self) -> None:
        options = {name: lineEdit.text.strip() for name, lineEdit in self._optionEdits.items()}
        if options["against"].casefold().replace(" ", "-") == OTHER_SIDE:
            options["against"] = OTHER_SIDE
        for name in ("categorical", "numeric"):
            options[name] = options[name].split(",")
        isAdjusted = self._headSizeCheckBox.checked
        options["covariates"] = [options["covariates"], HEAD_SIZE_COLUMN if isAdjusted else ""]
        figureFormat = self._figuresComboBox.currentKey
        if figureFormat != NO_FIGURES and not find_spec("matplotlib"):
            self.context.dialogs.installPackage("matplotlib>=3.8")  # else the study has a warning
        labelOptions = {
            "label": self._labelFields.labelValues,
            "side": self._labelFields.side,
            "mirror_label": self._labelFields.mirrorValues,
        }
        cohortDirectory = Path(self.parameters.getText("CohortOut"))
        labelPath, studyDirectory = self._labelPathField.path, self._studyDirectory
        steps = self.logic.compare.steps(
            labelPath or cohortDirectory,
            studyDirectory,
            table=self._tableField.path,
            review=self._reviewField.path,
            figures=figureFormat,
            tfce=bool(self._tfceCheckBox.checked),
            keep_size=bool(self._sizeCheckBox.checked),
            **options,
            **(labelOptions if labelPath else {}),
        )
        self.startTask(steps, partial(self._showStudy, studyDirectory))

    def _showStudy(self, studyDirectory: Path, study: Study) -> str:
        self._study = study
        kindNames = {
            "effect": _("Effect"),
            "significant": _("Effect, where significant"),
            "p_tfce": _("Family-wise p value by TFCE"),
            "p_fwe": _("Family-wise p value"),
            "p_fdr": _("False discovery rate"),
        }
        self._mapComboBox.setItems({name: name for name in study.maps})
        kinds = [kind for shapeMap in study.maps.values() for kind in listMapKinds(shapeMap)]
        self._kindComboBox.setItems({kind: kindNames[kind] for kind in kinds})
        self._mapComboBox.widget.visible = self._kindComboBox.widget.visible = bool(study.maps)
        self._levelComboBox.setItems(
            {
                f"{side} {level}": ("" if side == "all" else f"{side}, ")
                + (_("wavelet level {level}").format(level=level) if level else _("all scales"))
                for side, analysis in study.sides.items()
                for level in range(len(analysis.modes))
            }
        )
        for slider in self._modeSliders:
            slider.setValueAndRange(0, -_MAX_MODE_SCORE, _MAX_MODE_SCORE)
            slider.widget.enabled = bool(self._levelComboBox.currentKey)
        legend = self._showMap(study) if study.maps else self._showModes(study)
        setMessage(self._legendLabel, legend)
        lines = [_("The files are in {folder}.").format(folder=studyDirectory)]
        lines += study.description
        if exclusions := [f"{caseId}: {reason}" for caseId, reason in study.left_out.items()]:
            lines.append(_("Left out ({count}; see left-out.csv):").format(count=len(exclusions)))
        return "\n".join(lines + exclusions[:_MAX_LISTED_EXCLUSIONS])

    def _updateDisplay(self, showStudy: Callable[[Study], str]) -> None:
        if study := self._study:
            self.runWithErrorDisplay(lambda: setMessage(self._legendLabel, showStudy(study)))

    def _showMap(self, study: Study) -> str:
        """Show the selected map of `study` in 3D, and return its legend."""
        shapeMap, kind = study.maps[self._mapComboBox.currentKey], self._kindComboBox.currentKey
        self.logic.showMap(shapeMap, kind)
        if kind.startswith("p_"):
            colorScale = _("Purple is 1, green 0.01, and yellow 0.001 or less.")
        else:
            text = _("Blue is {limit:.2g} {unit} inward, and red as far outward.")
            colorScale = text.format(limit=abs(shapeMap.effect).max(), unit=shapeMap.unit)
        (analysis,) = (item for item in study.sides.values() if shapeMap in item.maps)
        volumeLines = [
            f"{effect.part or _('Volume')}: {effect.summary.removeprefix(f'{effect.name}: ')}"
            for effect in analysis.volumes
            if effect.name == shapeMap.name
        ]
        return "\n".join([f"{shapeMap.summary}. {colorScale}", *volumeLines])

    def _showModes(self, study: Study) -> str:
        """Show the mean shape of `study`, displaced by the sliders' scores; return the legend."""
        side, level = self._levelComboBox.currentKey.rsplit(maxsplit=1)
        modesByLevel = study.sides[side].modes
        modes, totalVariance = modesByLevel[int(level)], modesByLevel[0].total_variance
        self.logic.showModes(modes, [slider.value for slider in self._modeSliders])
        percentages = ", ".join(
            f"{variance / totalVariance:.0%}" for variance in modes.variances[:_MODE_COUNT]
        )
        return _("These modes hold {shares} of all variation.").format(shares=percentages)
