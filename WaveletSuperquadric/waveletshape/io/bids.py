"""The cases of a BIDS data set, or of one of its subjects or sessions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError
from .cases import IMAGE_SUFFIX_PATTERN, SUBJECT_COLUMN, Case, get_file_id
from .directories import to_natural_sort_key
from .notes import add_note
from .tables import read_table

SCAN_SUFFIXES = ("T1w",)
ANY_CONTRAST_SUFFIXES = ("T1w", "T2w", "FLAIR")
LABEL_SUFFIXES = ("dseg", "mask")
# Files that differ only in these entities are versions of one acquisition. The first set is
# added by pipelines, and is not part of a case's id.
_DERIVATIVE_ENTITIES = ("space", "res", "den", "desc", "seg", "atlas")
_VERSION_ENTITIES = (*_DERIVATIVE_ENTITIES, "part", "echo", "rec", "ce", "inv", "flip", "mt")
_NATIVE_SPACES = (
    *("", "orig", "native", "anat", "individual", "scanner", "fsnative", "acpc", "t1w", "t2w"),
)
_PREFERRED_LABEL_MAPS = ("aseg", "aparcaseg")

type _Cells = Mapping[str, str]


@dataclass(frozen=True)
class _File:
    path: Path
    entities: Mapping[str, str]
    suffix: str

    @classmethod
    def from_path(cls, path: Path) -> _File:
        *pairs, suffix = get_file_id(path).split("_")
        return cls(path, dict(pair.partition("-")[::2] for pair in pairs), suffix)

    def format_id(self, omitted_entities: Sequence[str]) -> str:
        return "_".join(
            f"{key}-{value}" if value else key
            for key, value in self.entities.items()
            if key not in omitted_entities
        )

    @property
    def is_native_magnitude(self) -> bool:
        is_native = self.entities.get("space", "").lower() in _NATIVE_SPACES
        return is_native and self.entities.get("part", "mag") == "mag"

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower is better: FreeSurfer's structures, no contrast agent, the fewest entities."""
        label_map = self.entities.get("seg") or self.entities.get("desc")
        preferences = [label_map != name for name in _PREFERRED_LABEL_MAPS]
        return *preferences, "ce" in self.entities, len(self.entities)


def is_bids_directory(directory: Path, subdirectory_names: Sequence[str]) -> bool:
    """Return whether `directory`, which has `subdirectory_names`, is a data set or part of one."""
    if any(name.startswith("sub-") for name in subdirectory_names):
        return any(any(directory.glob(f"sub-*/{path}/sub-*")) for path in ("anat", "*/anat"))
    return bool(_find_subject_directory(directory)) and any(
        any(anat_directory.glob("sub-*")) for anat_directory in _list_anat_directories(directory)
    )


def discover_bids_cases(directory: Path, column: str, suffixes: Sequence[str]) -> list[Case]:
    """Return a case for each acquisition in `directory`, with its file in the field `column`.

    Each session contributes the first of `suffixes` that it has. A subject that has none gets a
    case whose file is missing, and so a failed row. If no subject has one, there are no cases.
    """
    is_data_set = any(directory.glob("sub-*/"))
    subject_directory = None if is_data_set else _find_subject_directory(directory)
    root = subject_directory.parent if subject_directory else directory
    participants = _read_participants(root)
    if subject_directory:
        directories = {subject_directory.name: directory}
    else:
        subject_ids = {path.name for path in root.glob("sub-*/")} | set(participants)
        directories = {name: root / name for name in sorted(subject_ids, key=to_natural_sort_key)}
    selections = {name: _select_files(path, suffixes) for name, path in directories.items()}
    if not any(files for files, _ in selections.values()):
        return []
    cases = []
    for subject_id, (files, note) in selections.items():
        missing_path = root / subject_id / "anat" / f"{subject_id}_{suffixes[0]}.nii.gz"
        for file in files or [_File.from_path(missing_path)]:
            cells = _collect_cells(file, root / subject_id, participants)
            case = Case.from_file(file.format_id(_DERIVATIVE_ENTITIES), file.path, column)
            case = replace(case, subject_id=subject_id, columns=tuple(cells.items()))
            cases.append(add_note(case, note))
    return cases


def read_bids_cells(path: Path) -> dict[str, str]:
    """Return the cells that the tables of its data set give the scan `path`; none outside one."""
    path = path.absolute()
    subject_directory = _find_subject_directory(path.parent)
    if not (subject_directory and path.name.startswith(f"{subject_directory.name}_")):
        return {}
    participants = _read_participants(subject_directory.parent)
    return _collect_cells(_File.from_path(path), subject_directory, participants)


def _collect_cells(
    file: _File, subject_directory: Path, participants: Mapping[str, _Cells]
) -> dict[str, str]:
    subject_id, session_id = subject_directory.name, f"ses-{file.entities.get('ses')}"
    sessions = _read_cells(subject_directory / f"{subject_id}_sessions.tsv", "session_id")
    cells = {**participants.get(subject_id, {}), **sessions.get(session_id, {})}
    for table_path in file.path.parents[1].glob("sub-*_scans.tsv"):
        for row in read_table(table_path, ["filename"]):
            if row["filename"] == f"anat/{file.path.name}" and row["acq_time"] not in ("", "n/a"):
                cells["acq_time"] = row["acq_time"]
    return cells | {SUBJECT_COLUMN: subject_id}


def _read_participants(root: Path) -> dict[str, _Cells]:
    return _read_cells(root / "participants.tsv", "participant_id")


def _find_subject_directory(directory: Path) -> Path | None:
    """Return the subject of which `directory` is the whole, a session or an anat directory."""
    path = directory.absolute()
    path = path.parent if path.name == "anat" else path
    path = path.parent if path.name.startswith("ses-") else path
    return path if path.name.startswith("sub-") else None


def _list_anat_directories(directory: Path) -> list[Path]:
    """Return the anat directories, existing or not, of a subject or session `directory`."""
    if directory.absolute().name == "anat":
        return [directory]
    sessions = {*directory.glob("ses-*/"), *(path.parent for path in directory.glob("*/anat"))}
    return [path / "anat" for path in sorted({directory, *sessions}, key=to_natural_sort_key)]


def _select_files(directory: Path, suffixes: Sequence[str]) -> tuple[list[_File], str]:
    """Return the file of each acquisition below `directory`, and a note on what is left out."""
    selected_files: list[_File] = []
    unused_names, notes = [], []
    for anat_directory in _list_anat_directories(directory):
        paths = sorted(anat_directory.glob("sub-*"), key=to_natural_sort_key)
        files = [_File.from_path(path) for path in paths if IMAGE_SUFFIX_PATTERN.search(path.name)]
        usable_files = [f for f in files if f.suffix in suffixes and f.is_native_magnitude]
        suffix = min((file.suffix for file in usable_files), key=suffixes.index, default="")
        chosen_files = _select_versions([file for file in usable_files if file.suffix == suffix])
        selected_files += chosen_files
        unused_names += [
            file.path.name
            for file in files
            if file not in chosen_files and (file.suffix in suffixes or not chosen_files)
        ]
        if not chosen_files and anat_directory.parent.name.startswith("ses-"):
            notes.append(f"{anat_directory.parent.name} has no usable {' or '.join(suffixes)}.")
    if not selected_files:
        notes = [f"It has no {' or '.join(suffixes)} (a magnitude image in native space)."]
    if unused_names:
        notes.append(f"Not read: {', '.join(unused_names)}.")
    return selected_files, " ".join(notes)


def _select_versions(files: list[_File]) -> list[_File]:
    """Return the best version of each acquisition among `files`."""
    acquisitions: dict[str, list[_File]] = {}
    for file in files:
        acquisitions.setdefault(file.format_id(_VERSION_ENTITIES), []).append(file)
    selected_files = []
    for versions in acquisitions.values():
        best = min(versions, key=lambda file: file.rank)
        names = {file.format_id(["res", "space"]) for file in versions if file.rank == best.rank}
        if len(names) > 1 and best.suffix in LABEL_SUFFIXES:
            raise InputError(
                f"{best.path.parent} has several label maps ({', '.join(sorted(names))}): "
                "list those to use in a table."
            )
        selected_files.append(best)
    return selected_files


def _read_cells(path: Path, key_column: str) -> dict[str, _Cells]:
    """Return the other cells of each row of the optional table `path`, by `key_column`."""
    prefix = "sub-" if key_column == "participant_id" else "ses-"
    return {
        prefix + row[key_column].removeprefix(prefix): {
            column: cell for column, cell in row.cells.items() if column not in ("", key_column)
        }
        for row in (read_table(path, [key_column]) if path.exists() else [])
        if row[key_column]
    }
