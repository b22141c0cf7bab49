"""A line edit for a path, with browse buttons, stored in the parameter node."""

from functools import partial
from pathlib import Path

from slicer.i18n import tr as _

from .base import AnySection
from .controls import createLineEdit, createRow


class PathField:
    """Has a browse button for a `directory`, for a `table` file, or for both.

    `name` is its object name and its key in the parameter node.
    """

    def __init__(
        self,
        section: AnySection,
        name: str,
        toolTip: str,
        *,
        directory: bool = False,
        table: bool = False,
    ) -> None:
        self._section, self._name = section, name
        self._lineEdit = createLineEdit(name, toolTip)
        self._lineEdit.connect("editingFinished()", lambda: self._storePath(self._lineEdit.text))
        buttons = [
            section.createButton(f"{name}{kind}", text, toolTip, partial(self._selectPath, kind))
            for kind, text, isAccepted in (
                ("Folder", _("Folder..."), directory),
                ("Table", _("Table..."), table),
            )
            if isAccepted
        ]
        self.layout = createRow(self._lineEdit, *buttons)

    @property
    def path(self) -> Path | None:
        text = self._section.parameters.getText(self._name)
        return Path(text) if text else None

    def updateWidgets(self) -> None:
        """Show the stored path, unless the user is editing the text."""
        if not self._lineEdit.focus:
            self._lineEdit.text = self._section.parameters.getText(self._name)

    def _selectPath(self, kind: str) -> None:
        dialogs, title = self._section.context.dialogs, _("Choose")
        if kind == "Folder":
            text = dialogs.getExistingDirectory(title)
        else:
            text = dialogs.getOpenFileName(title, _("Tables (*.csv *.tsv)"))
        if text:
            self._lineEdit.text = text
            self._storePath(text)

    def _storePath(self, text: str) -> None:
        # Windows' "Copy as path" adds quotes.
        text = text.strip().strip('"')
        self._section.parameters.setText(self._name, text and str(Path(text).expanduser()))
        self._section.context.scheduleRefresh()
