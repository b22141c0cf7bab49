"""The base classes, specialised for this module's logic and parameters."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import qt
import slicer
from slicer.i18n import tr as _

from waveletshape.core import defaults
from waveletshape.structures import StructureId

from ..logic.moduleLogic import WaveletSuperquadricLogic, getLibraryDirectory
from ..logic.result import Result
from ..logic.scanParameters import ScanParameters
from ..widgets.base import BaseContext, BaseSection
from ..widgets.controls import ComboBox

_DEFAULT_MODEL = defaults.BRAIN_MODEL  # a clinical scan may have any contrast
_MODEL_SETTING = "WaveletShape/Model"

type Context = BaseContext[WaveletSuperquadricLogic, ScanParameters]


class CellAnnotation(NamedTuple):
    """A few characters of `text` after a volume in the result table, and a line of its `toolTip`.

    `columns` are added to that structure's row when the table is copied or exported.
    """

    text: str
    toolTip: str
    columns: Mapping[str, object]


class Section(BaseSection[WaveletSuperquadricLogic, ScanParameters]):
    """A section of the WaveletSuperquadric panel."""

    def annotateCells(self, result: Result) -> Mapping[StructureId, CellAnnotation]:
        """Return what this section adds to the table of `result`, even while it is not shown."""
        return {}

    def handleResultChanged(self) -> None:
        """Discard what belongs to the previous scan or result, when another is selected."""

    @property
    def modelName(self) -> str:
        """The selected model's name in the library."""
        name = self.parameters.modelName
        return name if name in self.logic.models() else _DEFAULT_MODEL

    def selectModel(self, name: str) -> None:
        """Make `name` the model that Segment uses, also after Slicer is restarted."""
        self.parameters.modelName = name
        if self.logic.library.directory == getLibraryDirectory():  # a name belongs to its library
            qt.QSettings().setValue(_MODEL_SETTING, name)
        self.context.scheduleRefresh()

    @property
    def noScanReason(self) -> str:
        """The reason for `Button.updateEnabled` while no scan is selected; otherwise empty."""
        return "" if self.parameters.scan else _("Load a scan first.")


class ModelSelector:
    """A combo box in `section`, with the object `name`, of the model that Segment uses."""

    def __init__(self, name: str, section: Section) -> None:
        toolTip = _("What to find. brain takes any contrast; hippocampus needs a T1 scan.")
        self._section = section
        self._comboBox: ComboBox = ComboBox(
            name, toolTip, lambda: section.selectModel(self._comboBox.currentKey)
        )
        self.widget = self._comboBox.widget

    def updateWidgets(self) -> None:
        """List the library's models."""
        names = self._section.logic.models()
        self._comboBox.setItems({name: name for name in names}, self._section.modelName)


def readModelSetting() -> str:
    """Return the name of the model that the user last chose."""
    return str(slicer.util.settingsValue(_MODEL_SETTING, _DEFAULT_MODEL))


def findSection[S: Section](sections: Iterable[object], sectionClass: type[S]) -> S:
    """Return the instance of `sectionClass` among `sections`."""
    return next(section for section in sections if isinstance(section, sectionClass))
