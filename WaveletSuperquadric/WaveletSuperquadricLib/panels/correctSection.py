"""The section that corrects the current result, and chooses how it is displayed."""

from collections.abc import Callable

from slicer.i18n import tr as _

from waveletshape.core.arrays import Array

from ..logic.corrections import Corrections
from ..mrml import markups
from ..widgets.controls import Button, Widget, createLineLabel, createRow, setMessage
from .section import Context, Section
from .viewControls import ViewControls

_MAX_VISITED_POINTS = 12


class CorrectSection(Section):
    isAlwaysUpdated = True

    def __init__(self, context: Context) -> None:
        self._visitedPoints: list[Array] = []
        super().__init__(context, "correct", _("Outline"))

    def buildForm(self, form: Widget) -> None:
        """Add the buttons and the hint label to `form`."""
        toolTip = _(
            "Click in any view where the boundary should be. The outline follows. Esc stops."
        )
        self._placeModeButton = self._createCorrectionButton(
            "place", _("Place points"), toolTip, self._togglePlaceMode
        )
        self._placeModeButton.widget.checkable = True
        self._undoButton = self._createCorrectionButton(
            "undo", _("Undo"), _("Take back the last point or edit (Ctrl+Z)."), Corrections.undoStep
        )
        self._redoButton = self._createCorrectionButton(
            "redo", _("Redo"), _("Make that change again (Ctrl+Y)."), Corrections.redoStep
        )
        toolTip = _("Remove all points and edits, and go back to the automatic outline.")
        self._resetButton = self._createCorrectionButton(
            "reset", _("Reset"), toolTip, Corrections.resetResult
        )
        toolTip = _("Mark the place where the outline is least sure. Press again for the next.")
        self._uncertaintyButton = self._createCorrectionButton(
            "leastCertain", _("Least certain"), toolTip, self._showUncertainPoint
        )
        self._hintLabel = createLineLabel("correctHint")
        self._viewControls = ViewControls(self)
        historyButtons = self._undoButton, self._redoButton, self._resetButton
        buttons = self._placeModeButton, *historyButtons, self._uncertaintyButton
        self.context.shortcuts.addKey("Ctrl+Z", self._undoButton.click)
        for key in ("Ctrl+Y", "Ctrl+Shift+Z"):
            self.context.shortcuts.addKey(key, self._redoButton.click)
        form.addRow(createRow(*buttons, isCompact=True))
        form.addRow(self._viewControls.layout)
        form.addRow(self._hintLabel)

    def updateWidgets(self) -> None:
        """Update the buttons and the hint from the current result's boundary points."""
        result = self.parameters.result
        corrections = Corrections(result) if result and result.correctableSides else None
        isPlacing = bool(result and markups.isPlacing(result.pointsNode))
        reasons = not corrections and _("Segment a scan first."), self.busyReason
        self._placeModeButton.updateEnabled(*reasons)
        self._placeModeButton.widget.checked = isPlacing
        self._uncertaintyButton.updateEnabled(*reasons)
        for button, isAvailable, reason in (
            (self._undoButton, corrections and corrections.canUndo, _("Nothing to undo.")),
            (self._redoButton, corrections and corrections.canRedo, _("Nothing to redo.")),
            (self._resetButton, corrections and corrections.canReset, _("Nothing has changed.")),
        ):
            button.updateEnabled(*reasons, not isAvailable and reason)
        setMessage(self._hintLabel, _formatHint(corrections, isPlacing=isPlacing))
        self._viewControls.updateWidgets()

    def handleResultChanged(self) -> None:
        """Start again at the least certain place."""
        self._visitedPoints = []
        self._viewControls.handleResultChanged()

    def _createCorrectionButton(
        self, name: str, text: str, toolTip: str, action: Callable[[Corrections], None]
    ) -> Button:
        def applyToResult() -> None:
            if result := self.parameters.result:
                action(Corrections(result))

        return self.createButton(name, text, toolTip, applyToResult)

    def _showUncertainPoint(self, corrections: Corrections) -> None:
        name = self.parameters.structureName
        if len(self._visitedPoints) >= _MAX_VISITED_POINTS:
            self._visitedPoints = []
        point = self.logic.showLeastCertain(corrections.result, self._visitedPoints, name)
        self._visitedPoints.append(point)

    def _togglePlaceMode(self, corrections: Corrections) -> None:
        pointsNode = corrections.ensurePointsNode()
        if markups.isPlacing(pointsNode):
            markups.stopPlacing(pointsNode)
        else:
            if not corrections.result.visible:
                self.logic.show(corrections.result)
            markups.startPlacing(pointsNode, several=True)


def _formatHint(corrections: Corrections | None, *, isPlacing: bool) -> str:
    if not corrections:
        return ""
    target = corrections.target
    name = target.structureId.display_name.lower() if target else _("nearest outline")
    if outOfRangeCount := corrections.outOfRangeCount:
        text = _("\N{WARNING SIGN} Points too far from their outline: {count}. Press Undo.")
        return text.format(count=outOfRangeCount)
    return _("Click on the true boundary of the {name}.").format(name=name) if isPlacing else ""
