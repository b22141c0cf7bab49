"""Runs progress generators in time slices from a 0 ms timer, and displays their status.

Slicer's idle event loop holds the GIL, so a worker thread runs only while a step waits for it.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import qt
from slicer.i18n import tr as _

from waveletshape.core.errors import MissingWaveletsError, WaveletShapeError
from waveletshape.core.progress import Progress

from ..mrml.tasks import ProgressGenerator
from ..mrml.views import pauseRendering
from .controls import Button, Callback, createLabel, createRow, createSingleShotTimer, setMessage
from .dialogs import Dialogs
from .notes import appendNotes, collectNotes
from .tabGroup import createColumn

_TIME_SLICE_SECONDS = 0.025
# Without a GPU, each repaint composes the whole window, and takes CPU time from the task. So the
# interval between progress updates grows.
_FIRST_PROGRESS_INTERVAL_SECONDS, _MAX_PROGRESS_INTERVAL_SECONDS = 0.2, 2.0
_PROGRESS_INTERVAL_GROWTH = 1.3


class StatusBar:
    """A section's progress bar, its Cancel button, and a label for a message or an error."""

    def __init__(self, name: str, onCancel: Callback) -> None:
        self._progressBar, self._label = qt.QProgressBar(), createLabel(f"{name}Message")
        self._cancelButton = Button(f"{name}Cancel", _("Cancel"), _("Stop this work."), onCancel)
        self.widget = qt.QWidget()
        layout = createColumn(self.widget)
        layout.addLayout(createRow(self._progressBar, self._cancelButton))
        layout.addWidget(self._label)
        self.setMessage("")

    @property
    def hasContent(self) -> bool:
        """Whether a progress bar or a message is shown."""
        return not self.widget.isHidden()

    def setProgress(self, progress: Progress) -> None:
        """Show the fraction and message of `progress`, and the Cancel button."""
        self._progressBar.value = round(100 * progress.fraction)
        self._progressBar.format = progress.message or _("Working...")
        self.widget.visible = self._progressBar.visible = self._cancelButton.widget.visible = True
        setMessage(self._label, "")

    def setMessage(self, text: str) -> None:
        """Show `text`, and hide the progress bar and the Cancel button."""
        self._progressBar.visible = self._cancelButton.widget.visible = False
        setMessage(self._label, text)
        self.widget.visible = bool(text)

    def setError(self, text: str) -> None:
        """Show `text` as a message with a warning sign."""
        self.setMessage(f"\N{WARNING SIGN} {text}")


class _Task(NamedTuple):
    steps: ProgressGenerator[Any]
    statusBar: StatusBar
    onFinished: Callable[[Any], str | None]
    notes: list[str]


class TaskRunner:
    """Runs one task at a time, and calls `onStateChanged` when one starts or ends.

    If `isQuiet`, it shows errors but no progress.
    """

    def __init__(
        self, getDialogs: Callable[[], Dialogs], onStateChanged: Callback, *, isQuiet: bool = False
    ) -> None:
        self._isQuiet, self._nextProgressTime, self._progressInterval = isQuiet, 0.0, 0.0
        self._getDialogs, self._onStateChanged = getDialogs, onStateChanged
        self._task: _Task | None = None
        self._timer = createSingleShotTimer(self._runTimeSlice)

    @property
    def isBusy(self) -> bool:
        return self._task is not None

    def startTask[T](
        self,
        steps: ProgressGenerator[T],
        statusBar: StatusBar,
        onFinished: Callable[[T], str | None],
    ) -> None:
        """Run `steps` with progress in `statusBar`. `onFinished` maps the result to a message."""
        self._task = _Task(steps, statusBar, onFinished, [])
        self._nextProgressTime, self._progressInterval = 0, _FIRST_PROGRESS_INTERVAL_SECONDS
        self._showProgress(statusBar, Progress(0))
        self._timer.start(0)
        self._onStateChanged()

    def cancelTask(self) -> None:
        """Close the running task's generator, if there is one."""
        if task := self._task:
            self._task = None
            self._timer.stop()
            task.steps.close()
            if not self._isQuiet:
                task.statusBar.setMessage(_("Cancelled."))
            self._onStateChanged()

    def deferTimeSlice(self) -> None:
        """Restart the timer, so that input queued during other work precedes the next slice."""
        if self._timer.active:
            self._timer.start(0)

    def finishTask(self) -> None:
        """Run the current task to completion, blocking the event loop."""
        while self._task:
            self._runTimeSlice()

    def awaitTask(self) -> ProgressGenerator[None]:
        """Run the current task to completion, as steps of another task."""
        while self._task:
            self._runTimeSlice()
            yield Progress(0)

    def runWithErrorDisplay(self, action: Callable[[], str | None], statusBar: StatusBar) -> None:
        """Call the short `action`, and show its returned message or its error in `statusBar`.

        The message ends with the notes on the action's input. If `action` returns None, the status
        bar is left unchanged.
        """
        notes: list[str] = []
        try:
            with collectNotes(notes), pauseRendering():
                message = action()
            if message is not None:
                statusBar.setMessage(appendNotes(message, notes))
        except MissingWaveletsError as error:
            statusBar.setError(str(error))
            if self._getDialogs().installPackage("PyWavelets>=1.6"):
                statusBar.setMessage(_("PyWavelets is installed now. Please try again."))
        except WaveletShapeError as error:
            statusBar.setError(str(error))
        except Exception as error:
            logging.exception("WaveletSuperquadric failed")
            text = _("Unexpected error: {error}. Slicer's error log has the details.")
            statusBar.setError(text.format(error=error))

    def _showProgress(self, statusBar: StatusBar, progress: Progress) -> None:
        if not self._isQuiet and (now := time.monotonic()) >= self._nextProgressTime:
            self._nextProgressTime = now + min(
                self._progressInterval, _MAX_PROGRESS_INTERVAL_SECONDS
            )
            self._progressInterval *= _PROGRESS_INTERVAL_GROWTH
            statusBar.setProgress(progress)

    def _runTimeSlice(self) -> None:
        if not self._task:
            return
        steps, statusBar, onFinished, notes = self._task
        deadline, hasMoreSteps = time.monotonic() + _TIME_SLICE_SECONDS, False

        def advanceUntilDeadline() -> str | None:
            nonlocal hasMoreSteps
            try:
                with collectNotes(notes):
                    progress = next(steps)
                    while time.monotonic() < deadline:
                        progress = next(steps)
            except StopIteration as stop:
                message = onFinished(stop.value)
                return message if message is None else appendNotes(message, notes)
            hasMoreSteps = True
            self._showProgress(statusBar, progress)
            return None

        self.runWithErrorDisplay(advanceUntilDeadline, statusBar)
        if hasMoreSteps:
            self._timer.start(0)
        else:
            self._task = None
            self._onStateChanged()
