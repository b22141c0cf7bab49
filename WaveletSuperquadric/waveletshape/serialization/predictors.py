"""A structure's predictor as plain data and arrays, for model files."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from ..fitting.solver import FreeParameters, SolverStage
from ..image.volume import Volume
from ..io.validation import Record, validate_array, validate_range
from ..models.cascade_stage import CascadeStage
from ..models.deformable_template import DeformableTemplate
from ..models.structure_model import CascadePredictor, NetworkCalibration
from ..models.template_matcher import MIN_TEMPLATE_SPACING_MM
from ..models.vertex_features import PositionalEncoding, SamplingPattern, VertexFeatureExtractor
from ..models.voxel_features import CentroidRelativeFeatures, SurfaceRelativeFeatures
from ..models.voxel_stage import VoxelStage
from ..networks.perceptron import MultilayerPerceptron
from ..segmentation.predicted_error import DEFAULT_WEIGHTS
from ..shape.shape import Shape

type ArrayReader = Callable[[str], Array]

_FREE_PARAMETERS = {
    "nothing": FreeParameters.NOTHING,
    "pose": FreeParameters.POSE,
    "superquadric": FreeParameters.SUPERQUADRIC,
    "bending": FreeParameters.BENDING,
}
_FREE_PARAMETER_KEYS = {value: key for key, value in _FREE_PARAMETERS.items()}


def encode_predictor(
    predictor: CascadePredictor | NetworkCalibration,
) -> tuple[Record, dict[str, Array]]:
    """Return `predictor` as a record and named arrays."""
    if isinstance(predictor, NetworkCalibration):
        scales = {"std_scale": predictor.std_scale, "dice_error_scale": predictor.dice_error_scale}
        return {"calibration": scales}, {}
    patch, voxel_stage = predictor.intensity_template, predictor.voxel_stage
    arrays = {
        "waves": predictor.positional_encoding.wave_vectors,
        "patch": np.nan_to_num(patch.voxels),
        "patch_known": np.isfinite(patch.voxels),
    }
    for index, stage in enumerate(predictor.stages):
        arrays |= _encode_network(f"stage{index}", stage.network)
    if voxel_stage:
        arrays |= _encode_network("inside", voxel_stage.structure_network)
        if template := voxel_stage.template:
            arrays["template"] = np.array([template.intensities.voxels, template.proximity])
        if voxel_stage.subregion_network:
            arrays |= _encode_network("parts", voxel_stage.subregion_network)
    record = {
        "resolution": predictor.resolution_mm,
        "typical_likeness": predictor.typical_correlation,
        "typical_unrest": predictor.typical_residual_mm,
        "patch_affine": patch.affine.tolist(),
        "stages": [_encode_cascade_stage(stage) for stage in predictor.stages],
        "voxels": voxel_stage and _encode_voxel_stage(voxel_stage),
    }
    if predictor.head_position_mm is not None:
        record["head_position_mm"] = predictor.head_position_mm.tolist()
    if predictor.error_weights is not None:
        record["error_weights"] = predictor.error_weights.tolist()
    return record, arrays


def decode_predictor(
    record: Record, read_array: ArrayReader, mean: Shape
) -> CascadePredictor | NetworkCalibration:
    """Invert `encode_predictor`, from its `record`, `read_array` and the structure's `mean`."""
    if scales := record.get("calibration"):
        return NetworkCalibration(
            validate_range(scales["std_scale"], 1e-6, 1e6),
            validate_range(scales["dice_error_scale"], 0, 1e6),
        )
    encoding = PositionalEncoding(mean, validate_array(read_array("waves"), 3, None))
    stages = tuple(
        _decode_cascade_stage(stage_record, f"stage{index}", read_array, encoding)
        for index, stage_record in enumerate(record["stages"])
    )
    validate_range(len(stages), 1, 100)
    position, weights = record.get("head_position_mm"), record.get("error_weights")
    return CascadePredictor(
        encoding,
        _decode_template(record, read_array),
        stages,
        _decode_voxel_stage(record, read_array, encoding) if record.get("voxels") else None,
        resolution_mm=validate_range(record["resolution"], mean.radius / 100, mean.radius),
        typical_correlation=validate_range(record["typical_likeness"], -1, 1),
        typical_residual_mm=validate_range(record["typical_unrest"], 1e-9, 1e6),
        head_position_mm=None if position is None else validate_array(position, 3),
        error_weights=None if weights is None else validate_array(weights, len(DEFAULT_WEIGHTS)),
    )


def _decode_template(record: Record, read_array: ArrayReader) -> Volume:
    values = validate_array(read_array("patch"), None, None, None, dtype=np.float32)
    valid_mask = validate_array(read_array("patch_known"), *values.shape, dtype=bool)
    validate_range(int(valid_mask.sum()), 1, 1e6)
    affine = validate_array(record["patch_affine"], 4, 4)
    template = Volume(np.where(valid_mask, values, np.nan), affine, "the intensity template")
    validate_range(template.to_validated().spacing.min(), MIN_TEMPLATE_SPACING_MM, 1e3)
    return template


def _encode_cascade_stage(stage: CascadeStage) -> Record:
    record = {
        "layers": len(stage.network.weights),
        "reach": stage.output_scale_mm,
        "stride": stage.vertex_stride,
    }
    return record | _encode_extractor(stage.extractor) | _encode_solver_stage(stage.solver_stage)


def _decode_cascade_stage(
    record: Record, name: str, read_array: ArrayReader, encoding: PositionalEncoding
) -> CascadeStage:
    extractor = _decode_extractor(record)
    input_count = extractor.count_features(encoding)
    return CascadeStage(
        extractor,
        _decode_network(name, record["layers"], read_array, input_count, (2, 4)),
        validate_range(record["reach"], 1e-6, 1e6),
        int(validate_range(record["stride"], 1, 1e4)),
        _decode_solver_stage(record),
    )


def _encode_voxel_stage(stage: VoxelStage) -> Record:
    record: Record = {
        "layers": len(stage.structure_network.weights),
        "thickness": stage.slice_thickness_mm,
        "lean": stage.surface_prior_weight,
        "spread_scale": stage.std_scale,
    }
    if isinstance(extractor := stage.extractor, CentroidRelativeFeatures):
        record["patterns"] = _encode_patterns(extractor.patterns)
        record["broad"] = extractor.normalizes_by_roi
        if extractor.template:
            record["template_affine"] = extractor.template.intensities.affine.tolist()
    else:
        record |= _encode_extractor(extractor.vertex_extractor)
        record["upright"] = _encode_patterns(extractor.model_frame_patterns)
    return record | _encode_solver_stage(stage.solver_stage)


def _decode_voxel_stage(
    structure_record: Record, read_array: ArrayReader, encoding: PositionalEncoding
) -> VoxelStage:
    record, resolution_mm = structure_record["voxels"], structure_record["resolution"]
    extractor: SurfaceRelativeFeatures | CentroidRelativeFeatures
    if "upright" in record:
        patterns = _decode_patterns(record["upright"])
        extractor = SurfaceRelativeFeatures(_decode_extractor(record), patterns)
    else:
        patterns = _decode_patterns(record["patterns"])
        template = _decode_deformable_template(record, read_array)
        extractor = CentroidRelativeFeatures(patterns, bool(record["broad"]), template)
    layout = record["layers"], read_array, extractor.count_features(encoding)
    subregion_count = int(validate_range(len(structure_record["parts"]), 0, 100))
    return VoxelStage(
        extractor,
        _decode_network("inside", *layout, (1,)),
        _decode_network("parts", *layout, (subregion_count,)) if subregion_count else None,
        resolution_mm,
        validate_range(record["thickness"], resolution_mm, 1e3),
        validate_range(record["lean"], 0, 100),
        _decode_solver_stage(record),
        validate_range(record["spread_scale"], 1e-6, 1e6),
    )


def _decode_deformable_template(
    record: Record, read_array: ArrayReader
) -> DeformableTemplate | None:
    if "template_affine" not in record:
        return None
    intensities, proximity = validate_array(
        read_array("template"), 2, None, None, None, dtype=np.float32
    )
    if not all(length % 2 for length in intensities.shape):
        raise ValueError(f"the template's size {intensities.shape} is not odd")
    affine = validate_array(record["template_affine"], 4, 4)
    return DeformableTemplate(Volume(intensities, affine, "the template").to_validated(), proximity)


def _encode_extractor(extractor: VertexFeatureExtractor) -> Record:
    patterns = _encode_patterns(extractor.patterns)
    return {"patterns": patterns, "follows_surface": extractor.follows_surface}


def _decode_extractor(record: Record) -> VertexFeatureExtractor:
    patterns = _decode_patterns(record["patterns"])
    return VertexFeatureExtractor(patterns, bool(record["follows_surface"]))


def _encode_patterns(patterns: tuple[SamplingPattern, ...]) -> list[Record]:
    return [{"offsets": pattern.offsets.tolist(), "blur": pattern.sigma_mm} for pattern in patterns]


def _decode_patterns(records: list[Record]) -> tuple[SamplingPattern, ...]:
    return tuple(
        SamplingPattern(
            validate_array(record["offsets"], None, 3), validate_range(record["blur"], 0, 1e3)
        )
        for record in records
    )


def _encode_solver_stage(stage: SolverStage) -> Record:
    return {
        "levels": stage.levels,
        "steps": stage.step_count,
        "prior_weight": stage.prior_weight,
        "free": _FREE_PARAMETER_KEYS[stage.free_parameters],
        "tolerance": stage.tolerance,
    }


def _decode_solver_stage(record: Record) -> SolverStage:
    return SolverStage(
        int(validate_range(record["levels"], 0, 99)),
        int(validate_range(record["steps"], 1, 100)),
        validate_range(record["prior_weight"], 1e-9, 1e9),
        _FREE_PARAMETERS[record["free"]],
        validate_range(record["tolerance"], 0, 1),
    )


def _encode_network(name: str, network: MultilayerPerceptron) -> dict[str, Array]:
    arrays = {}
    for layer, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        arrays[f"{name}/weights{layer}"], arrays[f"{name}/biases{layer}"] = weights, biases
    return arrays


def _decode_network(
    name: str,
    layer_count: int,
    read_array: ArrayReader,
    input_count: int,
    allowed_output_counts: tuple[int, ...],
) -> MultilayerPerceptron:
    weights, biases, width = [], [], input_count
    for layer in range(layer_count):
        matrix = read_array(f"{name}/weights{layer}")
        weights.append(validate_array(matrix, width, None, dtype=np.float32))
        width = weights[-1].shape[1]
        biases.append(validate_array(read_array(f"{name}/biases{layer}"), width, dtype=np.float32))
    if width not in allowed_output_counts:
        raise ValueError(f"a network has {width} outputs")
    return MultilayerPerceptron(tuple(weights), tuple(biases))
