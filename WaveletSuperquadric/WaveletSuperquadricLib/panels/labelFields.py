"""Form fields for a side, and for the label values that define a structure."""

from slicer.i18n import tr as _

from waveletshape.core.parsing import parse_labels

from ..widgets.controls import ComboBox, Widget, createLineEdit
from .section import Section


class LabelFields:
    """Rows of `form` for a structure's values in label files, its side and the other side's values.

    `name` prefixes their object names.
    """

    def __init__(self, name: str, section: Section, form: Widget) -> None:
        toolTip = _("The values or segment names that together make the structure, such as 1,2.")
        self._labelEdit = createLineEdit(f"{name}Label", toolTip, _("all but 0"))
        self._sideComboBox = createSideComboBox(f"{name}Side", section)
        toolTip = _(
            "If the files show the other side too: its values. Each scan then counts twice."
        )
        self._mirrorEdit = createLineEdit(f"{name}Mirror", toolTip, _("none"))
        form.addRow(_("Label values:"), self._labelEdit)
        form.addRow(_("Side:"), self._sideComboBox.widget)
        form.addRow(_("Other side's values:"), self._mirrorEdit)

    @property
    def disabledReason(self) -> str:
        """The reason for `Button.updateEnabled` while no side is selected; otherwise empty."""
        return "" if self._sideComboBox.currentKey else _("Say which side the labels show.")

    @property
    def labelValues(self) -> list[int] | None:
        return parse_labels(self._labelEdit.text) or None

    @property
    def mirrorValues(self) -> list[int] | None:
        return parse_labels(self._mirrorEdit.text) or None

    @property
    def side(self) -> str | None:
        """The selected side; None for an unpaired structure."""
        side = self._sideComboBox.currentKey
        return None if side == "unpaired" else side


def getSideNames() -> dict[str, str]:
    """Return the translated name of each side."""
    return {"left": _("Left"), "right": _("Right"), "unpaired": _("Not paired")}


def getSideItems() -> dict[str, str]:
    """Return a side combo box's items.

    There is no default, because a case with the wrong side would silently degrade the model.
    """
    return {"": _("Choose...")} | getSideNames()


def createSideComboBox(name: str, section: Section) -> ComboBox:
    """Return a combo box of sides, with the object `name`, that refreshes `section`'s panel."""
    toolTip = _("The patient's side. A model of a paired structure finds both sides.")
    comboBox = ComboBox(name, toolTip, section.context.scheduleRefresh)
    comboBox.setItems(getSideItems())
    return comboBox
