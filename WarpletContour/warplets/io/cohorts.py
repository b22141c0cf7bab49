"""A cohort's contours, joined to their covariates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from waveletshape.core.errors import InputError
from waveletshape.io.cases import get_file_id
from waveletshape.serialization.result_rows import redact_source
from waveletshape.serialization.run_records import hash_arrays
from waveletshape.statistics.analysis import Question
from waveletshape.statistics.exclusions import Exclusion
from waveletshape.statistics.id_matching import match_ids
from waveletshape.statistics.options import AnalysisOptions
from waveletshape.workflows.covariate_tables import join_covariates, read_covariate_table

from ..contour import Contour
from .contours import ContourLoader, Plane, list_contour_loaders


class ContourCohort(NamedTuple):
    """The `contours` by case id that `question` can use, and the `exclusions`."""

    contours: dict[str, Contour]
    question: Question
    exclusions: list[Exclusion]


def list_cohort_loaders(
    paths: Sequence[Path],
    table: Path | None,
    closed: bool | None,
    plane: Plane,
    label_values: Sequence[int] | None,
) -> dict[str, ContourLoader]:
    """Return a loader by case id for each contour in `paths`. Its errors name no path.

    A case's id is the contour's name, its id within its file, or its directory's name: whichever
    are distinct and best match `table`. `closed`, `plane` and `label_values` are as in
    `read_contours`.
    """
    loaders, spellings = [], []
    for path in paths:
        for name, load in list_contour_loaders(path, closed, plane, label_values):
            loaders.append(partial(_load_without_path, load, path))
            spellings.append(
                (name, name.removeprefix(f"{get_file_id(path)}-"), path.resolve().parent.name)
            )
    choices = [ids for ids in zip(*spellings, strict=True) if len(set(ids)) == len(ids)]
    if not choices:
        raise InputError("The contours need distinct names: rename the files, or their curves.")
    table_ids = read_covariate_table(table) if table else {}
    ids = max(choices, key=lambda ids: len(match_ids(ids, table_ids)))
    return dict(zip(ids, loaders, strict=True))


def select_contours(
    loaders: Mapping[str, ContourLoader], table: Path | None, options: AnalysisOptions
) -> ContourCohort:
    """Load those of `loaders`, by case id, that have what `options` need in `table`."""
    if options.against:
        raise InputError("A study of contours has no 'against': use compare for two contours.")
    joined = join_covariates([(case_id, {}) for case_id in loaders], table, options)
    contours, reasons, ids_by_digest = {}, dict(joined.unmatched), dict[str, str]()
    for case_id in (key for key in loaders if key not in reasons):
        try:
            contour = loaders[case_id]()
        except InputError as error:
            reasons[case_id] = str(error)
            continue
        digest = hash_arrays(contour.vertices, contour.origin)
        if (original_id := ids_by_digest.setdefault(digest, case_id)) == case_id:
            contours[case_id] = contour
        else:
            reasons[case_id] = f"Its input is a copy of that of {original_id}."
    if len(contours) < 2:
        causes = [f" {case_id} is left out. {reason}" for case_id, reason in reasons.items()]
        raise InputError(f"It takes two usable contours; got {len(contours)}.{''.join(causes[:1])}")
    question, ids, incomplete = joined.select_cases(contours)
    exclusions = [Exclusion(key, "", reason) for key, reason in (reasons | incomplete).items()]
    return ContourCohort({case_id: contours[case_id] for case_id in ids}, question, exclusions)


def _load_without_path(load: ContourLoader, path: Path) -> Contour:
    try:
        return load()
    except InputError as error:
        raise InputError(redact_source({"reason": error}, str(path))["reason"]) from error
