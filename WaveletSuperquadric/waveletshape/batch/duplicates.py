"""Finding cases whose inputs have the same content, so that no subject is counted twice."""

import json
from collections.abc import Hashable, Iterable, Mapping

from ..io.directories import to_natural_sort_key
from ..io.notes import log_note
from ..serialization.results_table import ResultsTable, TableRow
from ..serialization.run_records import RunRecord

DUPLICATE_COLUMN = "duplicate_of"
_SELECTION_SETTINGS = ("at", "box", "label", "side")


def get_result_key(record: RunRecord, row: TableRow) -> Hashable:
    """Return a key for `row` of `record` that is equal for one structure of one input's content."""
    # An input may hold several unpaired structures, which only the settings tell apart.
    is_paired = row.get("side") in ("left", "right")
    selection = [] if is_paired else [record.settings.get(name) for name in _SELECTION_SETTINGS]
    return record.source_digest, row.get("structure"), row.get("side"), json.dumps(selection)


def select_originals(results: Iterable[tuple[str, Hashable]]) -> dict[Hashable, str]:
    """Return for each key of `results`, (case id, key) pairs, its first id in natural order."""
    ids_by_key: dict[Hashable, list[str]] = {}
    for case_id, key in results:
        ids_by_key.setdefault(key, []).append(case_id)
    return {
        key: min(case_ids, key=lambda case_id: (to_natural_sort_key(case_id), case_id))
        for key, case_ids in ids_by_key.items()
    }


def mark_duplicates(table: ResultsTable, records: Mapping[str, RunRecord]) -> None:
    """Name the original in each row of `table` that repeats another case; `records` are by id."""
    keys = {
        case_id: [get_result_key(records[case_id], row) for row in table.get_rows(case_id)]
        for case_id in table.ids
        if case_id in records
    }
    originals = select_originals((case_id, key) for case_id in keys for key in keys[case_id])
    for case_id, case_keys in keys.items():
        cells = ["" if originals[key] == case_id else originals[key] for key in case_keys]
        rows = table.get_rows(case_id)
        if cells != [row.get(DUPLICATE_COLUMN, "") for row in rows]:
            pairs = zip(rows, cells, strict=True)
            table.set_rows(case_id, [{**row, DUPLICATE_COLUMN: cell} for row, cell in pairs])
            if original_id := max(cells):
                log_note(case_id, f"Its input is a copy of that of {original_id}: count only one.")
