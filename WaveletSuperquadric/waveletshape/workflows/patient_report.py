"""Writing the report on one visit, or on a change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..clinical.change import Change
from ..clinical.percentiles import Percentiles, score_visit
from ..clinical.reference import Reference
from ..clinical.signal import Signal
from ..clinical.visit import Visit
from ..core.errors import InputError
from ..io.atomic import PathLike, write_atomically
from ..reports.patient.content import ReportContent
from ..reports.patient.layout import render_report
from ..serialization.changes import CHANGE_FILE, PEOPLE_DIRECTORY, SCANS_DIRECTORY
from ..serialization.file_names import RUN_RECORD_FILE
from ..serialization.reference_files import (
    STORED_REFERENCE_FILE,
    find_shipped_reference,
    load_reference,
)
from .change import read_stored_change
from .visits import read_visit

type ReferenceLike = Reference | PathLike | None


def resolve_reference(norms: ReferenceLike, model_digest: str) -> Reference | None:
    """Return `norms`, or the file or name it gives; for None the one shipped for `model_digest`."""
    if norms is None:
        return find_shipped_reference(model_digest)
    return norms if isinstance(norms, Reference) else load_reference(norms)


def compute_percentiles(visit: Visit, norms: ReferenceLike = None) -> Percentiles:
    """Score `visit` against `norms`, as `resolve_reference` takes it."""
    return score_visit(resolve_reference(norms, visit.model_digest), visit)


def read_report_source(
    directory: Path, cells: Mapping[str, object]
) -> tuple[Visit | Change, Path | None]:
    """Read a case's `directory`, a person's, or that of a command that holds only one of them.

    `cells` are as for `read_visit`, and apply to a case. Also returns the reference file that the
    results keep, if any.
    """
    patterns = (CHANGE_FILE, RUN_RECORD_FILE, f"{PEOPLE_DIRECTORY}/*/{CHANGE_FILE}", "*/run.json")
    paths = next(filter(None, (sorted(directory.glob(pattern)) for pattern in patterns)), [])
    if not paths:
        raise InputError(
            f"{directory} holds no result: give a case's directory from 'segment', "
            "or the directory from 'change'."
        )
    if len(paths) > 1:
        raise InputError(
            f"{directory} holds {len(paths)} results: give one, such as {paths[0].parent}."
        )
    path = paths[0].resolve().parent
    source: Visit | Change
    if paths[0].name == RUN_RECORD_FILE:
        source, results_directory = read_visit(paths[0].parent, cells), path.parent
    elif cells:
        raise InputError("A change has an age for each scan: give ages and sex in its table.")
    else:
        source, results_directory = read_stored_change(path), path.parents[1] / SCANS_DIRECTORY
    reference_path = results_directory / STORED_REFERENCE_FILE
    return source, reference_path if reference_path.is_file() else None


def write_report(
    source: Visit | Change,
    path: PathLike,
    norms: ReferenceLike = None,
    signals: Sequence[Signal] = (),
    *,
    identifiers: bool = False,
) -> None:
    """Write the report on `source` to the PDF file `path`, with percentiles against `norms`.

    `signals` are of its last visit. Names, ids and dates appear only with `identifiers`.
    """
    if Path(path).suffix.lower() != ".pdf":
        raise InputError(f"Cannot save a report as {path}: give a name that ends in .pdf.")
    visits = source.visits if isinstance(source, Change) else (source,)
    content = ReportContent(
        visits,
        tuple(compute_percentiles(visit, norms) for visit in visits),
        source if isinstance(source, Change) else None,
        tuple(signals),
        identifiers,
    )
    document = render_report(content)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(document)
