"""Collecting the notes that the library logs on an action's input, for its status message."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from slicer.i18n import tr as _

_MAX_SHOWN_COUNT = 3

# A context variable, so that concurrent tasks and their worker threads keep their notes apart.
_currentNotes = ContextVar[list[str] | None]("currentNotes", default=None)


@contextmanager
def collectNotes(notes: list[str]) -> Iterator[None]:
    """Append to `notes` what is logged in this block, and by the tasks that it starts."""
    logging.getLogger("waveletshape").addFilter(_recordNote)  # adding it again has no effect
    token = _currentNotes.set(notes)
    try:
        yield
    finally:
        _currentNotes.reset(token)


def appendNotes(message: str, notes: list[str]) -> str:
    """Return `message`, followed by a line for each of the first few `notes`."""
    lines = [message, *notes[:_MAX_SHOWN_COUNT]]
    if (hiddenCount := len(notes) - _MAX_SHOWN_COUNT) > 0:
        lines.append(_("Slicer's error log has {count} more notes.").format(count=hiddenCount))
    return "\n".join(filter(None, lines))


def _recordNote(record: logging.LogRecord) -> bool:
    if (notes := _currentNotes.get()) is not None and record.getMessage() not in notes:
        notes.append(record.getMessage())
    return True
