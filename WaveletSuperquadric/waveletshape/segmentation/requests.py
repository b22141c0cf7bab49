"""Validating what the user asks to segment: the side and the seed point."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, to_floats_or_nan
from ..core.errors import InputError
from ..image.volume import Volume
from ..models.model import Model
from ..structures import StructureId


def select_structures(model: Model, side: str | None) -> tuple[StructureId, ...]:
    """Return the structures of `model` on `side`: "left", "right", or "both" or None for all."""
    if selected := tuple(key for key in model.label_table if side in (None, "both", key.side)):
        return selected
    remedy = "use left, right or both" if model.paired else "it is unpaired, so give no side"
    raise InputError(f"The model's {model.name} has no side '{side}': {remedy}.")


def validate_seed_point(seed_point: ArrayLike | None, image: Volume) -> Array | None:
    """Return `seed_point` as an array (3,) in RAS mm, if it lies in `image`."""
    if seed_point is None:
        return None
    point = to_floats_or_nan(seed_point)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(
            f"The point {seed_point!r} cannot be used: give R, A and S in millimetres."
        )
    if not image.contains_points(point):
        coordinates = ", ".join(f"{value:g}" for value in point)
        raise InputError(
            f"The point ({coordinates}) lies outside {image.name}: give it in RAS millimetres."
        )
    return point
