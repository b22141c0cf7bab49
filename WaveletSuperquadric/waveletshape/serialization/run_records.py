"""Run records (`run.json`): what produced a case's directory, and what it holds."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..io.atomic import write_json
from ..io.cases import sanitize_name
from ..io.validation import Record, open_validated, validate_format
from ..structures import DEFAULT_STRUCTURE_NAME, StructureId
from .file_names import RUN_RECORD_FILE
from .label_tables import decode_structure_id, encode_structure_id

FORMAT, VERSION = "waveletshape-run", 2
# The formats whose content is all in one file, unlike a header and its data, or a DICOM series.
_SINGLE_FILE_PATTERN = re.compile(r"\.(nii|nii\.gz|nrrd|mha|mg[hz]|vt[pk]|stl|ply|obj|gii)$", re.I)


class Request(NamedTuple):
    """The `settings` of a run whose results for `structure_ids` a case still holds."""

    settings: Record
    structure_ids: Sequence[StructureId] = ()


@dataclass(frozen=True)
class RunRecord:
    """The input's path `source`, a digest of each file written, and the case's table `rows`.

    `settings` are those of the latest of `requests`. `relative_source` is relative to the case's
    directory. `source_digest` is of the decoded input, and `source_file_digest` of its bytes.

    A corrected case has boundary `points` in RAS mm (see `BoundaryPoints` for their indices),
    `edited_structures` whose voxels were edited manually, or `resegmented_structures` that the
    user segmented again in Slicer. `measured_digests` identify the label maps that `rows` describe,
    where another program saved those. A record that `is_migrated` was stored as version 1, which
    marks every row of a corrected case.
    """

    source: str
    source_digest: str
    settings: Record
    file_digests: dict[str, str]
    rows: list[Record]
    is_corrected: bool = False
    points: list[list[float]] = field(default_factory=list)
    vertex_indices: list[int] = field(default_factory=list)
    shape_indices: list[int] = field(default_factory=list)
    edited_structures: list[StructureId] = field(default_factory=list)
    resegmented_structures: list[StructureId] = field(default_factory=list)
    measured_digests: dict[str, str] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    case_id: str = ""
    relative_source: str = ""
    source_file_digest: str = ""
    is_migrated: bool = False

    @property
    def model_name(self) -> str:
        return str(self.settings.get("structure", DEFAULT_STRUCTURE_NAME))

    def locate_source(self, directory: Path) -> Path:
        """Return the input of the case in `directory`, which may have been moved along with it."""
        moved_path = Path(os.path.normpath(directory.absolute() / self.relative_source))
        is_moved = self.relative_source and not Path(self.source).exists() and moved_path.exists()
        return moved_path if is_moved else Path(self.source)

    def has_modified_file(self, directory: Path, name: str) -> bool:
        """Return whether the file `name` exists in `directory`, but not as it was written."""
        path = directory / name
        return path.is_file() and hash_file(path) != self.file_digests.get(name)

    def list_modified_files(self, directory: Path) -> list[str]:
        """Return the recorded files that are missing from `directory` or have changed."""
        current = hash_files(directory, self.file_digests)
        return [name for name, digest in self.file_digests.items() if current.get(name) != digest]


def write_run_record(record: RunRecord, directory: Path) -> None:
    """Write `record` into the case's `directory`."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "id": record.case_id,
        "source": record.source,
        "relative_source": record.relative_source,
        "source_file": record.source_file_digest,
        "content": record.source_digest,
        "settings": record.settings,
        "files": record.file_digests,
        "rows": record.rows,
        "corrected": record.is_corrected,
        "points": record.points,
        "grips": record.vertex_indices,
        "shape_indices": record.shape_indices,
        "drawn": [encode_structure_id(key) for key in record.edited_structures],
        "resegmented": [encode_structure_id(key) for key in record.resegmented_structures],
        "measured": record.measured_digests,
        "requests": [
            {"settings": settings, "structures": [encode_structure_id(key) for key in keys]}
            for settings, keys in record.requests
        ],
    }
    write_json(content, directory / RUN_RECORD_FILE)


def read_run_record(directory: Path) -> RunRecord | None:
    """Read the record in the case's `directory`, if there is one."""
    if not (directory / RUN_RECORD_FILE).is_file():
        return None
    with open_validated(directory / RUN_RECORD_FILE, "run") as file:
        content = json.loads(file.read_bytes())
        validate_format(content, FORMAT, VERSION)
        _validate_content(content)
        if content["version"] == 1:
            content = _migrate_version_1(content)
        return RunRecord(
            content["source"],
            content["content"],
            content["settings"],
            content["files"],
            content["rows"],
            bool(content["corrected"]),
            content["points"],
            content["grips"],
            content["shape_indices"],
            [decode_structure_id(item) for item in content["drawn"]],
            [decode_structure_id(item) for item in content["resegmented"]],
            dict(content["measured"]),
            [
                Request(dict(item["settings"]), [*map(decode_structure_id, item["structures"])])
                for item in content["requests"]
            ],
            str(content["id"]),
            str(content["relative_source"]),
            str(content["source_file"]),
            is_migrated=content["version"] == 1,
        )


def read_run_records(directory: Path, skipped_names: Collection[str] = ()) -> dict[str, RunRecord]:
    """Return the readable records in the subdirectories of `directory`, by case id.

    The subdirectories `skipped_names` are not read.
    """
    records = {}
    for name in sorted(path.name for path in directory.glob("*")):
        with suppress(InputError):  # its case fails when it is run, with this reason
            if name not in skipped_names and (record := read_run_record(directory / name)):
                records[record.case_id if sanitize_name(record.case_id) == name else name] = record
    return records


def hash_source_file(path: Path) -> str:
    """Return the digest of the input `path`, or "" unless it is one readable, complete file."""
    with suppress(OSError):
        return hash_file(path) if _SINGLE_FILE_PATTERN.search(path.name) else ""
    return ""


def hash_file(path: Path) -> str:
    """Return a short digest of the bytes at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def hash_files(directory: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the digest of each of `names` that exists in `directory`."""
    return {name: hash_file(directory / name) for name in names if (directory / name).is_file()}


def hash_arrays(*arrays: Array) -> str:
    """Return a short digest of the types, shapes and values of `arrays`."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.asfortranarray(array).T.data)  # the order of images, so with no copy
    return digest.hexdigest()[:16]


def _validate_content(content: Record) -> None:
    expected_types = {"source": str, "settings": dict, "files": dict, "rows": list}
    if not all(isinstance(content[key], kind) for key, kind in expected_types.items()):
        raise TypeError("a field has the wrong type")
    if not content["rows"] or not all(
        {"side", "verdict"} <= set(row) or "rms_mm" in row for row in content["rows"]
    ):
        raise ValueError("its rows are incomplete")
    if any(Path(name).name != name for name in content["files"]):
        raise ValueError("it lists a file outside its directory")


def _migrate_version_1(content: Record) -> Record:
    """Version 1 has one structure, which its settings name, and keys results by side."""
    structure = {"structure": content["settings"].get("structure", DEFAULT_STRUCTURE_NAME)}
    rows = [structure | row if "side" in row else row for row in content["rows"]]
    segmented = [row for row in rows if row.get("verdict") in ("pass", "review")]
    is_resegmented = content["corrected"] and not content["points"] and not content["drawn"]
    return content | {
        "rows": rows,
        "shape_indices": [],
        "drawn": [structure | {"side": side} for side in content["drawn"]],
        "resegmented": segmented if is_resegmented else [],
        "measured": {},
        "requests": [{"settings": content["settings"], "structures": segmented}],
        "id": "",
        "relative_source": "",
        "source_file": "",
    }
