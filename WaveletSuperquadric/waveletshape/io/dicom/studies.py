"""One case for each DICOM study in a directory tree."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ..cases import SERIES_COLUMN, Case
from ..notes import add_note
from .frames import read_frames, translate_dicom_errors
from .series import select_stack

_SIGNATURE_KEYWORDS = ("SeriesNumber", "SeriesDescription")


def discover_studies(files_by_directory: Mapping[Path, list[Path]], series: str) -> list[Case]:
    """Return a case without an id for each study in `files_by_directory`.

    Its image is the innermost directory that holds the study. If that holds another study too, it
    is the directory of the study's series that `series` selects, as in `select_stack`.
    """
    studies: dict[object, dict[Path, str]] = {}
    patient_ids: dict[Path, str] = {}
    for directory, files in files_by_directory.items():
        try:
            with translate_dicom_errors(directory):
                if frame := next(read_frames(files), None):  # reports, for example, have none
                    signature = frame.get_text(*_SIGNATURE_KEYWORDS)
                    studies.setdefault(frame.study_key, {})[directory] = signature
                    patient_ids[directory] = frame.get_text("PatientID")
        except InputError:
            studies[directory] = {directory: ""}  # fails again when it is read, and gets its row
    directory_counts = Counter(
        parent for study in studies.values() for path in study for parent in (path, *path.parents)
    )
    cases = []
    for directories in (part for study in studies.values() for part in _split_study(study)):
        parent = Path(os.path.commonpath(directories))
        if len(directories) == directory_counts[parent]:
            case = Case("", image=parent)
        else:
            files = [file for directory in directories for file in files_by_directory[directory]]
            case = _select_directory(files, series)
        cases.append(replace(case, subject_id=patient_ids.get(directories[0], "")))
    return cases


def _split_study(signatures: dict[Path, str]) -> Iterator[list[Path]]:
    """Yield the directories of `signatures` in groups in which no series signature repeats.

    Anonymisers may give all subjects one patient id and study UID. A repeat reveals that.
    """
    if len(set(signatures.values())) == len(signatures):
        yield list(signatures)
        return
    depth = len(Path(os.path.commonpath(list(signatures))).parts)
    branches: dict[object, dict[Path, str]] = {}
    for directory, signature in signatures.items():
        branches.setdefault(directory.parts[: depth + 1], {})[directory] = signature
    for branch in branches.values():
        yield from _split_study(branch)


def _select_directory(files: list[Path], series: str) -> Case:
    try:
        with translate_dicom_errors(files[0].parent):
            stack, note = select_stack(read_frames(files), series, "The study")
    except InputError as error:
        return add_note(Case("", image=files[0].parent), str(error))
    directory = Path(os.path.commonpath([Path(str(frame.file)).parent for frame in stack.frames]))
    uid = stack.frames[0].get_text("SeriesInstanceUID")
    return add_note(Case("", directory, columns=((SERIES_COLUMN, uid),), series=uid), note)
