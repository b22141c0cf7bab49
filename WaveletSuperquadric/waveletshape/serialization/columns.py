"""The column names that our tables reserve. Every other column is the user's."""

import re

ACCEPTED_COLUMN = "accepted"
PARAMETER_COLUMNS = ("a1_mm", "a2_mm", "a3_mm", "e1", "e2", "bend_x_per_mm", "bend_y_per_mm")
_RESULT_COLUMNS = ("structure", "side", "verdict", "reason", "asymmetry_percent", "corrected")
_PROVENANCE_COLUMNS = ("model", "version", "source", "source_digest", "error", "rms_mm", "dice")
SCAN_COLUMNS = ("scan_contrast", "voxel_size_mm", "header_age", "header_sex")
REFERENCE_COLUMN, PERCENTILE_NOTE_COLUMN = "percentile_reference", "percentile_note"
PERCENTILE_COLUMNS = (
    *("percentile", "z_score", "asymmetry_percentile", REFERENCE_COLUMN, PERCENTILE_NOTE_COLUMN),
)

MEASURED_COLUMNS = re.compile(
    "|".join([r"(volume(_low|_high)?|part_.*|icv)_mm3", *_RESULT_COLUMNS, *PARAMETER_COLUMNS])
)
"""Matches the columns that describe the result, rather than the case."""

RESERVED_COLUMNS = re.compile(
    "|".join([MEASURED_COLUMNS.pattern, *_PROVENANCE_COLUMNS, ACCEPTED_COLUMN])
    + "|".join(["", *SCAN_COLUMNS, *PERCENTILE_COLUMNS])
)


def escape_user_columns(cells: dict[str, object]) -> dict[str, object]:
    """Return `cells` with "case_" before any percentile column that is not ours but the user's."""
    if REFERENCE_COLUMN in cells or PERCENTILE_NOTE_COLUMN in cells:
        return cells
    return {f"case_{c}" if c in PERCENTILE_COLUMNS else c: cell for c, cell in cells.items()}
