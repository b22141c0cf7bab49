"""The JSON format of a shape space."""

import json

import numpy as np

from waveletshape.geometry.pca import PrincipalComponents
from waveletshape.io.atomic import PathLike, write_atomically
from waveletshape.io.validation import (
    Record,
    open_validated,
    validate_array,
    validate_format,
    validate_range,
)

from ..method.space import ShapeSpace
from .settings import decode_settings, encode_settings

FORMAT, VERSION = "warplets-space", 1


def write_space(space: ShapeSpace, path: PathLike) -> None:
    """Write `space` to the JSON file `path`, atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(encode_space(space)), encoding="utf-8")


def read_space(path: PathLike) -> ShapeSpace:
    """Read the shape space at `path`. An invalid file raises `InputError`."""
    with open_validated(path, "shape space") as validated_path:
        return decode_space(json.loads(validated_path.read_bytes()))


def encode_space(space: ShapeSpace) -> Record:
    """Return `space` as a JSON-compatible record."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "settings": encode_settings(space.settings),
        "segments": space.segment_count,
        "prototype": space.prototype.tolist(),
        "mean": space.components.mean.tolist(),
        "modes": space.components.directions.tolist(),
        "variances": space.components.variances.tolist(),
    }


def decode_space(record: Record) -> ShapeSpace:
    """Return the shape space in `record`, the inverse of `encode_space`.

    Call it inside `open_validated` or `translate_errors`, which convert its errors to `InputError`.
    """
    validate_format(record, FORMAT, VERSION)
    settings = decode_settings(record["settings"])
    dimension = 2 * (settings.terms - (settings.form != "polar"))
    variances = validate_array(record["variances"], None)
    validate_range(variances.min(initial=0), 0, 0)
    directions = validate_array(
        record["modes"] or np.empty((0, dimension)), len(variances), dimension
    )
    mean = validate_array(record["mean"], dimension)
    prototype = validate_array(record["prototype"], dimension)
    components = PrincipalComponents(mean, directions, variances)
    return ShapeSpace(settings, prototype, components, int(record["segments"]))
