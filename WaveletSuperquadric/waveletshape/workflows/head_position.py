"""Finding where in the head a trained structure lies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from ..core.defaults import BRAIN_MODEL
from ..image.volume import Volume
from ..models.brain_template import BLOCK_SIZE, HEMISPHERE_GRID, STRUCTURES, transform_points
from ..models.head_pose import can_show_head
from ..models.model import Model
from ..serialization.accepted_cases import AcceptedCase
from ..training.cases import TrainingCase
from .inputs import as_model
from .scan_description import find_head

_MAX_SCAN_COUNT = 5
# Beyond this, the labels are not of one place, as for a tumour, or for either side without `side`.
_MAX_DEVIATION_MM = 12


@dataclass(eq=False)
class HeadPositionEstimator:
    """Collects the labels' centroids, in the template frame, from the first head-sized scans."""

    _scan_count: int = field(default=0, init=False)
    _positions_mm: list[Array] = field(default_factory=list, init=False)
    _has_other_scans: bool = field(default=False, init=False)

    def add_scan(self, image: Volume, cases: list[TrainingCase]) -> None:
        """Take the `cases` that are labelled in `image`."""
        if self._has_other_scans or self._scan_count == _MAX_SCAN_COUNT or not can_show_head(image):
            return
        self._scan_count += 1
        positions_mm = locate_cases(image, cases)
        self._has_other_scans = not positions_mm
        self._positions_mm += positions_mm

    def add_accepted_cases(self, cases: Sequence[AcceptedCase]) -> None:
        """Take the positions that `cases` were stored with."""
        self._positions_mm += [np.array(c.head_position_mm) for c in cases if c.head_position_mm]

    def attach_position(self, model: Model) -> Model:
        """Return `model` with its structure's position in the head, if it has one."""
        structure = model.get_structure()
        if self._has_other_scans:
            return model
        if self._positions_mm:
            position_mm = np.median(self._positions_mm, axis=0)
            if np.linalg.norm(self._positions_mm - position_mm, axis=1).max() > _MAX_DEVIATION_MM:
                return model
        elif structure.paired and structure.name.lower() in STRUCTURES:
            position_mm = _get_atlas_centroid(structure.name.lower())  # crops show no head
        else:
            return model
        predictor = replace(structure.cascade, head_position_mm=position_mm.round(1))
        return replace(model, structures=(replace(structure, predictor=predictor),))


def locate_cases(image: Volume, cases: Sequence[TrainingCase]) -> list[Array]:
    """Return each centroid (3,) of `cases` in template mm, on the left side.

    The list is empty unless their `image` shows a head.
    """
    head = find_head(image)
    if not (head and head.is_orientation_plausible):
        return []
    ras_to_template = np.linalg.inv(head.template_to_ras)
    return [
        transform_points(ras_to_template, case.mask.to_world(np.argwhere(case.mask.voxels).mean(0)))
        * [-1 if case.side == "right" else 1, 1, 1]
        for case in cases
    ]


def _get_atlas_centroid(name: str) -> Array:
    predictor = as_model(BRAIN_MODEL).brain_predictor
    assert predictor
    priors = Volume(
        predictor.deep_atlas[..., STRUCTURES.index(name)],
        HEMISPHERE_GRID.rescale(BLOCK_SIZE).affine,
    )
    return np.average(priors.compute_voxel_centres().reshape(-1, 3), 0, priors.voxels.ravel())
