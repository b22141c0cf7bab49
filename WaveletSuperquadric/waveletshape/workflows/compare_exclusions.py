"""What a study leaves out, and how that falls over the tested columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from ..core.errors import InputError
from ..statistics.analysis import GroupAnalysis
from ..statistics.covariates import CategoricalCovariate, Covariate, read_covariate
from ..statistics.exclusions import Exclusion, describe_exclusions
from ..statistics.options import AnalysisOptions, Cells
from .compare_inputs import Candidate


class ExclusionList:
    """Collects what is left out of `candidates`."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.has_several_structures = len({c.structure for c in candidates}) > 1
        self._result_counts = Counter(candidate.case.id for candidate in candidates)
        self._items: list[Exclusion] = []

    def add_cases(self, reasons: Mapping[str, str]) -> None:
        self._items += [Exclusion(case_id, "", reason) for case_id, reason in reasons.items()]

    def filter_candidates(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Add those of `candidates` that have an exclusion reason, and return the others."""
        for c in candidates:
            if c.exclusion_reason:
                structure = c.structure if self.has_several_structures else ""
                self._items.append(
                    Exclusion(c.case.id, c.case.side or "", c.exclusion_reason, structure)
                )
        return [candidate for candidate in candidates if not candidate.exclusion_reason]

    def list_exclusions(self) -> tuple[Exclusion, ...]:
        """Return all items; one for a case that loses several structures, all for one reason."""
        counts = Counter((item.id, item.reason) for item in self._items if item.structure)
        items = (
            Exclusion(item.id, "", item.reason)
            if counts[item.id, item.reason] == self._result_counts[item.id]
            else item
            for item in self._items
        )
        return tuple(dict.fromkeys(items))

    @contextmanager
    def explain_errors(self, options: AnalysisOptions) -> Iterator[None]:
        """Add the exclusions so far to an `InputError`, since they may be its cause."""
        try:
            yield
        except InputError as error:
            if not (items := self.list_exclusions()):
                raise
            example = min(items, key=lambda e: e.id not in (options.patient, options.against))
            raise InputError(
                f"{error} Left out: {len(items)}, such as {example.name}. {example.reason}"
            ) from error


def read_for_all_rows(covariate: Covariate, rows: Mapping[str, Cells]) -> Covariate:
    """Return `covariate` for all `rows`, unless the rows of excluded cases cannot be read."""
    cells = {case_id: row.get(covariate.name, "") for case_id, row in rows.items()}
    is_categorical = isinstance(covariate, CategoricalCovariate)
    with suppress(InputError):
        extended = read_covariate(covariate.name, cells, has_reference=is_categorical)
        if covariate.values.keys() <= extended.values.keys():
            return extended
    return covariate


def count_exclusions(
    analysis: GroupAnalysis, tested: Sequence[Covariate], exclusions: Sequence[Exclusion]
) -> GroupAnalysis:
    """Add to the description of `analysis` how its `exclusions` fall in each of `tested`."""
    ids = analysis.population.ids
    excluded_ids = {
        item.id
        for item in exclusions
        if item.structure in ("", analysis.structure)
        and (not analysis.side or item.side in ("", analysis.side))
    } - set(ids)
    lines = [describe_exclusions(item, ids, excluded_ids) for item in tested if excluded_ids]
    return replace(analysis, description=(*analysis.description, *lines))
