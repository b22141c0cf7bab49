"""Further sources of training cases: a manually drawn segment, and labelled files."""

from collections.abc import Callable

from slicer.i18n import tr as _

from ..mrml import segments
from ..mrml.nodes import Node
from ..mrml.tasks import ProgressGenerator
from ..widgets.controls import createCollapsedGroupBox, createLabel, createRow
from ..widgets.segmentSelector import SegmentSelector
from .labelFields import LabelFields, createSideComboBox, getSideItems
from .section import Section

type AcceptTaskFactory = Callable[[str], ProgressGenerator[object]]
"""Maps the name of a case set to the task that adds cases to it."""
type AcceptTaskStarter = Callable[[AcceptTaskFactory], None]


class ManualSegmentGroup:
    """A group box in `section` that accepts any segment through `startAcceptTask`."""

    def __init__(self, section: Section, startAcceptTask: AcceptTaskStarter) -> None:
        self._section, self._startAcceptTask = section, startAcceptTask
        title = _("Or accept a segment that you drew")
        self.widget, form = createCollapsedGroupBox("drawnBox", title)
        toolTip = _("The segmentation that you drew.")
        self._selector = SegmentSelector("drawn", toolTip, section.context.scheduleRefresh)
        self._sideComboBox = createSideComboBox("drawnSide", section)
        self._lastSelection: tuple[Node, str] | None = None
        toolTip = _("Add this segment, with the scan named above, to the set.")
        self._acceptButton = section.createButton(
            "acceptSegment", _("Accept segment"), toolTip, self._acceptSegment
        )
        self._scanLabel = createLabel("drawnScan")
        form.addRow(_("Segment:"), self._selector.layout)
        form.addRow(_("On the scan:"), self._scanLabel)
        form.addRow(_("Side:"), createRow(self._sideComboBox, self._acceptButton))

    def updateWidgets(self, disabledReason: str) -> None:
        """Preselect a newly selected segment's side; a `disabledReason` disables the button."""
        self._selector.updateWidgets()
        node, segmentId = self._selector.node, self._selector.segmentId
        if segmentId and self._lastSelection != (node, segmentId):
            self._lastSelection = node, segmentId
            side = segments.getStatedSide(node, segmentId) or ""
            self._sideComboBox.setItems(getSideItems(), side)
        self._scanLabel.text = self._scan.GetName() if self._scan else "-"
        self._acceptButton.updateEnabled(
            not self._scan and _("Load a scan first."),
            not segmentId and _("Draw a segment in Segment Editor first."),
            node and not node.GetDisplayVisibility() and _("It is hidden: show it, and check it."),
            not self._sideComboBox.currentKey and _("Say which side the segment shows."),
            disabledReason,
            self._section.busyReason,
        )

    @property
    def _scan(self) -> Node | None:
        """The segmentation's reference volume, which may not be the selected patient's scan."""
        node = self._selector.node
        return (node and segments.getReferenceVolume(node)) or self._section.parameters.scan

    def _acceptSegment(self) -> None:
        createTask, side = self._section.logic.acceptSegment.steps, self._sideComboBox.currentKey
        scan, node, segmentId = self._scan, self._selector.node, self._selector.segmentId
        self._startAcceptTask(lambda setName: createTask(scan, node, segmentId, setName, side))


class LabelledFilesGroup:
    """A group box in `section` that imports labelled scans through `startAcceptTask`."""

    def __init__(self, section: Section, startAcceptTask: AcceptTaskStarter) -> None:
        self._section, self._startAcceptTask = section, startAcceptTask
        title = _("Or add labelled scans from files")
        self.widget, form = createCollapsedGroupBox("filesBox", title)
        self._labelFields = LabelFields("file", section, form)
        toolTip = _("A CSV file with the columns id, image and label.")
        self._tableButton = section.createButton(
            "addTable", _("From a table..."), toolTip, self._importTable
        )
        toolTip = _(
            "A folder with 'images' and 'labels' in it, or with pairs like a.nii, a-label.nii."
        )
        self._directoryButton = section.createButton(
            "addFolder", _("From a folder..."), toolTip, self._importDirectory
        )
        form.addRow(createRow(self._tableButton, self._directoryButton))

    def updateWidgets(self, disabledReason: str) -> None:
        """Enable the buttons, unless there is a `disabledReason` or no side is selected."""
        reasons = self._labelFields.disabledReason, disabledReason, self._section.busyReason
        for button in (self._tableButton, self._directoryButton):
            button.updateEnabled(*reasons)

    def _importTable(self) -> None:
        dialogs, nameFilter = self._section.context.dialogs, _("Tables (*.csv *.tsv)")
        self._importCases(lambda: dialogs.getOpenFileName(_("Table of cases"), nameFilter))

    def _importDirectory(self) -> None:
        dialogs = self._section.context.dialogs
        self._importCases(lambda: dialogs.getExistingDirectory(_("Folder of labelled scans")))

    def _importCases(self, promptForSource: Callable[[], str]) -> None:
        fields, createTask = self._labelFields, self._section.logic.importCases.steps
        # Parse first, so that invalid values are reported before the dialog opens.
        options = fields.labelValues, fields.side, fields.mirrorValues
        if source := promptForSource():
            self._startAcceptTask(lambda setName: createTask(source, setName, *options))
