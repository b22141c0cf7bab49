"""The driver of the WaveletSuperquadric panel."""

from collections.abc import Iterator
from contextlib import contextmanager

from waveletshape.workflows.library import Library

from ..logic.result import Result
from ..widgets.controls import Widget
from .driver import Driver
from .phantoms import addPairedResult

_COLUMNS = ("structure", "left", "right", "asymmetry", "quality")


class ScanDriver(Driver):
    """The driver of the WaveletSuperquadric panel."""

    @property
    def result(self) -> Result:
        """The panel's current result, which must exist."""
        result: Result | None = self.panel.context.parameters.result
        assert result, f"There is no result: {self['segmentMessage'].text}"
        return result

    def addResult(self, scanName: str, rightScale: float = 1.1) -> Result:
        """Return `addPairedResult` of `scanName` and `rightScale`, once the panel shows it."""
        addPairedResult(scanName, rightScale)
        self.waitUntilIdle()
        return self.result

    def getCell(self, rowIndex: int, column: str) -> Widget:
        """Return the result table's item in the row `rowIndex` and the named `column`."""
        return self["results"].item(rowIndex, _COLUMNS.index(column))

    def getCellText(self, rowIndex: int, column: str) -> str:
        """Return the text of `getCell` for `rowIndex` and `column`."""
        return str(self.getCell(rowIndex, column).text())

    def clickCell(self, rowIndex: int, column: str) -> None:
        """Click the result table in the row `rowIndex` and the named `column`."""
        self["results"].cellClicked(rowIndex, _COLUMNS.index(column))
        self.waitUntilIdle()

    @contextmanager
    def protectUserFiles(self) -> Iterator[None]:
        """Replace the user's library by a temporary one, and choose the hippocampus model."""
        parameters = self.panel.context.parameters
        userLibrary, self.logic.library = self.logic.library, Library(self.directory)
        userModelName, parameters.modelName = parameters.modelName, "hippocampus"
        try:
            yield
        finally:
            self.logic.library, parameters.modelName = userLibrary, userModelName
