"""The calls that hand results to other programs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.progress import ProgressCallback, ProgressReporter
from ..io.atomic import PathLike

if TYPE_CHECKING:
    from ..workflows.export import Export


def export(
    source: PathLike,
    out: PathLike,
    formats: str | Iterable[str],
    *,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Export:
    """Write `source`, a directory from `segment_cohort` or `compare`, to the directory `out`.

    `formats` are among "gifti", "freesurfer", "vtk", "stl", "ply", "obj", "nifti" and "seg.nrrd".
    `overwrite` is the command's option. Reports to `progress`.
    """
    from ..workflows.export import export_directory

    reporter = ProgressReporter(progress)
    return export_directory(
        Path(source), Path(out), formats, overwrite=overwrite, progress=reporter
    )
