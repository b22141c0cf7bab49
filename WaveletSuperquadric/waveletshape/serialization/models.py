"""Model files (.wsm)."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..io.atomic import PathLike
from ..io.validation import Record, open_validated, validate_array, validate_format, validate_range
from ..models.head_registration import HeadAtlas
from ..models.model import Model
from ..models.structure_model import StructureModel
from ..priors.shape_model import StatisticalShapeModel
from ..shape.superquadric import PARAMETER_COUNT
from .archives import Archive, write_archive
from .brain_predictors import decode_brain_predictor, decode_head_atlas, encode_brain_predictor
from .label_tables import decode_label_table, encode_label_table
from .predictors import ArrayReader, decode_predictor, encode_predictor
from .shapes import decode_shape, encode_shape

FORMAT, VERSION = "waveletshape-model", 4
_FIRST_MULTI_STRUCTURE_VERSION = 4


def write_model(model: Model, path: PathLike) -> None:
    """Write `model` to `path`."""
    records, arrays = [], dict[str, Array]()
    for index, structure in enumerate(model.structures):
        record, structure_arrays = _encode_structure(structure)
        records.append(record)
        arrays |= {_get_array_prefix(index) + name: a for name, a in structure_arrays.items()}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "name": model.name,
        "credit": model.credit,
        "labels": encode_label_table(model.label_table),
        "structures": records,
        "has_brain_predictor": bool(model.brain_predictor),
    }
    arrays |= encode_brain_predictor(model.brain_predictor) if model.brain_predictor else {}
    write_archive(path, {"model": header}, arrays)


def read_model(path: PathLike) -> Model:
    """Read the model at `path`, of any version. An unchanged file gives the same object."""
    with open_validated(path, "model") as file:
        stat = file.stat()
        return _read_revision(file.resolve(), (stat.st_ino, stat.st_mtime_ns, stat.st_size))


@lru_cache(maxsize=2)  # a model, and the one with the head's atlas
def _read_revision(file: Path, _revision: tuple[int, ...]) -> Model:
    with Archive(file) as archive:
        header = archive.read_record("model")
        validate_format(header, FORMAT, VERSION)
        name, credit = str(header["name"]), str(header["credit"])
        if header["version"] < _FIRST_MULTI_STRUCTURE_VERSION:  # the header is its one structure
            return Model.from_structures([_decode_structure(header, archive, 0)], name, credit)
        structures = tuple(
            _decode_structure(record, archive, index)
            for index, record in enumerate(header["structures"])
        )
        predictor = (
            decode_brain_predictor(archive.__getitem__)
            if header.get("has_brain_predictor")
            else None
        )
        return Model(name, structures, decode_label_table(header["labels"]), credit, predictor)


def read_head_atlas(path: PathLike) -> HeadAtlas:
    """Read only the head atlas of the model at `path`."""
    with open_validated(path, "model") as file, Archive(file) as archive:
        return decode_head_atlas(archive.__getitem__)


def _get_array_prefix(structure_index: int) -> str:
    return f"structure{structure_index}/" if structure_index else ""


def _encode_structure(structure: StructureModel) -> tuple[Record, dict[str, Array]]:
    shape_model, (record, arrays) = structure.shape_model, encode_predictor(structure.predictor)
    record |= {
        "name": structure.name,
        "paired": structure.paired,
        "parts": structure.subregion_names,
        "cases": shape_model.count,
        "global_levels": shape_model.global_levels,
        "degree": shape_model.degree,
        "mean": encode_shape(shape_model.mean),
    }
    arrays["global_scatter"] = shape_model.global_scatter
    arrays["local_scatter"] = shape_model.local_scatter
    return record, arrays


def _decode_structure(record: Record, archive: Archive, index: int) -> StructureModel:
    def read_array(name: str) -> Array:
        return archive[_get_array_prefix(index) + name]

    shape_model = _decode_shape_model(record, read_array)
    return StructureModel(
        str(record["name"]),
        bool(record["paired"]),
        shape_model,
        decode_predictor(record, read_array, shape_model.mean),
        tuple(map(str, record.get("parts", ()))),
    )


def _decode_shape_model(record: Record, read_array: ArrayReader) -> StatisticalShapeModel:
    mean = decode_shape(record["mean"])
    global_levels = int(validate_range(record["global_levels"], 0, mean.basis.levels))
    global_count = PARAMETER_COUNT + 3 * mean.basis.count_coefficients(global_levels)
    shape_model = StatisticalShapeModel(
        int(validate_range(record["cases"], 1, 1e9)),
        mean,
        validate_array(read_array("global_scatter"), global_count, global_count),
        validate_array(read_array("local_scatter"), len(mean.shape_parameters) - global_count),
        global_levels,
        validate_range(record["degree"], 0, 10),
    )
    np.linalg.cholesky(shape_model.prior.global_precision)  # raises unless positive definite
    return shape_model
