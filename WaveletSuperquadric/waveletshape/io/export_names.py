"""The export formats, and their files' names. This module imports no numerical library."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..structures import StructureId

SURFACE_SUFFIXES = {
    "gifti": ".surf.gii",
    "freesurfer": ".surf",
    **{name: f".{name}" for name in ("vtk", "stl", "ply", "obj")},
}
LABEL_SUFFIXES = {"nifti": ".nii.gz", "seg.nrrd": ".seg.nrrd"}
EXPORT_FORMATS = (*SURFACE_SUFFIXES, *LABEL_SUFFIXES)
_ALIASES = {"gii": "gifti", "nii": "nifti", "nii.gz": "nifti"}
_BIDS_ID_PATTERN = re.compile(
    r"(sub-[a-zA-Z0-9+]+)(?:_(ses-[a-zA-Z0-9+]+))?(_[a-z]+-[a-zA-Z0-9+]+)*"
)


def parse_formats(formats: str | Iterable[str]) -> list[str]:
    """Return the distinct `formats`, in which a string may list several between commas."""
    texts = ",".join([formats] if isinstance(formats, str) else formats).lower().split(",")
    names = [_ALIASES.get(name, name) for text in texts if (name := text.strip(" ."))]
    if not names or set(names) - set(EXPORT_FORMATS):
        raise InputError(f"The formats must be among {', '.join(EXPORT_FORMATS)}; got {names}.")
    return list(dict.fromkeys(names))


def needs_nibabel(formats: Iterable[str]) -> bool:
    """Return whether nibabel writes one of `formats`."""
    return not {"gifti", "freesurfer"}.isdisjoint(formats)


@dataclass(frozen=True)
class ExportNames:
    """The relative paths of one case's exports: in `directory`, after any `bids_prefix`."""

    directory: Path
    bids_prefix: str = ""

    @classmethod
    def from_case(cls, directory_name: str, source: str) -> ExportNames:
        """Return BIDS-derivative names if the case `directory_name` is of a BIDS scan `source`."""
        match = _BIDS_ID_PATTERN.fullmatch(directory_name)
        if not match or re.split(r"[/\\]", source)[-2:-1] != ["anat"]:
            return cls(Path(directory_name))
        return cls(Path(match[1], match[2] or "", "anat"), directory_name)

    def get_label_path(self, suffix: str) -> Path:
        """Return the path of the label map, or of its colour table, with that `suffix`."""
        stem = f"{self.bids_prefix}_desc-waveletshape_dseg" if self.bids_prefix else "labels"
        return self.directory / f"{stem}{suffix}"

    def get_surface_path(self, structure_id: StructureId, suffix: str) -> Path:
        """Return the path of the surface of `structure_id`, with that `suffix`."""
        name, side = structure_id
        if not self.bids_prefix:
            stem = re.sub(r"\W+", "-", name) + ("" if side == "unpaired" else f"-{side}")
            return self.directory / f"{stem}{suffix}"
        hemisphere = "" if side == "unpaired" else f"_hemi-{side[0].upper()}"
        label = "".join(filter(str.isalnum, name))
        return self.directory / f"{self.bids_prefix}{hemisphere}_label-{label}_surface{suffix}"
