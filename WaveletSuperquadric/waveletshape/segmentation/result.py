"""The result of segmenting one image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..geometry.rasterization import rasterize_meshes
from ..image.volume import Volume
from ..measurement.calibrated_uncertainty import CalibratedUncertainty
from ..measurement.subregions import Subregions, label_subregions
from ..models.head_pose import HeadPose
from ..shape.shape import Shape
from ..structures import (
    LabelTable,
    Side,
    StructureId,
    StructureKey,
    resolve_structure_key,
    validate_unique,
)
from .quality import QcStatus


@dataclass(frozen=True, eq=False)
class Finding:
    """The result for one structure and side. If its `verdict` is "failed", it has no shape.

    `spread` (V,) is the boundary's standard deviation along each vertex normal, in mm, and
    `spacing_range_mm` the scan's largest minus its smallest voxel spacing. A manually edited
    structure has its voxels in `manual_mask`; they then define its volume and its label.
    """

    structure_id: StructureId
    verdict: QcStatus
    reason: str
    shape: Shape | None = None
    spread: Array | None = None
    subregions: Subregions | None = None
    manual_mask: Volume | None = None
    spacing_range_mm: float = 0.0

    @property
    def structure(self) -> str:
        """The structure's name."""
        return self.structure_id.name

    @property
    def side(self) -> Side:
        return self.structure_id.side

    @cached_property
    def posterior(self) -> CalibratedUncertainty | None:
        """The calibrated uncertainty, unless the structure failed or was edited manually."""
        if self.shape is None or self.spread is None or self.manual_mask:
            return None
        return CalibratedUncertainty(
            self.shape, self.spread, spacing_range_mm=self.spacing_range_mm
        )

    @property
    def volume_mm3(self) -> float | None:
        """The volume of the manual mask, or else the volume that the surface encloses."""
        if self.manual_mask:
            return float(self.manual_mask.voxels.sum() * self.manual_mask.spacing.prod())
        return self.shape.volume if self.shape else None

    @property
    def part_volumes_mm3(self) -> dict[str, float]:
        """Each subregion's volume by name, if the model has subregions."""
        if not (self.subregions and self.shape):
            return {}
        return self.subregions.compute_volumes(self.manual_mask or self.shape)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The `findings` in `image`, at most one for each structure of `label_table`.

    `icv_mm3` is the intracranial volume, if the image shows a whole head with its skull. `head` is
    the best fit of a head to the image, if segmenting searched for one; it is not stored.
    Iterate over it, or index it: `result["caudate", "left"]`, or `result["left"]` if unambiguous.
    """

    image: Volume
    findings: tuple[Finding, ...]
    label_table: LabelTable
    icv_mm3: float | None = None
    head: HeadPose | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        validate_unique(finding.structure_id for finding in self)

    @classmethod
    def from_findings(
        cls,
        image: Volume,
        findings: Iterable[Finding],
        label_table: LabelTable,
        icv_mm3: float | None = None,
        head: HeadPose | None = None,
    ) -> Segmentation:
        """Return the result for `image` with its `findings` in the order of `label_table`.

        `icv_mm3` is the intracranial volume, and `head` the head's pose, if known.
        """
        order = list(label_table)
        ordered = sorted(findings, key=lambda finding: order.index(finding.structure_id))
        return cls(image, tuple(ordered), label_table, icv_mm3, head)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, key: StructureKey) -> Finding:
        findings = {finding.structure_id: finding for finding in self}
        return findings[resolve_structure_key(key, findings)]

    @property
    def shapes_by_structure(self) -> dict[StructureId, Shape]:
        """The shape of each structure that did not fail."""
        return {finding.structure_id: finding.shape for finding in self if finding.shape}

    @property
    def shapes(self) -> dict[StructureKey, Shape]:
        """As `shapes_by_structure`, but keyed by side alone for a model of one structure."""
        has_one_name = len(self.label_table.names) == 1
        return {
            structure_id.side if has_one_name else structure_id: shape
            for structure_id, shape in self.shapes_by_structure.items()
        }

    @cached_property
    def labels(self) -> Volume:
        """The label map on the image's grid, with the values of `label_table`."""
        meshes = {
            self.label_table[finding.structure_id].value: finding.shape.mesh
            for finding in self
            if finding.shape and not finding.manual_mask
        }
        labels = rasterize_meshes(meshes, self.image)
        for finding in self:
            if mask := finding.manual_mask:
                box = labels.find_bounding_box(mask.to_world(np.argwhere(mask.voxels)), 0)
                points = labels.crop_to_box(box).compute_voxel_centres()
                inside = mask.sample_nearest(points) & mask.contains_points(points)
                labels.voxels[box][inside] = self.label_table[finding.structure_id].value
        return labels

    @cached_property
    def part_labels(self) -> Volume | None:
        """As `labels`, by subregion: the value v becomes (v - 1) P + 1 to v P.

        P is the largest number of subregions that a structure has.
        """
        subregions = {
            self.label_table[finding.structure_id].value: finding.subregions
            for finding in self
            if finding.subregions
        }
        return label_subregions(self.labels, subregions) if subregions else None


def compute_asymmetries(volumes: Mapping[StructureId, float | None]) -> dict[str, float]:
    """Return right minus left over their mean, for each name with both sides in `volumes`."""
    asymmetries = {}
    for name in dict.fromkeys(structure_id.name for structure_id in volumes):
        left, right = (
            volumes.get(StructureId(name, "left")),
            volumes.get(StructureId(name, "right")),
        )
        if left is not None and right is not None and left + right:
            asymmetries[name] = 2 * (right - left) / (right + left)
    return asymmetries
