"""Segmenting with a trained model: search for initial poses, fit, and check the quality."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..geometry import quaternions
from ..image.volume import Volume
from ..models.correlation import SearchImage
from ..models.head_pose import HeadPose
from ..models.model import Model
from ..models.structure_model import StructureModel
from ..models.template_matcher import TILTED_ROTATIONS, UPRIGHT_ROTATIONS
from ..shape.shape import Shape
from ..structures import Side, StructureId
from .cascade_quality import evaluate_fit, find_failure, is_clear_match
from .quality import QcStatus, find_location_problem
from .requests import select_structures, validate_seed_point
from .result import Finding, Segmentation
from .surface_fit import SurfaceFit, refine_surface, run_cascade

_MAX_CANDIDATE_COUNT = 4
_CANDIDATE_MARGIN = 0.12  # a peak this close to the best correlation is fitted too
_MIN_SIDE_SEPARATION_RADII = 0.7
_MAX_UPRIGHT_TILT = np.sin(np.radians(15))


def segment_volume(
    image: Volume,
    model: Model,
    seed_point: ArrayLike | None = None,
    side: str | None = None,
    head: HeadPose | None = None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Segmentation:
    """Segment the structures of `model` in `image`, reporting to `progress`.

    `side` is "left", "right" or "both". An RAS `seed_point` (3,) selects the one structure that
    it is in or near, and with "both" also its opposite side. A structure of the head is sought
    where the pose `head` puts it.
    """
    structure_ids, point = select_structures(model, side), validate_seed_point(seed_point, image)
    canonical, fits, failures = image.to_canonical(), list[SurfaceFit](), list[Finding]()
    search_end = 0.4 if point is not None and side == "both" else 0.7
    names = dict.fromkeys(key.name for key in structure_ids)
    for name, search_progress in progress.select_range(0, search_end).split_over(names):
        structure = model.get_structure(name)
        sides = [key.side for key in structure_ids if key.name == name]
        reasons = {item: find_location_problem(image, structure, item, head) for item in sides}
        failures += [
            Finding(StructureId(name, item), "failed", text)
            for item, text in reasons.items()
            if text
        ]
        sides = [item for item in sides if not reasons[item]]
        fits += _search_sides(canonical, structure, sides, point, head, search_progress)
    seeded_id = None
    if point is not None and fits:
        seeded = _select_seeded_fit(fits)
        fitted_ids, fits, seeded_id = (
            [fit.structure_id for fit in fits],
            [seeded],
            seeded.structure_id,
        )
        failures = [
            item for item in failures if side == "both" and item.structure == seeded_id.name
        ]
        if side == "both" and seeded.structure.paired:
            sides = [
                key.side
                for key in fitted_ids
                if key.name == seeded.structure.name and key.side != seeded.side
            ]
            other_progress = progress.select_range(search_end, 0.7)
            fits += _search_sides(canonical, seeded.structure, sides, None, head, other_progress)
    findings = _finalize_fits(fits, seeded_id, progress.select_range(0.7, 1))
    icv_mm3 = head.measured_icv_mm3 if head else None
    return Segmentation.from_findings(image, [*findings, *failures], model.label_table, icv_mm3)


def segment_from_shapes(
    image: Volume,
    model: Model,
    initial_shapes: Mapping[StructureId, Shape],
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> Segmentation:
    """Segment `image` with `model` from `initial_shapes`, with no search, and with `progress`."""
    canonical = image.to_canonical()
    fits = [
        run_cascade(canonical, model.get_structure(name), side, shape, progress=fit_progress)
        for ((name, side), shape), fit_progress in progress.select_range(0, 0.5).split_over(
            initial_shapes.items()
        )
    ]
    findings = _finalize_fits(fits, None, progress.select_range(0.5, 1))
    return Segmentation.from_findings(image, findings, model.label_table)


def locate_structures(
    image: Volume,
    model: Model,
    seed_point: ArrayLike | None,
    side: str | None,
    *,
    progress: ProgressReporter = NO_PROGRESS,
) -> dict[StructureId, Shape]:
    """Return the mean shapes of `model` on `side`, each at its best template match in `image`.

    With an RAS `seed_point` (3,), only the best match near it is returned. Reports to `progress`.
    """
    point, candidates = validate_seed_point(seed_point, image), {}
    search_images: dict[str, SearchImage] = {}
    for key, match_progress in progress.split_over(select_structures(model, side)):
        matcher = model.get_structure(key.name).cascade.template_matcher
        if key.name not in search_images:
            search_images[key.name] = matcher.prepare_search_image(image.to_canonical(), point)
        candidates[key] = matcher.find_candidates(
            search_images[key.name], key.side == "right", point, 1, progress=match_progress
        )[0]
    best = max(candidates, key=lambda key: candidates[key].correlation)
    return {key: candidates[key].shape for key in (candidates if point is None else [best])}


def _search_sides(
    image: Volume,
    structure: StructureModel,
    sides: Sequence[Side],
    seed_point: Array | None,
    head: HeadPose | None,
    progress: ProgressReporter,
) -> list[SurfaceFit]:
    """Return the best fit of each side, which refers to `head` if it is a structure of the head."""
    progress.update(0, f"Finding the {structure.name}")
    if structure.cascade.head_position_mm is None:
        head = None
    if head and head.has_brain:
        fits = [
            _search_in_head(image, structure, side, seed_point, head, side_progress)
            for side, side_progress in progress.split_over(sides)
        ]
    else:
        fits = _search_whole_image(image, structure, sides, seed_point, progress) if sides else []
    if seed_point is not None:
        fits = [fit.add_seed_distance(seed_point) for fit in fits]
    return [replace(fit, head=head) for fit in fits]


def _search_in_head(
    image: Volume,
    structure: StructureModel,
    side: Side,
    seed_point: Array | None,
    head: HeadPose,
    progress: ProgressReporter,
) -> SurfaceFit:
    """Search in the orientation of `head`, around `seed_point` or else the expected centroid."""
    point = structure.locate_in_head(head, side) if seed_point is None else seed_point
    search_image = structure.cascade.template_matcher.prepare_search_image(image, point)
    turn = quaternions.from_matrix(head.rotation)
    rotations = np.array(
        [
            quaternions.compute_relative_rotation(
                quaternions.IDENTITY,
                quaternions.compose_rotations(turn, quaternions.from_rotation_vector(vector)),
            )
            for vector in UPRIGHT_ROTATIONS
        ]
    )
    fits = _fit_candidates(image, structure, side, search_image, point, rotations, progress)
    return max(fits, key=_get_ranking_score)


def _search_whole_image(
    image: Volume,
    structure: StructureModel,
    sides: Sequence[Side],
    seed_point: Array | None,
    progress: ProgressReporter,
) -> list[SurfaceFit]:
    """Return the best fit of each side. Unless they are clearly upright, try tilted poses."""
    search_image = structure.cascade.template_matcher.prepare_search_image(image, seed_point)
    best_fits: dict[Side, SurfaceFit] = {}
    for rotations, start, end in ((UPRIGHT_ROTATIONS, 0, 0.6), (TILTED_ROTATIONS, 0.6, 1)):
        for side, side_progress in progress.select_range(start, end).split_over(sides):
            fits = [best_fits[side]] if side in best_fits else []
            fits += _fit_candidates(
                image, structure, side, search_image, seed_point, rotations, side_progress
            )
            best_fits[side] = max(fits, key=_get_ranking_score)
        # A head rotates as a whole, but a seed point is in only one of the sides.
        if (all if seed_point is None else any)(map(_is_upright, best_fits.values())):
            break
    return list(best_fits.values())


def _fit_candidates(
    image: Volume,
    structure: StructureModel,
    side: Side,
    search_image: SearchImage,
    seed_point: Array | None,
    rotations: Array,
    progress: ProgressReporter,
) -> list[SurfaceFit]:
    candidates = structure.cascade.template_matcher.find_candidates(
        search_image,
        side == "right",
        seed_point,
        _MAX_CANDIDATE_COUNT,
        rotations,
        progress=progress.select_range(0, 0.4, f"Finding the {structure.name}"),
    )
    candidates = [
        item
        for item in candidates
        if item.correlation >= candidates[0].correlation - _CANDIDATE_MARGIN
    ]
    return [
        run_cascade(image, structure, side, candidate.shape, progress=fit_progress)
        for candidate, fit_progress in progress.select_range(0.4, 1).split_over(
            candidates, "Fitting the surface"
        )
    ]


def _select_seeded_fit(fits: Sequence[SurfaceFit]) -> SurfaceFit:
    """Return the structure nearest to the seed point, on its better side.

    Scores rank fits of one structure only: a touching neighbour may match its template better.
    """
    best_by_name = {fit.structure.name: fit for fit in sorted(fits, key=_get_ranking_score)}
    return min(
        best_by_name.values(),
        key=lambda fit: (
            bool(find_failure(fit, has_seed=False)),
            fit.metrics.seed_distance_mm,
            -_get_ranking_score(fit),
        ),
    )


def _get_ranking_score(fit: SurfaceFit) -> float:
    return fit.metrics.ranking_score


def _is_upright(fit: SurfaceFit) -> bool:
    """Return whether `fit` is a clear match, in a pose that the upright search covers."""
    mean = fit.structure.shape_model.mean
    upright = mean.mirror() if fit.shape.mirrored else mean
    tilt = np.abs((fit.shape.frame @ upright.frame.T)[1:, 0]).max()
    return bool(tilt < _MAX_UPRIGHT_TILT and is_clear_match(fit))


def _finalize_fits(
    fits: Sequence[SurfaceFit], seeded_id: StructureId | None, progress: ProgressReporter
) -> list[Finding]:
    """Refine the fits that did not fail; check each, and each structure's two sides together."""
    refined: dict[StructureId, SurfaceFit] = {}
    for fit, fit_progress in progress.split_over(fits, "Refining the surface"):
        has_failed = find_failure(fit, has_seed=fit.structure_id == seeded_id)
        refined[fit.structure_id] = (
            fit if has_failed else refine_surface(fit, progress=fit_progress)
        )
    statuses = {fit: evaluate_fit(fit, has_seed=key == seeded_id) for key, fit in refined.items()}
    for (name, side), left in refined.items():
        if side == "left" and (right := refined.get(StructureId(name, "right"))):
            statuses |= _check_pair(left, right, statuses, has_seed=seeded_id is not None)
    return [fit.to_finding(*status) for fit, status in statuses.items()]


def _check_pair(
    left: SurfaceFit,
    right: SurfaceFit,
    statuses: Mapping[SurfaceFit, tuple[QcStatus, str]],
    *,
    has_seed: bool,
) -> dict[SurfaceFit, tuple[QcStatus, str]]:
    """Return the statuses that change because the two sides coincide or are swapped."""
    if "failed" in (statuses[left][0], statuses[right][0]):
        return {}
    offset = right.shape.vertices.mean(axis=0) - left.shape.vertices.mean(axis=0)
    worse, better = sorted((left, right), key=_get_ranking_score)
    is_swapped = offset[0] < 0
    min_separation_mm = _MIN_SIDE_SEPARATION_RADII * left.structure.shape_model.mean.radius
    if np.linalg.norm(offset) < min_separation_mm or (is_swapped and statuses[worse][0] != "pass"):
        remedy = "Try another point, or none" if has_seed else "Check that the scan shows both"
        if not has_seed and statuses[better][0] != "pass":
            remedy += ", in the contrast that the model was trained on"
        reason = f"Only the {better.side} {better.structure.name} was found. {remedy}."
        return {worse: ("failed", reason)}
    if is_swapped:
        reason = "Check the sides: the left outline lies to the right of the right one."
        return {left: ("review", reason), right: ("review", reason)}
    return {}
