"""Choosing the data term for one image, and tracking structures through a sequence of images."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..image.volume import Volume
from ..models.head_pose import HeadPose, can_show_head, estimate_head_pose
from ..models.head_registration import HeadAtlas
from ..models.model import Model
from ..shape.shape import Shape
from ..structures import DEFAULT_STRUCTURE_NAME, LabelTable, StructureId
from .deep_brain import segment_deep_brain
from .edges import EDGE_REASON, fit_to_edges, initialize_ellipsoid
from .requests import select_structures, validate_seed_point
from .result import Finding, Segmentation
from .search import locate_structures, segment_from_shapes, segment_volume

_UNTRAINED_STRUCTURE = StructureId(DEFAULT_STRUCTURE_NAME, "unpaired")


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Segments with the learned data terms of `model`.

    With `edges`, or with no model, it uses the paper's edge potential, under the model's prior.
    `load_head_atlas` gives the atlas that finds the head's pose and size for a cascade.
    """

    model: Model | None
    edges: bool = False
    load_head_atlas: Callable[[], HeadAtlas] | None = None

    def __post_init__(self) -> None:
        if self.edges and self.model and self.model.brain_predictor:
            raise InputError(
                f"The model {self.model.name} cannot follow edges: leave out one of the two."
            )

    @property
    def name(self) -> str:
        return self.model.name if self.model else DEFAULT_STRUCTURE_NAME

    @property
    def label_table(self) -> LabelTable:
        if self.model:
            return self.model.label_table
        return LabelTable.from_structures([_UNTRAINED_STRUCTURE])

    def select_structures(self, side: str | None) -> tuple[StructureId, ...]:
        """Return the structures that are segmented for the option `side`."""
        return select_structures(self.model, side) if self.model else (_UNTRAINED_STRUCTURE,)

    def segment_image(
        self,
        image: Volume,
        seed_point: ArrayLike | None = None,
        side: str | None = None,
        box: ArrayLike | None = None,
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> Segmentation:
        """Find and segment the structures in `image`, reporting to `progress`.

        For `seed_point` and `side` see `segment_volume`. `box`, two opposite RAS corners, can
        replace the seed point if there is no model.
        """
        if self.model is None:
            point = validate_seed_point(seed_point, image)
            shapes = {_UNTRAINED_STRUCTURE: initialize_ellipsoid(image.to_canonical(), point, box)}
        elif box is not None:
            raise InputError("A trained model finds the size by itself: give a point, not a box.")
        elif self.edges:
            search_progress = progress.select_range(0, 0)
            shapes = locate_structures(
                image, self.model, seed_point, side, progress=search_progress
            )
        elif predictor := self.model.brain_predictor:
            return segment_deep_brain(
                image,
                self.model,
                predictor,
                select_structures(self.model, side),
                validate_seed_point(seed_point, image),
                with_opposite_side=side == "both",
                progress=progress,
            )
        else:
            head = self._find_head(image, progress.select_range(0, 0.15))
            result = segment_volume(
                image, self.model, seed_point, side, head, progress=progress.select_range(0.15, 1)
            )
            return replace(result, head=head)
        return self.segment_from_shapes(image, shapes, progress=progress)

    def segment_from_shapes(
        self,
        image: Volume,
        initial_shapes: Mapping[StructureId, Shape],
        *,
        progress: ProgressReporter = NO_PROGRESS,
    ) -> Segmentation:
        """Segment `image` from `initial_shapes`, with no search, reporting to `progress`."""
        if self.model and (predictor := self.model.brain_predictor):  # it needs no initial shape
            return segment_deep_brain(
                image, self.model, predictor, initial_shapes, progress=progress
            )
        if self.model and not self.edges:
            result = segment_from_shapes(image, self.model, initial_shapes, progress=progress)
            head = self._find_head(image, progress.select_range(1, 1))
            return replace(result, icv_mm3=head.measured_icv_mm3 if head else None, head=head)
        findings, canonical = [], image.to_canonical()
        for key, fit_progress in progress.split_over(initial_shapes, "Following edges"):
            prior = self.model.get_structure(key.name).shape_model.prior if self.model else None
            fit = fit_to_edges(canonical, initial_shapes[key], prior, progress=fit_progress)
            findings.append(Finding(key, "review", EDGE_REASON, *fit))
        return Segmentation.from_findings(image, findings, self.label_table)

    def _find_head(self, image: Volume, progress: ProgressReporter) -> HeadPose | None:
        if not (self.load_head_atlas and can_show_head(image)):
            return None
        progress.update(0, "Finding the head")
        return estimate_head_pose(self.load_head_atlas(), image.to_canonical(), progress=progress)


@dataclass(eq=False)
class Tracker:
    """Segments frames in order. `seed_point`, `side` and `box` apply until a shape is found."""

    segmenter: Segmenter
    seed_point: ArrayLike | None = None
    side: str | None = None
    box: ArrayLike | None = None
    _latest_shapes: dict[StructureId, Shape] = field(default_factory=dict, init=False)
    _missing_findings: list[Finding] = field(default_factory=list, init=False)

    def segment_frame(
        self, image: Volume, *, progress: ProgressReporter = NO_PROGRESS
    ) -> Segmentation:
        """Segment the next `image` from each structure's latest shape, reporting to `progress`."""
        if self._latest_shapes:
            result = self.segmenter.segment_from_shapes(
                image, self._latest_shapes, progress=progress
            )
            # A structure that was never found keeps its row.
            findings = [*result, *self._missing_findings]
            result = Segmentation.from_findings(
                image, findings, result.label_table, result.icv_mm3, result.head
            )
        else:
            result = self.segmenter.segment_image(
                image, self.seed_point, self.side, self.box, progress=progress
            )
        self._latest_shapes |= result.shapes_by_structure
        self._missing_findings = [
            finding for finding in result if finding.structure_id not in self._latest_shapes
        ]
        return result
