"""The bar that steps through a cohort's cases, on every tab, and stores what the user decides."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from waveletshape.core.errors import InputError

from ..logic.cohortCases import CohortCase
from ..logic.cohortQueue import CohortQueue
from ..logic.cohorts import writeDecision
from ..mrml.tasks import ProgressGenerator
from ..widgets.controls import Button, Widget, createLineLabel, createRow, createSingleShotTimer
from ..widgets.taskRunner import TaskRunner
from .section import Context, Section

_STORE_DELAY_MS = 800


class ReviewSection(Section):
    """In the background it writes corrections and decisions, and adds the next case, hidden."""

    isAlwaysUpdated = True

    def __init__(self, context: Context) -> None:
        self.queue = CohortQueue()
        self._runner = TaskRunner(lambda: context.dialogs, context.scheduleRefresh, isQuiet=True)
        self._timer = createSingleShotTimer(self._startBackgroundTask)
        self._prefetchId: str | None = None  # "" after the last case
        super().__init__(context, "caseReview", _("Review"))

    def buildForm(self, form: Widget) -> None:
        """Add the case's name and the four buttons to `form`, and give those their keys."""
        self._caseLabel = createLineLabel("reviewedCase")
        self._buttonsByKey: dict[str, Button] = {}
        for name, key, text, toolTip, action in (
            ("previousCase", "P", _("Previous"), _("Open the previous case."), self._openPrevious),
            ("nextCase", "N", _("Next"), _("Open the next case."), self._openNext),
            (
                "acceptCase",
                "A",
                _("Accept"),
                _("Let this case count in comparisons as it is now, and open the next."),
                partial(self._decideCase, "accepted"),
            ),
            (
                "rejectCase",
                "R",
                _("Reject"),
                _("Leave this case out of comparisons, and open the next."),
                partial(self._decideCase, "rejected"),
            ),
        ):
            button = self.createButton(name, f"{text} ({key})", toolTip, action)
            self.context.shortcuts.addKey(key, button.click)
            self._buttonsByKey[key] = button
        form.addRow(self._caseLabel)
        form.addRow(createRow(*self._buttonsByKey.values()))

    def updateWidgets(self) -> None:
        """Show the bar while the selected scan is a case of the cohort."""
        text = self.parameters.getText("CohortOut")
        self.queue.reloadTable(Path(text).absolute() if text else None)
        caseId, queue = self.caseId, self.queue
        self.widget.visible = bool(caseId or self.statusBar.hasContent)
        for key in self._buttonsByKey:  # in a view, R otherwise resets the zoom
            self.context.shortcuts.setKeyEnabled(key, bool(caseId))
        if not caseId:
            self._caseLabel.text = ""
            for button in self._buttonsByKey.values():
                button.updateEnabled(_("Open a case on the Cohort tab first."))
            return
        self._caseLabel.text = _("Case {number} of {count}: {id}. {state}.").format(
            number=queue.caseIds.index(caseId) + 1,
            count=len(queue.caseIds),
            id=caseId,
            state=getStateNames()[queue.getState(caseId)],
        )
        result = self.parameters.result
        reasons = (
            not queue.getNeighbor(caseId, -1) and _("This is the first case."),
            not queue.getNeighbor(caseId, 1) and _("This is the last case."),
            *2 * [not (result and result.modelNodes) and _("This case has no outline.")],
        )
        for button, reason in zip(self._buttonsByKey.values(), reasons, strict=True):
            button.updateEnabled(self.busyReason, reason)

    @property
    def caseId(self) -> str | None:
        """The case of `queue` that is the selected scan, if any."""
        case = self._case
        directory, caseId = case.caseKey if case else (None, "")
        return (
            caseId if directory == self.queue.directory and caseId in self.queue.caseIds else None
        )

    @property
    def isIdle(self) -> bool:
        return not (self._timer.active or self._runner.isBusy)

    def openCase(self, caseId: str) -> None:
        """Store the open cases, and show the case `caseId` of `queue` in their place."""
        if directory := self.queue.directory:
            self.startTask(self._openCase(directory, caseId), self._handleCaseOpened)

    def scheduleStore(self) -> None:
        """Store the open cases' corrections once they are unchanged for `_STORE_DELAY_MS`."""
        if CohortCase.listAll():
            self._timer.start(_STORE_DELAY_MS)

    def storePendingChanges(self) -> None:
        """Store all corrections and decisions now, before the files or the scene change."""
        self._prefetchId = None
        self._runner.finishTask()
        self._startBackgroundTask(isForced=True)
        self._runner.finishTask()
        self._timer.stop()

    @property
    def _case(self) -> CohortCase | None:
        return next((c for c in CohortCase.listAll() if c.volumeNode == self.parameters.scan), None)

    def _openPrevious(self) -> None:
        self._openNeighbor(-1)

    def _openNext(self) -> None:
        self._openNeighbor(1)

    def _openNeighbor(self, offset: int) -> bool:
        neighborId = self.caseId and self.queue.getNeighbor(self.caseId, offset)
        if neighborId and not self.busyReason:
            self.openCase(neighborId)
        return bool(neighborId)

    def _decideCase(self, decision: str) -> None:
        if (case := self._case) and not self.busyReason:
            self.startTask(self._recordDecision(case, decision), self._handleCaseOpened)

    def _recordDecision(self, case: CohortCase, decision: str) -> ProgressGenerator[CohortCase]:
        """Queue `decision` on `case` as it is now shown, and return the case that follows."""
        yield from self.logic.synchronize.steps()
        if case.isModified:  # if this fails, the files are not what the user has judged
            yield from self._runner.awaitTask()
            yield from case.storeCorrections()
        directory, caseId = case.caseKey
        self.queue.pendingDecisions[directory, caseId] = decision
        self._timer.start(0)
        case.markAccepted(isAccepted=decision == "accepted")
        nextId = self.queue.getNeighbor(caseId, 1)
        return (yield from self._openCase(directory, nextId)) if nextId else case

    def _openCase(self, directory: Path, caseId: str) -> ProgressGenerator[CohortCase]:
        if not CohortCase.findCurrent(directory, caseId):
            self._prefetchId = None
            yield from self._runner.awaitTask()
            self._startBackgroundTask(isForced=True)
            yield from self._runner.awaitTask()
        if case := CohortCase.findCurrent(directory, caseId):
            self.logic.showCase(case)
            return case
        return (yield from self.logic.openCase.steps(directory, caseId))

    def _handleCaseOpened(self, case: CohortCase) -> str:
        self.parameters.setNode("Scan", case.volumeNode)
        self._prefetchId = (self.caseId and self.queue.getNeighbor(self.caseId, 1)) or ""
        self._timer.start(0)
        if case.result:
            return ""
        return _("Nothing was found in this scan. On the Patient tab, press Point, then Segment.")

    def _startBackgroundTask(self, *, isForced: bool = False) -> None:
        isBlocked = self.busyReason or slicer.mrmlScene.IsBatchProcessing()
        if self._runner.isBusy or (isBlocked and not isForced):
            self._timer.start(_STORE_DELAY_MS)
        elif (
            self._prefetchId is not None
            or self.queue.pendingDecisions
            or CohortCase.hasUnstoredChanges()
        ):
            self._runner.startTask(self._runBackgroundSteps(), self.statusBar, lambda _result: None)

    def _runBackgroundSteps(self) -> ProgressGenerator[None]:
        decisions, errors = self.queue.pendingDecisions, []
        for (directory, caseId), decision in list(decisions.items()):
            try:
                yield from writeDecision(directory, caseId, reject=decision == "rejected")
            except InputError as error:
                errors.append(_("{id} is not marked: {error}").format(id=caseId, error=error))
            finally:
                if decisions.get((directory, caseId)) == decision:
                    del decisions[directory, caseId]
        try:
            yield from self.logic.storeCases.steps()
        except InputError as error:
            errors.append(str(error))
        if (nextId := self._prefetchId) is not None and self.queue.directory:
            self._prefetchId = None
            yield from self._prepareCase(self.queue.directory, nextId)
        if errors:
            raise InputError("\n".join(errors))

    def _prepareCase(self, directory: Path, caseId: str) -> ProgressGenerator[None]:
        """Close the cases that were left, and add `caseId`, unless it is "", hidden."""
        nextCase = CohortCase.findCurrent(directory, caseId)
        for case in CohortCase.listAll():
            if case not in (self._case, nextCase) and not case.isModified:
                case.removeFromScene()
        if caseId and not nextCase:
            with suppress(InputError):  # opening that case will give the error
                yield from CohortCase.addToScene(directory, caseId)


def getStateNames() -> dict[str, str]:
    """Return the translated name of each state of a case."""
    return {
        "failed": _("Not found"),
        "review": _("To check"),
        "corrected": _("Edited"),
        "pass": _("Clear"),
        "accepted": _("Accepted"),
        "rejected": _("Rejected"),
    }
