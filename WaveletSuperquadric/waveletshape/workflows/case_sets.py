"""Named sets of accepted cases on disk: the supervised loop of the paper's section 5.

A set is a directory with one .wsc file for each case, so each change is one atomic operation.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.defaults import TRAINING_GRID
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..data_terms.boundary import Boundary
from ..fitting.boundaries import fit_boundary, fit_from_mean
from ..image.volume import Volume
from ..priors.shape_model import StatisticalShapeModel
from ..serialization.accepted_cases import (
    SUFFIX,
    AcceptedCase,
    read_accepted_case,
    write_accepted_case,
)
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.wavelets import WaveletBasis
from ..structures import Side
from ..training.cases import TrainingCase
from .head_position import locate_cases

__all__ = ["SUFFIX", "AcceptedCase", "CaseSet"]

_MAX_LOCATED_COUNT = 10  # the first cases are enough to tell where in the head a structure lies


@dataclass(frozen=True)
class CaseSet:
    """The cases in `directory`, which is created when the first one is added."""

    directory: Path

    @property
    def name(self) -> str:
        return self.directory.name

    def list_cases(self) -> list[AcceptedCase]:
        """Return the cases in the order of their first acceptance."""
        cases = map(read_accepted_case, self.directory.glob(f"[!.]*{SUFFIX}"))
        return sorted(cases, key=lambda case: (case.number, case.path))

    def build_shape_model(self) -> StatisticalShapeModel | None:
        """Return the statistics of the current cases, or None if there are none."""
        shapes = [case.shape for case in self.list_cases()]
        return StatisticalShapeModel.from_shapes(shapes) if shapes else None

    def add_case(
        self,
        case: TrainingCase,
        image: Volume,
        name: str,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> AcceptedCase:
        """Fit `case`, a crop of `image`, from the set's mean shape, and store it as `name`.

        It replaces an earlier case of the same structure in the same scan. Reports to `progress`.
        """
        boundary, scan_digest, cases = (
            Boundary.from_mask(case.mask),
            _hash_scan(image),
            self.list_cases(),
        )
        offset_mm = boundary.centre - image.to_world(np.subtract(image.voxels.shape, 1) / 2)
        duplicates = [
            other
            for other in cases
            if other.scan_digest == scan_digest
            and (
                other.side == case.side != "unpaired"
                or np.linalg.norm(offset_mm - other.offset_mm) < boundary.extent / 2
            )
        ]
        others = [other for other in cases if other not in duplicates]
        if others and (others[0].side == "unpaired") != (case.side == "unpaired"):
            expected = "no side" if others[0].side == "unpaired" else "a left or right side"
            raise InputError(
                f"The cases of '{self.name}' have {expected}: "
                "give this one the same, or use a new set."
            )
        shape = _fit_in_set(boundary, case.side, others, progress)
        if duplicates:
            number, path = duplicates[0].number, duplicates[0].path
        else:
            number = max((other.number for other in cases), default=0) + 1
            # Named by content, so that sets from two computers can be merged by copying files.
            stem = hashlib.sha256(f"{scan_digest}{number}".encode()).hexdigest()[:16]
            path = self.directory / f"{stem}{SUFFIX}"
        volume_mm3 = float(case.mask.voxels.sum() * case.mask.spacing.prod())
        positions_mm = locate_cases(image, [case]) if len(others) < _MAX_LOCATED_COUNT else []
        header = AcceptedCase(
            path,
            number,
            name,
            case.side,
            scan_digest,
            tuple(offset_mm.tolist()),
            volume_mm3,
            tuple(np.ravel(positions_mm).tolist()),
        )
        write_accepted_case(header, case, shape)
        for duplicate in duplicates[1:]:
            duplicate.delete_file()
        return read_accepted_case(path)

    def load_training_cases(
        self, *, progress: ProgressReporter = NO_PROGRESS
    ) -> list[TrainingCase]:
        """Read every case with its voxels, reporting to `progress`."""
        training_cases = []
        for case, case_progress in progress.split_over(self.list_cases(), "Reading the cases"):
            training_cases.append(case.load_training_case())
            case_progress.update(1)
        return training_cases


def _fit_in_set(
    boundary: Boundary, side: Side, others: Sequence[AcceptedCase], progress: ProgressReporter
) -> Shape:
    is_right = side == "right"
    if not others:
        left_boundary = boundary.to_mirrored() if is_right else boundary
        shape = fit_boundary(left_boundary, WaveletBasis(Grid(*TRAINING_GRID)), progress=progress)
        return shape.mirror() if is_right else shape
    shapes = []
    for other in others:
        shapes.append(other.shape)
        progress.update(0)
    mean = StatisticalShapeModel.from_shapes(shapes).mean
    return fit_from_mean(boundary, mean.mirror() if is_right else mean, progress=progress)


def _hash_scan(image: Volume) -> str:
    """Return a digest that is the same for one scan in any axis order, data type or pose."""
    sample = image.to_canonical().voxels[::2, ::2, ::2]
    return hashlib.sha256(np.ascontiguousarray(sample, dtype="<f4").data).hexdigest()
