"""Exporting segmentation results, or a study's maps, for other programs."""

from __future__ import annotations

import shutil
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .. import __version__
from ..batch.outputs import Origin, stage_outputs
from ..batch.store import list_staged_files, lock_directory
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry.mesh import Mesh
from ..geometry.sections import extract_isosurface
from ..image.masks import extract_label_mask
from ..io import brain_surfaces
from ..io.atomic import BACKUP_DIRECTORY, write_atomically, write_json
from ..io.cases import sanitize_name
from ..io.color_tables import write_color_table
from ..io.export_names import (
    LABEL_SUFFIXES,
    SURFACE_SUFFIXES,
    ExportNames,
    needs_nibabel,
    parse_formats,
)
from ..io.meshes import read_mesh_with_data, write_mesh
from ..io.segmentations import write_segments
from ..io.tables import write_table
from ..io.volumes import read_volume
from ..reports.review_page import get_case_state
from ..reports.study_surfaces import MAP_FILE, MEAN_FILE
from ..serialization.file_names import LABELS_FILE, get_structure_files
from ..serialization.result_rows import RESULTS_FILE, open_segmentation_table, redact_source
from ..serialization.results_table import TableRow, is_failed
from ..serialization.review_decisions import read_reviewed_rows
from .compare_inputs import StoredResults
from .stored_results import refresh_results
from .study_files import STUDY_FILE

EXPORTS_FILE = "exports.csv"
_COLUMNS = ("id", "structure", "side", "state", "error")
_BIDS_VERSION = "1.10.0"

type _Writer = Callable[[Path, ProgressReporter], None]


@dataclass(frozen=True)
class Export:
    """The `paths` that were written, and for results a row with the state of each in `rows`."""

    paths: list[Path]
    rows: list[TableRow]

    def __repr__(self) -> str:
        return f"Export({len(self.paths)} files of {len(self.rows)} results)"


def export_directory(
    source: Path,
    output_directory: Path,
    formats: str | Iterable[str],
    *,
    overwrite: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Export:
    """Write `source`, a directory from `segment` or `compare`, to `output_directory` in `formats`.

    The files of other formats stay; `overwrite` is as for `stage_outputs`. Reports to `progress`.
    """
    names, rows = parse_formats(formats), list[TableRow]()
    if output_directory.resolve() == source.resolve():
        raise InputError(
            f"An export would mix with the files of {source}: choose another directory."
        )
    if needs_nibabel(names):
        brain_surfaces.require_nibabel("A GIFTI or FreeSurfer surface")
    writers: dict[str, _Writer]
    if (source / RESULTS_FILE).is_file():
        refresh_results(source, progress=progress.select_range(0, 0))
        reviewed_rows = read_reviewed_rows(open_segmentation_table(source))
        cases = [
            _CaseExport(StoredResults(source / sanitize_name(i)), r, [])
            for i, r in reviewed_rows.items()
        ]
        writers = {name: partial(_write_cases, cases, name) for name in names}
        writers["tables"] = partial(_write_tables, cases, rows)
    elif (source / STUDY_FILE).is_file():
        if label_formats := LABEL_SUFFIXES.keys() & names:
            raise InputError(
                f"A study has no label maps: choose a surface format, not {min(label_formats)}."
            )
        writers = {name: partial(_write_study, source, name) for name in names}
    else:
        raise InputError(f"{source} is no directory from 'segment' or 'compare': give one.")
    # An export of the same directory replaces the earlier one, and one of another keeps a backup.
    origin, paths = Origin(f"{zlib.crc32(bytes(source.resolve())):08x}"), []
    with lock_directory(output_directory):
        for name, format_progress in progress.split_over(writers, "Exporting"):
            with stage_outputs(
                output_directory, {f"export {name}": origin}, overwrite=overwrite
            ) as staging:
                writers[name](staging, format_progress)
                paths += [output_directory / path for path in list_staged_files(staging)]
    return Export(paths, rows)


@dataclass(frozen=True)
class _CaseExport:
    """One case's `stored` results and their `rows`. `errors` collects why it is incomplete."""

    stored: StoredResults
    rows: Sequence[TableRow]
    errors: list[str]

    @property
    def names(self) -> ExportNames:
        return ExportNames.from_case(
            self.stored.directory.name, str(self.rows[0].get("source", ""))
        )

    def write_files(self, format_name: str, directory: Path) -> None:
        """Write the case to `directory` in `format_name`; "tables" gives its colour tables."""
        if not (rows := [row for row in self.rows if not is_failed(row)]):
            return
        if isinstance(self.stored.contents, str):
            raise InputError(self.stored.contents)
        (record, label_table), labels_path = (
            self.stored.contents,
            self.stored.directory / LABELS_FILE,
        )
        if format_name == "tables":
            for suffix in (".txt", ".ctbl", *[".tsv"] * bool(self.names.bids_prefix)):
                write_color_table(label_table, directory / self.names.get_label_path(suffix))
            return
        if format_name in LABEL_SUFFIXES:
            path = directory / self.names.get_label_path(LABEL_SUFFIXES[format_name])
            if format_name == "seg.nrrd":
                write_segments(read_volume(labels_path), label_table, path)
            else:
                read_volume(labels_path)  # refuses a damaged file
                with write_atomically(path) as temporary_path:
                    shutil.copyfile(labels_path, temporary_path)
            return
        centre = np.zeros(3)
        if record.edited_structures or format_name == "freesurfer":
            labels = read_volume(labels_path)
            centre = labels.to_world(np.array(labels.voxels.shape) / 2)  # as FreeSurfer defines it
        for key in map(self.stored.get_structure_id, rows):
            if key in record.edited_structures:
                mesh = _orient_outward(
                    extract_isosurface(extract_label_mask(labels, [label_table[key].value]))
                )
            else:
                surface_file = get_structure_files(label_table.get_key(key))[0]
                mesh = read_mesh_with_data(self.stored.directory / surface_file)[0]
            path = directory / self.names.get_surface_path(key, SURFACE_SUFFIXES[format_name])
            _write_surface(mesh, {}, format_name, path, centre)


def _write_cases(
    cases: Sequence[_CaseExport], format_name: str, directory: Path, progress: ProgressReporter
) -> None:
    for case, case_progress in progress.split_over(cases):
        case_progress.update(0)
        try:
            case.write_files(format_name, directory)
        except InputError as error:
            cells = redact_source({"error": error}, str(case.stored.directory))
            case.errors.append(cells["error"])


def _write_tables(
    cases: Sequence[_CaseExport], rows: list[TableRow], directory: Path, progress: ProgressReporter
) -> None:
    """Write the colour tables of `cases`, and the table of their results, which `rows` receive."""
    _write_cases(cases, "tables", directory, progress)
    rows += [
        {column: row.get(column, "") for column in _COLUMNS[:3]}
        | {"state": get_case_state([row]), "error": next(iter(case.errors), "")}
        for case in cases
        for row in case.rows
    ]
    write_table(directory / EXPORTS_FILE, _COLUMNS, rows)
    if any(case.names.bids_prefix for case in cases):
        description = {
            "Name": "WaveletShape segmentations",
            "BIDSVersion": _BIDS_VERSION,
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "WaveletShape", "Version": __version__}],
        }
        write_json(description, directory / "dataset_description.json")
        patterns = EXPORTS_FILE, BACKUP_DIRECTORY, "*_surface.*", "*.seg.nrrd", "*.txt", "*.ctbl"
        with write_atomically(directory / ".bidsignore") as temporary_path:
            temporary_path.write_text("\n".join([*patterns, ""]), encoding="utf-8")


def _write_study(
    source: Path, format_name: str, directory: Path, progress: ProgressReporter
) -> None:
    paths = [
        path.relative_to(source) for name in (MEAN_FILE, MAP_FILE) for path in source.rglob(name)
    ]
    paths = [path for path in paths if path.parts[0] != BACKUP_DIRECTORY]
    for path, file_progress in progress.split_over(paths):
        file_progress.update(0)
        target = directory / path.with_suffix(SURFACE_SUFFIXES[format_name])
        _write_surface(*read_mesh_with_data(source / path), format_name, target, np.zeros(3))


def _write_surface(
    mesh: Mesh, arrays: Mapping[str, Array], format_name: str, path: Path, centre: Array
) -> None:
    """Write `mesh` and its `arrays` (V,); `centre` is that of its scan, for FreeSurfer."""
    if format_name == "freesurfer":
        brain_surfaces.write_freesurfer_surface(mesh, path, centre)
        for name, values in arrays.items():
            brain_surfaces.write_freesurfer_data(values, path.with_suffix(f".{name}.curv"))
        return
    write_mesh(mesh, path, arrays)
    if format_name == "gifti" and arrays:
        brain_surfaces.write_gifti_data(
            arrays, path.with_name(path.name.replace(".surf.", ".shape."))
        )


def _orient_outward(mesh: Mesh) -> Mesh:
    return mesh if mesh.volume > 0 else Mesh(mesh.vertices, mesh.triangles[:, ::-1])
