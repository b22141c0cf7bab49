"""Synthetic cohorts of contours for the tests of group statistics."""

import numpy as np

from outlines import as_points

BUMP_ANGLE_RAD = 2.0


def make_subject_contour(seed, bump_mm=0.0, point_count=240):
    """Return points (n, 2) of a lobed outline that varies by `seed`, with a `bump_mm` bump."""
    rng, angles = np.random.default_rng(seed), np.arange(point_count) * 2 * np.pi / point_count
    orders = np.arange(1, 13)[:, None]
    noise = (
        rng.normal(0, 1, orders.shape)
        / orders
        * np.cos(orders * angles + rng.uniform(0, 7, orders.shape))
    )
    radii = rng.normal(50, 2) + 10 * np.cos(2 * angles) + 6 * np.sin(3 * angles) + noise.sum(axis=0)
    radii += bump_mm * np.exp(-(((angles - BUMP_ANGLE_RAD) / 0.1) ** 2) / 2)
    return as_points(radii * np.exp(1j * angles))


def make_contour_cohort(count=16, bump_mm=3.0):
    """Return contours by id; the odd ones have a bump of `bump_mm`."""
    return {str(n): make_subject_contour(n, bump_mm * (n % 2)) for n in range(count)}


def write_group_table(path, count=16):
    """Write a table in which the odd ids are patients to `path`, and return that."""
    lines = [f"{n},{('control', 'patient')[n % 2]}" for n in range(count)]
    path.write_text("\n".join(["id,group", *lines]))
    return path


def write_contour_table(path, contours):
    """Write `contours` by id to the table `path`, and return that."""
    lines = [f"{key},{x},{y}" for key, points in contours.items() for x, y in points]
    path.write_text("\n".join(["id,x,y", *lines]))
    return path
