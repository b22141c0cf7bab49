"""Curves through control points."""

import numpy as np

from ..core.arrays import Array

_SAMPLES_PER_SEGMENT = 10  # between two control points, as in Slicer


def interpolate_spline(control_points: Array, closed: bool) -> Array:
    """Sample the cubic spline that Slicer draws through `control_points` (n, ...).

    Slicer's markups files store only the control points. A `closed` curve is periodic, and does
    not repeat its first point.
    """
    from scipy.interpolate import CubicSpline

    knots = np.concatenate([control_points, control_points[:1]]) if closed else control_points
    spline = CubicSpline(np.arange(len(knots)), knots, bc_type="periodic" if closed else "clamped")
    sample_count = _SAMPLES_PER_SEGMENT * (len(knots) - 1) + (not closed)
    return spline(np.arange(sample_count) / _SAMPLES_PER_SEGMENT)
