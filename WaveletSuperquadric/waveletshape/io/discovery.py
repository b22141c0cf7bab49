"""Discovery of cases in a command's inputs: files, tables, directories and pipelines' layouts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..core.errors import InputError
from .atomic import PathLike
from .bids import LABEL_SUFFIXES, SCAN_SUFFIXES, discover_bids_cases, is_bids_directory
from .case_ids import assign_case_ids
from .cases import (
    IMAGE_SUFFIX_PATTERN,
    SERIES_COLUMN,
    Case,
    is_cases_table,
    is_label_path,
    read_cases,
)
from .dicom.files import is_dicom_archive, is_dicom_source
from .directories import to_natural_sort_key, walk_directories
from .freesurfer import discover_freesurfer_cases, list_subject_directories
from .meshes import is_mesh_file
from .notes import log_note

type PathColumn = Literal["image", "label"]

MAX_CASE_COUNT = 100_000
_MAX_PROBED_FILE_COUNT = 50


@dataclass(frozen=True)
class _Query:
    """The arguments of `discover_cases`."""

    column: PathColumn
    output_directory: Path | None
    series: str
    suffixes: Sequence[str]


def discover_cases(
    inputs: Iterable[PathLike],
    column: PathColumn,
    output_directory: Path | None = None,
    *,
    series: str | int | None = None,
    scan_suffixes: Sequence[str] = SCAN_SUFFIXES,
) -> list[Case]:
    """Return the cases in `inputs`, with distinct directory names. Files fill the field `column`.

    `output_directory` is not searched. `series` applies to each DICOM case that has none of its
    own. `scan_suffixes` are the acceptable BIDS suffixes of a scan, in order of preference.
    """
    suffixes = scan_suffixes if column == "image" else LABEL_SUFFIXES
    query = _Query(column, output_directory, "" if series is None else str(series), suffixes)
    cases: list[Case] = []
    for path in map(Path, inputs):
        if path.is_dir() or path.name.upper() == "DICOMDIR":
            cases += _discover_in_directory(path if path.is_dir() else path.parent, query)
        elif is_cases_table(path):
            cases += read_cases(path, [column])
        else:
            cases.append(Case.from_file("", path, column))
    if len(cases) > MAX_CASE_COUNT:
        raise InputError(
            f"There are {len(cases):,} cases, and the limit is {MAX_CASE_COUNT:,}: "
            "run them in several batches."
        )
    return assign_case_ids(_apply_series(cases, query.series) if query.series else cases, column)


def _apply_series(cases: list[Case], series: str) -> list[Case]:
    dicom_paths = {case.image for case in cases if case.image and is_dicom_source(case.image)}
    if not dicom_paths:
        raise InputError(f"No input is DICOM, so there is no series '{series}': leave it out.")
    return [
        replace(case, series=series, columns=(*case.columns, (SERIES_COLUMN, series)))
        if case.image in dicom_paths and not case.series
        else case
        for case in cases
    ]


def _discover_in_directory(root: Path, query: _Query) -> list[Case]:
    cases: list[Case] = []
    paths: list[Path] = []
    dicom_files: dict[Path, list[Path]] = {}
    for directory, subdirectory_names, file_paths in walk_directories(root):
        if directory != root and _is_output_directory(directory, query.output_directory):
            subdirectory_names.clear()
        elif is_bids_directory(directory, subdirectory_names):
            cases += discover_bids_cases(directory, query.column, query.suffixes)
            subdirectory_names.clear()
        elif subject_directories := list_subject_directories(directory, subdirectory_names):
            cases += discover_freesurfer_cases(subject_directories, query.column)
            other_names = set(subdirectory_names) - {path.name for path in subject_directories}
            if other_names and subject_directories != [directory]:
                log_note(
                    directory, f"Not read, for lack of mri/: {', '.join(sorted(other_names))}."
                )
            subdirectory_names.clear()
        elif input_paths := [path for path in file_paths if _is_input_file(path, query.column)]:
            paths += _drop_unpacked_archives(input_paths, subdirectory_names)
        elif query.column == "image" and _has_dicom_images(file_paths):
            dicom_files[directory] = file_paths
    # Where scans and label maps are mixed, only the requested kind is used.
    matching_paths = [path for path in paths if is_label_path(path) == (query.column == "label")]
    paths = matching_paths if matching_paths or cases or dicom_files else paths
    cases += [Case.from_file("", path, query.column) for path in paths]
    if dicom_files:
        from .dicom.studies import discover_studies  # importing pydicom is slow

        cases += discover_studies(dicom_files, query.series)
    if not cases:
        kind = "scans" if query.column == "image" else "label maps or meshes"
        patterns = " or ".join(f"*_{suffix}.nii.gz" for suffix in query.suffixes)
        raise InputError(
            f"{root} holds no {kind} (in BIDS, {patterns} in native space): "
            "choose another directory, or list the files."
        )
    return sorted(cases, key=lambda case: to_natural_sort_key(getattr(case, query.column)))


def _is_output_directory(directory: Path, output_directory: Path | None) -> bool:
    """Return whether `directory` holds results of this or an earlier batch."""
    return (
        (directory / "run.json").exists()
        or ((directory / "results.csv").exists() and any(directory.glob("*/labels.nii.gz")))
        or (output_directory is not None and directory.resolve() == output_directory.resolve())
    )


def _is_input_file(path: Path, column: PathColumn) -> bool:
    if IMAGE_SUFFIX_PATTERN.search(path.name) or path.suffix.lower() == ".hdr":
        return True
    return is_mesh_file(path) if column == "label" else is_dicom_archive(path)


def _has_dicom_images(file_paths: list[Path]) -> bool:
    return any(
        path.name.upper() != "DICOMDIR" and path.suffix.lower() != ".zip" and is_dicom_source(path)
        for path in file_paths[:: len(file_paths) // _MAX_PROBED_FILE_COUNT + 1]
    )


def _drop_unpacked_archives(paths: list[Path], subdirectory_names: list[str]) -> list[Path]:
    archives = [p for p in paths if p.suffix.lower() == ".zip" and p.stem in subdirectory_names]
    for path in archives:
        log_note(path, f"Not read, since the directory {path.stem} beside it is.")
    return [path for path in paths if path not in archives]
