"""Reference files (.json): the coefficients and description of norms, with no subject's data."""

import json
from typing import Any

import numpy as np

from ..clinical.demographics import MAX_AGE_YEARS, SEXES
from ..clinical.reference import Coverage, Norm, Reference, ResolutionCorrection, StructureNorms
from ..clinical.regression import Design, Regression
from ..clinical.scan_type import CONTRASTS
from ..clinical.surface_samples import SURFACE_GRID
from ..core.arrays import Array
from ..io.atomic import PathLike, write_atomically
from ..io.validation import Record, open_validated, validate_array, validate_format, validate_range
from .label_tables import decode_structure_id, encode_structure_id

FORMAT, VERSION = "waveletshape-reference", 1
_DECIMALS, _SURFACE_DECIMALS = 8, 3


def write_reference(reference: Reference, path: PathLike) -> None:
    """Write `reference` to `path`, with one line for each top-level key."""
    coverage, design, correction = reference.coverage, reference.design, reference.correction
    content = {
        "format": FORMAT,
        "version": VERSION,
        "name": reference.name,
        "description": reference.describe_controls(),
        "credit": reference.credit,
        "model": {"name": reference.model_name, "digest": reference.model_digest},
        "count": coverage.count,
        "age_range": coverage.age_range,
        "sexes": coverage.sexes,
        "contrast": coverage.contrast,
        "spacing_range_mm": coverage.spacing_range_mm,
        "icv_range_mm3": coverage.icv_range_mm3,
        "age_centre": design.centre_years,
        "age_knots": design.knots,
        "correction": correction
        and {"spacing_mm": correction.spacing_mm, "icv_bias": correction.icv_bias},
        "asymmetries": {name: _encode_norm(norm) for name, norm in reference.asymmetries.items()},
        "structures": [
            encode_structure_id(key)
            | {
                "volume": _encode_norm(norms.volume),
                "surface": norms.surface and _encode_norm(norms.surface, _SURFACE_DECIMALS),
                "mean_vertices": _encode_array(norms.mean_vertices, _SURFACE_DECIMALS),
            }
            for key, norms in reference.structures.items()
        ],
    }
    lines = (f'"{k}": {json.dumps(v, separators=(",", ":"))}' for k, v in content.items())
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_reference(path: PathLike) -> Reference:
    """Read the reference at `path`."""
    with open_validated(path, "reference") as file:
        validate_format(content := json.loads(file.read_bytes()), FORMAT, VERSION)
        coverage = _decode_coverage(content)
        knots = validate_array(content["age_knots"], None)
        if len(knots) in (1, 2) or (np.diff(knots) <= 0).any():
            raise ValueError("its age knots are not three or more, in ascending order")
        centre_years = validate_range(content["age_centre"], 0, MAX_AGE_YEARS)
        design = Design(centre_years, tuple(knots.tolist()), len(coverage.sexes) > 1)
        correction = content["correction"] and ResolutionCorrection(
            validate_range(content["correction"]["spacing_mm"], 0, coverage.spacing_range_mm[0]),
            validate_range(content["correction"]["icv_bias"], -1, 1),
        )
        return Reference(
            str(content["name"]),
            str(content["credit"]),
            str(content["model"]["name"]),
            str(content["model"]["digest"]),
            coverage,
            design,
            {decode_structure_id(r): _decode_structure(r, design) for r in content["structures"]},
            {name: _decode_norm(r, design, 1) for name, r in content["asymmetries"].items()},
            correction,
        )


def _encode_array(values: Array | None, decimals: int) -> Any:
    return None if values is None else values.round(decimals).tolist()


def _encode_norm(norm: Norm, decimals: int = _DECIMALS) -> Record:
    def encode_regression(regression: Regression) -> Record:
        return {
            "count": regression.count,
            "coefficients": _encode_array(regression.coefficients, decimals),
            "residual_stds": _encode_array(regression.residual_stds, decimals),
            "inverse_gram": regression.inverse_gram.tolist(),
        }

    return {
        "plain": encode_regression(norm.plain),
        "adjusted": norm.adjusted and encode_regression(norm.adjusted),
        "biases": _encode_array(norm.biases, decimals),
        "bias_stds": _encode_array(norm.bias_stds, decimals),
    }


def _decode_coverage(content: Record) -> Coverage:
    def decode_range(key: str) -> tuple[float, float]:
        low, high = validate_array(content[key], 2).tolist()
        return validate_range(low, 0, high), high

    return Coverage(
        int(content["count"]),
        decode_range("age_range"),
        tuple(SEXES[SEXES.index(sex)] for sex in content["sexes"]),
        CONTRASTS[CONTRASTS.index(content["contrast"])],
        decode_range("spacing_range_mm"),
        content["icv_range_mm3"] and decode_range("icv_range_mm3"),
    )


def _decode_structure(record: Record, design: Design) -> StructureNorms:
    volume, vertex_count = _decode_norm(record["volume"], design, 1), SURFACE_GRID.size + 2
    if not record["surface"]:
        return StructureNorms(volume)
    mean_vertices = validate_array(record["mean_vertices"], vertex_count, 3)
    return StructureNorms(
        volume, _decode_norm(record["surface"], design, vertex_count), mean_vertices
    )


def _decode_norm(record: Record, design: Design, value_count: int) -> Norm:
    def decode_regression(item: Record, term_count: int) -> Regression:
        stds = validate_array(item["residual_stds"], value_count)
        validate_range(stds.min(), 1e-9, 1e3)
        return Regression(
            validate_array(item["coefficients"], term_count, value_count),
            stds,
            validate_array(item["inverse_gram"], term_count, term_count),
            int(validate_range(item["count"], term_count + 1, 1e9)),
        )

    term_count = len(design.build_terms(0, "", None))
    biases, bias_stds = (
        None if record[key] is None else validate_array(record[key], value_count)
        for key in ("biases", "bias_stds")
    )
    adjusted = record["adjusted"] and decode_regression(record["adjusted"], term_count + 1)
    return Norm(decode_regression(record["plain"], term_count), adjusted, biases, bias_stds)
