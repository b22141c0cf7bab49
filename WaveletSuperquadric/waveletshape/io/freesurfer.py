"""The cases of a FreeSurfer or FastSurfer subjects directory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .cases import SUBJECT_COLUMN, Case
from .directories import to_natural_sort_key
from .notes import add_note

# In order of preference. FastSurfer writes aseg.mgz only if its surface module runs.
_FILE_NAMES = {
    "image": ("orig.mgz",),
    "label": ("aseg.mgz", "aseg.auto_noCCseg.mgz", "aparc.DKTatlas+aseg.deep.mgz"),
}
_TEMPLATE_PREFIXES = ("fsaverage", "cvs_avg35")  # stored among the subjects, but not subjects
_TIME_POINT_LISTS = ("base-tps", "base-tps.fastsurfer")


def list_subject_directories(directory: Path, subdirectory_names: Sequence[str]) -> list[Path]:
    """Return `directory` if it is one subject; else the subjects among `subdirectory_names`."""
    if "mri" in subdirectory_names and _has_volumes(directory):
        return [directory]
    paths = [directory / name for name in subdirectory_names if (directory / name / "mri").is_dir()]
    return sorted(paths, key=to_natural_sort_key) if any(map(_has_volumes, paths)) else []


def discover_freesurfer_cases(directories: Sequence[Path], column: str) -> list[Case]:
    """Return a case for each visit among the subject `directories`, filling the field `column`.

    The longitudinal stream's base is no visit, and its `.long.` directory stands in only for a
    missing cross-sectional one. A subject without the file gets a case that fails.
    """
    subject_ids: dict[str, str] = {}
    visits: dict[str, list[Path]] = {}
    base_names = {path.name.partition(".long.")[2] for path in directories}
    for directory in directories:
        name = directory.resolve().name if directory.name in ("", "..") else directory.name
        visit_id, _, base_name = name.partition(".long.")
        lists = [directory / item for item in _TIME_POINT_LISTS if (directory / item).exists()]
        if len(directories) > 1 and not base_name and (lists or name in base_names):
            for path in lists:
                subject_ids |= dict.fromkeys(path.read_text(errors="replace").split(), name)
        elif not name.startswith(_TEMPLATE_PREFIXES):
            visits.setdefault(visit_id, []).append(directory)
            subject_ids |= {visit_id: base_name} if base_name else {}
    return [
        _create_visit_case(visit_id, visit_directories, subject_ids.get(visit_id, ""), column)
        for visit_id, visit_directories in visits.items()
    ]


def _has_volumes(directory: Path) -> bool:
    return any((directory / "mri" / n).exists() for names in _FILE_NAMES.values() for n in names)


def _create_visit_case(
    visit_id: str, directories: list[Path], subject_id: str, column: str
) -> Case:
    directories = sorted(directories, key=lambda directory: ".long." in directory.name)
    paths = [directory / "mri" / name for directory in directories for name in _FILE_NAMES[column]]
    path = next(filter(Path.exists, paths), paths[0])
    case = Case.from_file(visit_id, path, column)
    notes = [] if path.exists() else [f"It has no mri/{path.name}."]
    if path != paths[0]:
        notes.append(f"Read {path.parents[1].name}/mri/{path.name}.")
    if subject_id:
        case = replace(case, subject_id=subject_id, columns=((SUBJECT_COLUMN, subject_id),))
        unused_names = [item.name for item in directories if item != path.parents[1]]
        notes.append(f"Not read: {', '.join([f'the base {subject_id}', *unused_names])}.")
    return add_note(case, " ".join(notes))
