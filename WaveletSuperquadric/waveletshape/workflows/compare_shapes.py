"""One structure's corresponding shapes for a study: the segmenter's own, or cached fits."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import __version__
from ..batch.runner import Batch
from ..core.defaults import TRAINING_GRID
from ..core.errors import InputError
from ..core.progress import ProgressReporter
from ..fitting.boundaries import TEMPLATE_CASE_COUNT
from ..fitting.cohorts import find_mirrored_shapes
from ..priors.shape_model import StatisticalShapeModel
from ..serialization.file_names import SHAPE_FILE
from ..serialization.run_records import hash_source_file
from ..serialization.shapes import read_shape, write_shape
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from .compare_inputs import Candidate
from .fit import FitSettings
from .fit_batch import FitJob, estimate_cohort_mean, fit_cases

type CandidateShapes = list[tuple[Candidate, Shape]]

# No case's directory name starts with a dot.
_TEMPLATE_PATTERN, _SECOND_PASS_DIRECTORY = ".template-{}.json", ".without-mirror-images"
_MIRRORED_REASON = (
    "It looks like a mirror image of the other cases: state each case's side in a side column."
)


@dataclass(frozen=True, eq=False)
class ShapeSource:
    """Supplies shapes of one structure, with its fits cached in the directory of `batch`.

    The template that fits start from depends only on `cohort`, the structure's usable candidates,
    so a question about some of them refits nothing. Candidates that fail are added to `failures`,
    with their exclusion reasons, and doubts about others to `warnings`.
    """

    cohort: Sequence[Candidate]
    batch: Batch
    failures: list[Candidate] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def load_shapes(
        self, candidates: Sequence[Candidate], progress: ProgressReporter
    ) -> CandidateShapes:
        """Return the shapes of `candidates`, in their order, reporting to `progress`."""
        shapes: dict[int, Shape] = {}
        if unfitted := [candidate for candidate in candidates if not candidate.shape_path]:
            fit_progress, progress = progress.select_range(0, 0.95), progress.select_range(0.95, 1)
            fitted = self._fit_candidates(unfitted, fit_progress)
            shapes = {id(candidate): shape for candidate, shape in fitted}
        for candidate, case_progress in progress.split_over(candidates, "Reading the shapes"):
            if candidate.shape_path:
                try:
                    shapes[id(candidate)] = read_shape(candidate.shape_path)
                except InputError:
                    self._add_failure(candidate, "Its files are corrupt: segment it again.")
            case_progress.update(1)
        return [(c, _coarsen_shape(shapes[id(c)])) for c in candidates if id(c) in shapes]

    def exclude_mirror_images(
        self, shapes: CandidateShapes, progress: ProgressReporter
    ) -> CandidateShapes:
        """Drop from `shapes` mirror images that state no side, and warn of those that state one.

        Reports to `progress`.
        """
        ordered = sorted(shapes, key=lambda pair: _get_sort_key(pair[0]))
        indices = find_mirrored_shapes([shape for _, shape in ordered], progress=progress)
        unstated_ids = set()
        for candidate in (ordered[index][0] for index in indices):
            if (case := candidate.case).side:
                self.warnings.append(
                    f"{case.id} is stated to be {case.side}, but looks like a mirror image: "
                    "check its side."
                )
            else:
                unstated_ids.add(case.id)
                self._add_failure(candidate, _MIRRORED_REASON)
        if not unstated_ids:
            return shapes
        # The mirror images have distorted the template, and with it the correspondence.
        directory = self.batch.output_directory / _SECOND_PASS_DIRECTORY
        source = replace(
            self,
            cohort=[c for c in self.cohort if c.case.id not in unstated_ids],
            batch=replace(self.batch, output_directory=directory),
        )
        remaining = [c for c, _ in shapes if c.case.id not in unstated_ids]
        return source.load_shapes(remaining, progress.select_range(1, 1))

    def _add_failure(self, candidate: Candidate, reason: str) -> None:
        self.failures.append(replace(candidate, exclusion_reason=reason))

    def _fit_candidates(
        self, candidates: Sequence[Candidate], progress: ProgressReporter
    ) -> CandidateShapes:
        template, shapes = self._get_template(progress.select_range(0, 0.05)), []
        has_both_sides = len({candidate.case.id for candidate in self.cohort}) < len(self.cohort)
        groups: dict[tuple[str, tuple[int, ...]], list[Candidate]] = {}
        for candidate in candidates:
            subdirectory = str(candidate.case.side) if has_both_sides else ""
            groups.setdefault((subdirectory, candidate.label_values), []).append(candidate)
        for key, group_progress in progress.select_range(0.05, 1).split_over(groups):
            directory = self.batch.output_directory / key[0]
            rows = fit_cases(
                [candidate.case for candidate in groups[key]],
                replace(_create_job(groups[key][0]), mean_shape=template),
                replace(self.batch, output_directory=directory, is_cache=True),
                progress=group_progress,
            )
            for candidate, row in zip(groups[key], rows, strict=True):
                if row.get("error") or not template:
                    reason = row.get("error") or "It is no label or closed mesh."
                    self._add_failure(candidate, str(reason))
                else:
                    path = directory / candidate.case.directory_name / SHAPE_FILE
                    shapes.append((candidate, read_shape(path)))
                group_progress.update(1, "Reading the shapes")
        return shapes

    def _get_template(self, progress: ProgressReporter) -> Shape | None:
        """Return the mean of some of the segmenter's shapes, or else of fits to the cohort."""
        cohort, shapes = sorted(self.cohort, key=_get_sort_key), []
        for path in [c.shape_path for c in cohort if c.shape_path][:TEMPLATE_CASE_COUNT]:
            with suppress(InputError):  # it is left out when it is loaded
                shapes.append(read_shape(path))
        if shapes:
            return StatisticalShapeModel.from_shapes(shapes).mean
        digests = [hash_source_file(Path(str(candidate.case.label))) for candidate in cohort]
        inputs = [(*_get_sort_key(c), [*map(str, c.label_values)]) for c in cohort]
        key = zlib.crc32(json.dumps([__version__, digests, inputs]).encode())
        path = self.batch.output_directory / _TEMPLATE_PATTERN.format(f"{key:08x}")
        if all(digests):
            with suppress(InputError):
                return read_shape(path)
        pairs = [(candidate.case, _create_job(candidate)) for candidate in cohort]
        if template := estimate_cohort_mean(pairs, progress=progress):
            for outdated_path in list(path.parent.glob(_TEMPLATE_PATTERN.format("*"))):
                outdated_path.unlink()
            write_shape(template, path)
        return template


def _get_sort_key(candidate: Candidate) -> tuple[str, str]:
    return candidate.case.id, candidate.case.side or ""


def _create_job(candidate: Candidate) -> FitJob:
    return FitJob(FitSettings(grid=TRAINING_GRID), [*candidate.label_values] or None)


def _coarsen_shape(shape: Shape) -> Shape:
    """Drop the finest levels of `shape` down to the size of a study's own fits, for speed."""
    grid = shape.basis.grid
    while grid.size > Grid(*TRAINING_GRID).size and grid.rows % 16 == grid.columns % 16 == 0:
        grid = Grid(grid.rows // 2, grid.columns // 2)
    return shape if grid == shape.basis.grid else shape.on(WaveletBasis(grid, shape.basis.wavelet))
