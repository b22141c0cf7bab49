from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from waveletshape.core.arrays import compute_dot_products, find_nearest_indices
from waveletshape.data_terms.boundary import Boundary
from waveletshape.geometry.closest_points import compute_mesh_distances


@pytest.fixture(scope="module")
def finding(phantom_model, held_out_scan):
    return waveletshape.segment(held_out_scan[0], phantom_model, side="left")["left"]


def test_confidence_band_covers_true_boundary_without_being_too_wide(finding, held_out_scan):
    true_points = Boundary.from_source(held_out_scan[1], [1]).points
    nearest = find_nearest_indices(true_points, finding.shape.vertices)
    half_widths = 1.645 * finding.spread[nearest]
    errors = compute_mesh_distances(finding.shape.mesh, true_points, use_tree=True)
    assert np.mean(errors < half_widths) > 0.85
    assert np.mean(errors < half_widths / 3) < 0.85


def test_samples_have_the_stated_standard_deviation(finding):
    posterior, shape = finding.posterior, finding.shape
    displacements = [
        compute_dot_products(posterior.sample(seed).vertices - shape.vertices, shape.normals)
        for seed in range(60)
    ]
    ratios = np.std(displacements, axis=0) / posterior.deviation
    assert np.median(ratios) == pytest.approx(1, abs=0.15)


def test_least_certain_point_changes_after_conditioning_on_it(finding):
    peak = finding.shape.vertices[900]
    std_mm = 0.3 + np.exp(-((finding.shape.vertices - peak) ** 2).sum(axis=1) / 8)
    posterior = replace(finding.posterior, deviation=std_mm)
    assert np.linalg.norm(posterior.least_certain_point[0] - peak) < 1.5
    conditioned = posterior.condition_on_points(peak[None])
    assert conditioned.deviation[900] < std_mm[900] / 4
    assert np.linalg.norm(conditioned.least_certain_point[0] - peak) > 1.5
