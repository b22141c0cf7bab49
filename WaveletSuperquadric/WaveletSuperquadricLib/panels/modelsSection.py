"""The section that lists, imports and exports models, and sets the library's directory."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from waveletshape.models.model import Model
from waveletshape.workflows.library import Library

from ..logic.moduleLogic import LIBRARY_SETTING
from ..widgets.controls import ComboBox, Widget, createLabel, createRow, setMessage
from .section import Context, Section


class ModelsSection(Section):
    def __init__(self, context: Context) -> None:
        self._describedPath: Path | None = None
        super().__init__(context, "models", _("Load and share models"), collapsed=True)

    def buildForm(self, form: Widget) -> None:
        """Add the model selector, its description, the buttons and the directory to `form`."""
        toolTip = _("The model to describe or to share.")
        self._modelComboBox = ComboBox("libraryModel", toolTip, self.context.scheduleRefresh)
        self._descriptionLabel = createLabel("aboutModel")
        self._directoryLabel = createLabel("libraryFolder")
        toolTip = _("Accepted cases hold parts of your scans: keep this folder safe.")
        self._directoryLabel.toolTip = toolTip
        toolTip = _("Add a model file that someone gave you.")
        self._loadButton = self.createButton(
            "loadModel", _("Load and use a model..."), toolTip, self._loadModel
        )
        toolTip = _(
            "Write this model as one file. It holds no names, but the mean of its training scans "
            "around the structure: from one or a few subjects, that is patient data."
        )
        self._saveButton = self.createButton(
            "saveModel", _("Save to share..."), toolTip, self._saveModel
        )
        toolTip = _("Use another folder for accepted cases and models. Nothing is moved.")
        self._directoryButton = self.createButton(
            "changeLibrary", _("Change..."), toolTip, self._selectLibraryDirectory
        )
        form.addRow(_("Model:"), self._modelComboBox.widget)
        form.addRow(self._descriptionLabel)
        form.addRow(createRow(self._loadButton, self._saveButton))
        directoryRow = createRow(self._directoryLabel, self._directoryButton)
        directoryRow.setStretch(0, 1)
        form.addRow(_("Kept in:"), directoryRow)

    def updateWidgets(self) -> None:
        """List the library's models, and describe the selected one if it has changed."""
        library = self.logic.library
        paths = library.list_models()
        self._modelComboBox.setItems({name: name for name in paths})
        self._directoryLabel.text = str(library.directory)
        self._directoryButton.updateEnabled(self.busyReason)
        name = self._modelComboBox.currentKey
        if paths[name] != self._describedPath:
            self._describedPath = paths[name]
            setMessage(self._descriptionLabel, "")  # in case loading raises
            setMessage(self._descriptionLabel, _describeModel(library.load_model(name)))

    def _loadModel(self) -> str | None:
        if not (path := self.context.dialogs.getOpenFileName(_("Load a model"), _getNameFilter())):
            return None
        name = self.logic.loadModel(path)
        self.selectModel(name)
        self._modelComboBox.setItems({name: name for name in self.logic.models()}, name)
        return _("Loaded '{name}'. It is now the model that Segment uses.").format(name=name)

    def _saveModel(self) -> str | None:
        name, dialogs = self._modelComboBox.currentKey, self.context.dialogs
        if not (path := dialogs.getSaveFileName(_("Save"), f"{name}.wsm", _getNameFilter())):
            return None
        self.logic.saveModel(name, path)
        return _("Saved {path}").format(path=path)

    def _selectLibraryDirectory(self) -> None:
        title = _("Folder for accepted cases and models")
        if directory := self.context.dialogs.getExistingDirectory(title):
            qt.QSettings().setValue(LIBRARY_SETTING, directory)
            self.logic.library = Library(Path(directory))


def _describeModel(model: Model) -> str:
    """List the structures' names and, in the same order, their numbers of training cases."""
    names = ", ".join(structure.name for structure in model.structures)
    if model.brain_predictor:
        text = _("Finds, in any contrast: {name}. Trained on synthetic scans. {credit}")
        return text.format(name=names, credit=model.credit)
    counts = ", ".join(str(structure.shape_model.count) for structure in model.structures)
    text = _("Finds: {name}. Training cases: {count}. {credit}")
    return text.format(name=names, count=counts, credit=model.credit)


def _getNameFilter() -> str:
    return _("WaveletShape models (*.wsm)")
