"""Telling the user how a label was reinterpreted: in the log, and in a result's row."""

from ..data_terms.boundary import Boundary
from ..fitting.targets import FitTarget
from ..image.volume import Volume
from ..io.notes import NOTE_COLUMN, log_note
from ..io.validation import Record


def report_label_note(source: Volume | FitTarget) -> Record:
    """Log the note of `source`, a mask or its boundary, and return it as a row's cells, if any."""
    mask = source.mask if isinstance(source, Boundary) else source
    if not isinstance(mask, Volume) or not mask.note:
        return {}
    log_note(mask.name, mask.note)
    return {NOTE_COLUMN: mask.note}
