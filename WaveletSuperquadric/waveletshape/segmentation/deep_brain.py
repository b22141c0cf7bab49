"""Segmenting with the `brain` model: head pose, logits, a surface for each structure, and QC."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from ..core.arrays import Array
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..core.threads import map_in_threads
from ..image.volume import Volume
from ..measurement.calibrated_uncertainty import CalibratedUncertainty
from ..models.brain_predictor import BrainPredictor, StructurePrediction, predict_deep_brain
from ..models.head_pose import HeadPose, estimate_head_pose
from ..models.model import Model
from ..structures import StructureId
from .network_quality import evaluate_surface, find_absence
from .quality import find_head_problem
from .result import Finding, Segmentation

_MAX_SEED_DISTANCE_MM = 6


def segment_deep_brain(
    image: Volume,
    model: Model,
    predictor: BrainPredictor,
    structure_ids: Collection[StructureId],
    seed_point: Array | None = None,
    *,
    with_opposite_side: bool = False,
    progress: ProgressReporter = NO_PROGRESS,
) -> Segmentation:
    """Segment `structure_ids` in `image` with `model` and its `predictor`, with `progress`.

    An RAS `seed_point` (3,) selects the nearest structure, `with_opposite_side` on both sides.
    """
    progress.update(0, "Finding the head")
    canonical = image.to_canonical()
    pose = estimate_head_pose(
        predictor.head_atlas, canonical, progress=progress.select_range(0, 0.15)
    )
    if reason := find_head_problem(pose):
        failures = [Finding(key, "failed", reason) for key in structure_ids]
        return Segmentation.from_findings(image, failures, model.label_table)
    predictions = predict_deep_brain(
        predictor, canonical, pose, progress=progress.select_range(0.15, 0.5)
    )
    if seed_point is not None:
        nearest, distance_mm = _find_nearest_structure(predictions, structure_ids, seed_point)
        if distance_mm > _MAX_SEED_DISTANCE_MM:
            reason = "No structure of the model is at that point: place it in one, or give none."
            return Segmentation(image, (Finding(nearest, "failed", reason),), model.label_table)
        structure_ids = [
            key
            for key in structure_ids
            if key == nearest or (with_opposite_side and key.name == nearest.name)
        ]
    findings = map_in_threads(
        lambda key, part: _fit_structure(canonical, model, key, pose, predictions[key], part),
        structure_ids,
        progress.select_range(0.5, 1),
        "Fitting the surfaces",
        max_thread_count=2,  # much of a fit holds the GIL, so more would only contend for it
    )
    return Segmentation.from_findings(
        image, findings, model.label_table, pose.measured_icv_mm3, pose
    )


def _find_nearest_structure(
    predictions: Mapping[StructureId, StructurePrediction],
    structure_ids: Collection[StructureId],
    point: Array,
) -> tuple[StructureId, float]:
    distances = {}
    for key in structure_ids:
        logits = predictions[key].logits
        offsets = logits.to_world(np.argwhere(logits.voxels > 0)) - point
        distances[key] = float(np.linalg.norm(offsets, axis=1).min(initial=np.inf))
    return min(distances.items(), key=lambda item: item[1])


def _fit_structure(
    image: Volume,
    model: Model,
    structure_id: StructureId,
    pose: HeadPose,
    prediction: StructurePrediction,
    progress: ProgressReporter,
) -> Finding:
    from ..fitting.logits import fit_logits  # imports SciPy, which other models do not need

    structure = model.get_structure(structure_id.name)
    if reason := find_absence(structure, pose, prediction):
        return Finding(structure_id, "failed", reason)
    shape, error_scale_mm = fit_logits(
        prediction.logits,
        structure.shape_model.prior,
        pose.rotation,
        mirrored=structure_id.side == "right",
        smoothing=max(float(image.spacing.max()), 1),
        progress=progress,
    )
    boundary_std_mm = structure.calibration.std_scale * error_scale_mm
    # The spacing is left out: the network's uncertainty already grows with the slice thickness.
    uncertainty = CalibratedUncertainty(shape, boundary_std_mm)
    status, reason = evaluate_surface(image, structure, prediction, uncertainty)
    return Finding(structure_id, status, reason, shape, boundary_std_mm)
