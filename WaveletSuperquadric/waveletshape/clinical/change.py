"""The change between visits: whether two scans can be compared, and each structure's result."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..core.threads import map_in_threads
from ..geometry.mesh import Mesh
from ..models.brain_template import transform_points
from ..registration.halfway import HalfwayPair, create_grid, split_transform
from ..registration.mutual_information import register_contrasts
from ..registration.rigid import (
    align_points,
    refine_transform,
    resample_surroundings,
)
from ..segmentation.result import Finding
from ..structures import StructureId, StructureKey, resolve_structure_key
from .dates import DAYS_PER_YEAR
from .identity import validate_same_person
from .scan_type import ENHANCED_T1, T1, ScanType
from .surface_change import SurfaceChange, measure_surface_change
from .visit import Visit

MAX_VISIT_COUNT = 50
_MANUAL_VOLUME_STD_PERCENT = 10.0
_MAX_LISTED_COUNT = 6
_MIN_RATE_YEARS = 1 / 12
_MARGIN, _SIGMA = 7, 0.5  # of each structure's grid, in multiples of the working resolution
_MIN_MEASURED_FRACTION = 0.5
_SAME_SPACING_TOLERANCE = 0.1
_MAX_SPACING_RATIO = 3.3
_MIN_ENHANCEMENT_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class StructureChange:
    """The `measurement` of one structure over so many `years`, or None if it is withheld.

    `note` gives the reason for that, or names what limits the measurement.
    """

    structure_id: StructureId
    measurement: SurfaceChange | None = field(repr=False)
    years: float | None
    note: str = ""

    @property
    def percent(self) -> float | None:
        """The change in volume, over the mean of the two volumes. A loss is negative."""
        return self.measurement.percent if self.measurement else None

    @property
    def interval_percent(self) -> tuple[float, float] | None:
        """The 95% interval of `percent`."""
        if not (change := self.measurement):
            return None
        return change.percent - change.error_percent, change.percent + change.error_percent

    @property
    def annual_rate(self) -> tuple[float, float] | None:
        """`percent` per year and its interval's half-width, for scans a month or more apart."""
        if not (self.measurement and self.years and abs(self.years) >= _MIN_RATE_YEARS):
            return None
        change = self.measurement
        return change.percent / self.years, change.error_percent / abs(self.years)

    @property
    def statement(self) -> str:
        """One plain sentence on whether the change exceeds the rescan error."""
        if not (change := self.measurement):
            return "Not measured."
        error_text = f"the rescan error of {change.error_percent:.1f}%"
        if not change.exceeds_error:
            return f"No change beyond {error_text}."
        direction = "Smaller" if change.percent < 0 else "Larger"
        return f"{direction} by {abs(round(change.percent, 2)):.1f}%, which exceeds {error_text}."


@dataclass(frozen=True, eq=False)
class Change:
    """The change of each of `structures` from the first of `visits` to the last.

    With more than two visits, `steps` has the change between each and the next. Iterate over it,
    or index it as a `Segmentation`.
    """

    visits: tuple[Visit, ...] = field(repr=False)
    structures: Mapping[StructureId, StructureChange] = field(repr=False)
    steps: tuple[Change, ...] = field(default=(), repr=False)

    def __iter__(self) -> Iterator[StructureChange]:
        return iter(self.structures.values())

    def __getitem__(self, key: StructureKey) -> StructureChange:
        return self.structures[resolve_structure_key(key, self.structures)]

    @property
    def note(self) -> str:
        """The structures' notes, with each sentence once."""
        return merge_notes(item.note for item in self)

    @property
    def summary(self) -> str:
        """A few sentences on which structures have changed, and then `note`."""
        measured = [(item, item.measurement) for item in self if item.measurement]
        if len(measured) <= 2:
            sentences = [
                f"{item.structure_id.display_name}: {item.statement.lower()}"
                for item, _ in measured
            ] or ["Not measured."]
        else:
            exceeding = {item.structure_id: m.percent for item, m in measured if m.exceeds_error}
            sentences = [
                f"{direction} by more than the rescan error: {list_names(keys)}."
                for direction, sign in (("Smaller", -1), ("Larger", 1))
                if (keys := [key for key, percent in exceeding.items() if sign * percent > 0])
            ] or ["No structure has changed by more than the rescan error."]
        return " ".join([*sentences, self.note]).strip()

    @property
    def displacements_mm(self) -> dict[StructureId, Array]:
        """Each measured structure's outward motion (V,), at the vertices of the last visit's."""
        return {x.structure_id: x.measurement.displacement_mm for x in self if x.measurement}

    @property
    def color_limit_mm(self) -> float:
        """The scale of a map of `displacements_mm`: a voxel, at which noise is pale, or more."""
        voxel_mm = max(visit.scan_type.spacing_mm[-1] for visit in self.visits)
        peaks_mm = [np.percentile(np.abs(mm), 95) for mm in self.displacements_mm.values()]
        return float(f"{voxel_mm * math.ceil(max([voxel_mm, *peaks_mm]) / voxel_mm):.2g}")


def measure_change(
    visits: Sequence[Visit], *, same_person: bool = False, progress: ProgressReporter = NO_PROGRESS
) -> Change:
    """Measure the change over `visits`, in their order, reporting to `progress`.

    Raises `InputError` if they seem to be of different people, unless `same_person` is set.
    """
    validate_visit_count(len(visits))
    if len({(visit.model_name, visit.model_digest) for visit in visits}) > 1:
        raise InputError("The scans were segmented by different models: use one model for all.")
    if len({visit.demographics.sex for visit in visits} - {None}) > 1 and not same_person:
        raise InputError("The scans' sexes differ: give scans of one person, or correct the sex.")
    pairs = [(visits[0], visits[-1]), *(pairwise(visits) if len(visits) > 2 else ())]
    overall, *steps = (
        Change(pair, _compare_visits(pair[0], pair[1], same_person, pair_progress))
        for pair, pair_progress in progress.split_over(pairs, "Comparing the scans")
    )
    return Change(tuple(visits), overall.structures, tuple(steps))


def validate_visit_count(count: int) -> None:
    """Raise `InputError` unless a change can be measured over `count` scans."""
    if not 2 <= count <= MAX_VISIT_COUNT:
        raise InputError(
            f"A change needs 2 to {MAX_VISIT_COUNT} different scans of one person; got {count}. "
            "For a cohort, give a table with the column person."
        )


def list_names(keys: Iterable[StructureId]) -> str:
    """Return the names of the first few of the structures `keys`, for a sentence."""
    names = [key.display_name.lower() for key in keys]
    rest = len(names) - _MAX_LISTED_COUNT
    return ", ".join(names[:_MAX_LISTED_COUNT]) + (f" and {rest} more" if rest > 0 else "")


def merge_notes(notes: Iterable[str]) -> str:
    """Join the distinct sentences of `notes`."""
    sentences = (sentence for note in notes for sentence in re.split(r"(?<=\.) (?=[A-Z])", note))
    return " ".join(dict.fromkeys(filter(None, sentences)))


def count_years(first: Visit, second: Visit) -> float | None:
    """Return the time from the visit `first` to `second`, if it is known."""
    if first.day is None or second.day is None:
        return None
    return (second.day - first.day) / DAYS_PER_YEAR


def _compare_visits(
    first: Visit, second: Visit, same_person: bool, progress: ProgressReporter
) -> dict[StructureId, StructureChange]:
    progress.update(0)
    shapes = [
        {key: item.shape for key, item in visit.usable_findings.items() if item.shape}
        for visit in (first, second)
    ]
    requested_ids = {item.structure_id for visit in (first, second) for item in visit.result}
    keys = [key for key in second.result.label_table if key in requested_ids]
    meshes = {
        key: (shapes[0][key].mesh, shapes[1][key].mesh)
        for key in keys
        if all(key in each for each in shapes)
    }
    obstacle = _find_incompatibility(first.scan_type, second.scan_type)
    resolution_mm = (first.resolution_mm + second.resolution_mm) / 2 if meshes else 1.0
    if meshes:
        transform, agreement = _register_visits(first, second, [*meshes.values()], resolution_mm)
        if not same_person:
            validate_same_person(agreement, first.scan_type, second.scan_type)

    def compare_structure(key: StructureId, reporter: ProgressReporter) -> StructureChange:
        reporter.update(0)
        measurement, note = None, obstacle or _describe_failure(first, second, key)
        if key in meshes and not obstacle:
            measurement = _measure_structure(first, second, transform, key, resolution_mm)
            note = _describe_limits(first, second, key, bool(measurement))
        return StructureChange(key, measurement, count_years(first, second), note)

    changes = map_in_threads(compare_structure, keys, progress.select_range(0.3, 1))
    return dict(zip(keys, changes, strict=True))


def _register_visits(
    first: Visit, second: Visit, meshes: list[tuple[Mesh, Mesh]], resolution_mm: float
) -> tuple[Array, float]:
    """Return the rigid transform (4, 4) from `first` to `second`, and their edge agreement."""
    images = first.result.image, second.result.image
    points = [np.vstack([pair[index].vertices for pair in meshes]) for index in (0, 1)]
    transform = align_points(*points)
    halfway_points = np.mean([*map(transform_points, split_transform(transform), points)], axis=0)
    if first.scan_type.weighting != second.scan_type.weighting:
        transform = register_contrasts(*images, [transform], points[0], resolution_mm)
    else:
        transform = refine_transform(*images, transform, halfway_points, resolution_mm)
    pair = resample_surroundings(*images, transform, halfway_points, resolution_mm)
    return transform, pair.compute_edge_agreement()


def _measure_structure(
    first: Visit, second: Visit, transform: Array, key: StructureId, resolution_mm: float
) -> SurfaceChange | None:
    """Return None if the scans have not both measured the structure `key`."""
    meshes = [visit.result.shapes_by_structure[key].mesh for visit in (first, second)]
    surfaces = [
        Mesh(transform_points(matrix, mesh.vertices), mesh.triangles)
        for matrix, mesh in zip(split_transform(transform), meshes, strict=True)
    ]
    vertices = np.vstack([surface.vertices for surface in surfaces])
    grid = create_grid(vertices, _MARGIN * resolution_mm, resolution_mm)
    images = first.result.image, second.result.image
    pair = HalfwayPair.from_images(*images, transform, grid, _SIGMA * resolution_mm)
    if (
        replace(grid, voxels=pair.valid_mask).sample_nearest(vertices).mean()
        < _MIN_MEASURED_FRACTION
    ):
        return None
    std_percent = sum(_get_volume_std_percent(visit.result[key]) for visit in (first, second)) / 2
    return measure_surface_change(pair, surfaces, (first.scan_type, second.scan_type), std_percent)


def _get_volume_std_percent(finding: Finding) -> float:
    if not (finding.posterior and finding.volume_mm3):
        return _MANUAL_VOLUME_STD_PERCENT
    return 100 * finding.posterior.volume_std_mm3 / finding.volume_mm3


def _find_incompatibility(first: ScanType, second: ScanType) -> str:
    """Return why scans of the types `first` and `second` give no change, or ""."""
    if {first.contrast, second.contrast} == {T1, ENHANCED_T1}:
        low, high = sorted([first.enhancement, second.enhancement])
        if high > _MIN_ENHANCEMENT_RATIO * low:  # else both lie near the threshold
            return (
                f"Only the {'first' if first.contrast == ENHANCED_T1 else 'second'} scan seems to "
                f"have a contrast agent ({first}; {second}): compare two without, or two with."
            )
    elif first.contrast != second.contrast:
        return f"The contrast differs ({first}; {second}): compare scans of one contrast."
    if _compute_spacing_ratio(first, second) > _MAX_SPACING_RATIO:
        return f"The resolution differs too much ({first}; {second}): compare similar scans."
    return ""


def _compute_spacing_ratio(first: ScanType, second: ScanType) -> float:
    """Return the largest ratio of the voxels' sides. Sides under 1 mm hardly differ in effect."""
    spacings = np.array([first.spacing_mm, second.spacing_mm])
    spacings = spacings.clip(min(spacings.max(axis=0).min(), 1))
    return float((spacings.max(axis=0) / spacings.min(axis=0)).max())


def _describe_failure(first: Visit, second: Visit, key: StructureId) -> str:
    for ordinal, visit in (("first", first), ("second", second)):
        if key not in visit.result.shapes_by_structure:
            reasons = (item.reason for item in visit.result if item.structure_id == key)
            return f"The {ordinal} scan has no surface for it. {next(reasons, '')}".strip()
        if key not in visit.usable_findings:
            return f"Its outline in the {ordinal} scan is rejected."
    return ""


def _describe_limits(first: Visit, second: Visit, key: StructureId, is_measured: bool) -> str:
    if not is_measured:
        return "Most of it lies outside one scan's field of view."
    notes, types = [], (first.scan_type, second.scan_type)
    if _compute_spacing_ratio(*types) > 1 + _SAME_SPACING_TOLERANCE:
        notes.append(f"The resolution differs ({types[0]}; {types[1]}), which widens the interval.")
    if any(visit.get_status(key) == "review" for visit in (first, second)):
        notes.append("An outline is marked for review: check it in both scans.")
    return " ".join(notes)
