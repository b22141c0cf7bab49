"""Which label values and file names a structure has in an output directory."""

from collections.abc import Collection
from pathlib import Path

from ..core.errors import InputError
from ..serialization.file_names import FINDINGS_FILE
from ..serialization.findings import read_label_table
from ..serialization.label_tables import infer_label_table
from ..serialization.run_records import read_run_record
from ..structures import DEFAULT_STRUCTURE_NAME, LabelTable


def read_case_label_table(case_directory: Path) -> LabelTable:
    """Return the label table of `case_directory`; without findings, 1 is left and 2 right."""
    record = read_run_record(case_directory)
    name = record.model_name if record else DEFAULT_STRUCTURE_NAME
    if (case_directory / FINDINGS_FILE).exists():
        return read_label_table(case_directory / FINDINGS_FILE, name)
    return infer_label_table(name, ())


def select_structure_name(names: Collection[str], requested: str | None) -> str:
    """Return the one of `names` that is `requested`, or without a request the only one."""
    matches = [name for name in names if requested is None or name.lower() == requested.lower()]
    if len(matches) != 1:
        raise InputError(
            f"The results have the structures {', '.join(names)}: choose one with --structure."
        )
    return matches[0]
