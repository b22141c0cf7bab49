"""Shape files: the parameter vector q as JSON, exact to the last digit."""

import base64
import json

import numpy as np

from ..io.atomic import PathLike, write_atomically
from ..io.validation import Record, open_validated, validate_array, validate_format, validate_range
from ..shape.grid import Grid
from ..shape.shape import Shape
from ..shape.superquadric import EXPONENT_RANGE, Superquadric
from ..shape.wavelets import WaveletBasis

FORMAT, VERSION = "waveletshape-shape", 2


def write_shape(shape: Shape, path: PathLike) -> None:
    """Write `shape` to `path` as JSON."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(encode_shape(shape)), encoding="utf-8")


def read_shape(path: PathLike) -> Shape:
    """Read the shape file at `path`."""
    with open_validated(path, "shape") as file:
        return decode_shape(json.loads(file.read_bytes()))


def encode_shape(shape: Shape, *, packed: bool = False) -> Record:
    """Return `shape` as plain data, without its trailing zero coefficients.

    With `packed` (version 2) they are base64 of little-endian doubles, which parses faster.
    """
    coefficient_count = np.flatnonzero(shape.coefficients.any(axis=1)).max(initial=-1) + 1
    values = shape.coefficients[:coefficient_count].astype("<f8")
    return {
        "format": FORMAT,
        "version": VERSION if packed else 1,
        "frame": "RAS",
        "grid": list(shape.basis.grid.shape),
        "wavelet": shape.basis.wavelet,
        "centre": shape.centre.tolist(),
        "rotation": shape.rotation.tolist(),
        "mirrored": shape.mirrored,
        "axes": list(shape.superquadric.axes),
        "exponents": list(shape.superquadric.exponents),
        "bend": list(shape.superquadric.bend),
        "coefficients": base64.b64encode(values.tobytes()).decode() if packed else values.tolist(),
    }


def decode_shape(record: Record) -> Shape:
    """Invert `encode_shape` for `record`. Call it inside `translate_errors`."""
    validate_format(record, FORMAT, VERSION)
    basis = WaveletBasis(Grid(*map(int, record["grid"])), str(record["wavelet"]))
    a1, a2, a3 = (validate_range(axis, 1e-9, 1e9) for axis in record["axes"])
    e1, e2 = (validate_range(exponent, *EXPONENT_RANGE) for exponent in record["exponents"])
    kx, ky = validate_array(record["bend"], 2).tolist()
    rotation = validate_array(record["rotation"], 4)
    validate_range(float(rotation @ rotation), 1 - 1e-6, 1 + 1e-6)
    coefficients = np.zeros((basis.grid.size, 3))
    if isinstance(stored := record["coefficients"], str):
        stored = np.frombuffer(base64.b64decode(stored), "<f8").reshape(-1, 3)
    if len(stored):
        coefficients[: len(stored)] = validate_array(stored, None, 3)
    superquadric = Superquadric((a1, a2, a3), (e1, e2), (kx, ky))
    centre = validate_array(record["centre"], 3)
    return Shape(basis, centre, rotation, superquadric, coefficients, bool(record["mirrored"]))
