"""Notes on what discovery or a reader chose or left out. Each is logged, and is a result cell."""

import logging
from dataclasses import replace

from .cases import Case

NOTE_COLUMN = "input_note"


def log_note(source_name: object, note: str) -> None:
    """Log `note` on the input `source_name`. Unless logging is configured, it goes to stderr."""
    logging.getLogger("waveletshape").warning("%s: %s", source_name, note)


def add_note(case: Case, note: str) -> Case:
    """Log `note`, unless it is empty, and return `case` with it as a cell of its result rows."""
    if not note:
        return case
    log_note(case.id or case.image or case.label, note)
    return replace(case, columns=(*case.columns, (NOTE_COLUMN, note)))
