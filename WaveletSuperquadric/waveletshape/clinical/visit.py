"""One segmented scan of a subject, with what is known about it."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..models.head_pose import HeadPose
from ..segmentation.result import Finding, Segmentation
from ..structures import StructureId
from .demographics import Demographics
from .scan_type import ScanType


@dataclass(frozen=True)
class Subject:
    """All that a reference needs to know of a segmented scan, besides its measurements."""

    demographics: Demographics
    scan_type: ScanType
    icv_mm3: float | None
    model_digest: str


@dataclass(frozen=True, eq=False)
class Visit:
    """The `result` of the model `model_name`, whose file has `model_digest`, for one scan.

    `head` is the head's pose, if the scan shows one. `day` counts days from any fixed day.
    `identifiers`, such as the case's id and the patient's name, are text by caption.
    `decisions` say which structures someone has "accepted", "rejected" or "corrected".
    """

    result: Segmentation = field(repr=False)
    model_name: str
    model_digest: str
    scan_type: ScanType
    head: HeadPose | None = field(default=None, repr=False)
    demographics: Demographics = field(default_factory=Demographics)
    date: datetime.date | None = None
    day: float | None = None
    identifiers: Mapping[str, str] = field(default_factory=dict, repr=False)
    decisions: Mapping[StructureId, str] = field(default_factory=dict, repr=False)

    def get_status(self, key: StructureId) -> str:
        """Return the decision on the structure `key`, or else its verdict."""
        return self.decisions.get(key) or self.result[key].verdict

    @property
    def usable_findings(self) -> dict[StructureId, Finding]:
        """The findings that have a volume, and that nobody has rejected."""
        return {
            item.structure_id: item
            for item in self.result
            if item.volume_mm3 and self.get_status(item.structure_id) != "rejected"
        }

    @property
    def volumes_mm3(self) -> dict[StructureId, float]:
        """The volumes of `usable_findings`."""
        return {key: item.volume_mm3 or 0 for key, item in self.usable_findings.items()}

    @property
    def subject(self) -> Subject:
        """What a reference needs to know of this visit."""
        return Subject(self.demographics, self.scan_type, self.result.icv_mm3, self.model_digest)

    @property
    def resolution_mm(self) -> float:
        """The unit of length for registration: 1 mm, unless the structures are tiny or huge."""
        radius_mm = np.median([s.radius for s in self.result.shapes_by_structure.values()])
        return float(np.clip(1, radius_mm / 20, radius_mm / 4))
