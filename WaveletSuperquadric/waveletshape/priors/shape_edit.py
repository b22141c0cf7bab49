"""Shape edits: truncated levels, replaced parameters, and added fractal noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array, compute_norms, to_floats_or_nan
from ..core.errors import InputError
from ..shape.shape import Shape
from ..shape.superquadric import Superquadric
from .fractal import sample_fractal_noise

_GLOBAL_PARAMETER_COUNT = 13  # centre, rotation and superquadric


@dataclass(frozen=True)
class ShapeEdit:
    """Changes to a shape. A field that is None leaves its parameter unchanged.

    `levels` may be fractional. `coefficients` are replacements (x, y, z) in mm, by their index from
    the coarsest. `roughness` is the RMS in mm of fractal noise of `degree`, drawn from `seed`.
    """

    levels: float | None = None
    axes: Sequence[float] | None = None
    exponents: Sequence[float] | None = None
    bend: Sequence[float] | None = None
    coefficients: Mapping[int, Sequence[float]] = field(default_factory=dict)
    degree: float = 3.0
    roughness: float = 0.0
    seed: int = 0

    def apply_to(self, shape: Shape) -> Shape:
        """Return `shape` with its parameters replaced, then truncated, then with noise added."""
        superquadric = self._edit_superquadric(shape.superquadric)
        for name, value in (
            ("levels", self.levels or 0),
            ("roughness", self.roughness),
            ("seed", self.seed),
        ):
            if not value >= 0:
                raise InputError(f"The {name} cannot be {value}: give at least 0.")
        coefficients = shape.coefficients.copy()
        for index, values in self.coefficients.items():
            if not 0 <= int(index) < len(coefficients):
                raise InputError(
                    f"There is no coefficient {index}: choose 0 to {len(coefficients) - 1}."
                )
            coefficients[int(index)] = _validate_vector("coefficient", values, 3)
        shape = replace(shape, superquadric=superquadric, coefficients=coefficients)
        shape = shape if self.levels is None else shape.truncate(self.levels)
        noise = sample_fractal_noise(shape.basis, self.degree, np.random.default_rng(self.seed))
        return replace(shape, coefficients=shape.coefficients + self.roughness / np.sqrt(3) * noise)

    def _edit_superquadric(self, original: Superquadric) -> Superquadric:
        axes, exponents, bend = (
            _validate_vector(name, default if values is None else values, len(default))
            for name, values, default in (
                ("axes", self.axes, original.axes),
                ("exponents", self.exponents, original.exponents),
                ("bend", self.bend, original.bend),
            )
        )
        if axes.min() <= 0:
            raise InputError(f"The axes cannot be {axes.tolist()}: give lengths above 0, in mm.")
        return Superquadric.from_vector(np.r_[np.log(axes), exponents, bend])


def count_parameters(shape: Shape) -> int:
    """Return the number of parameters of `shape`, excluding the coefficients that are 0."""
    return _GLOBAL_PARAMETER_COUNT + 3 * int(shape.coefficients.any(axis=1).sum())


def compute_rms_difference(first: Shape, second: Shape) -> float:
    """Return the area-weighted RMS distance in mm between the vertices of `first` and `second`."""
    return float(np.sqrt(first.area_weights @ compute_norms(first.vertices - second.vertices) ** 2))


def _validate_vector(name: str, values: object, length: int) -> Array:
    vector = to_floats_or_nan(values)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise InputError(f"The {name} cannot be {values!r}: give {length} finite numbers.")
    return vector
