import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import warplets
from outlines import (
    GRAY_MATTER,
    LEFT_WHITE_MATTER,
    RIGHT_WHITE_MATTER,
    apply_rigid_transform,
    as_points,
    make_koch_contour,
    make_wavy_contour,
    start_at_first_point,
)
from warplets import InputError
from warplets.method.layout import get_layout
from warplets.method.polar import _solve_bounded_regression

CURVES = [
    start_at_first_point(points)
    for points in (make_wavy_contour(), make_koch_contour(), GRAY_MATTER, LEFT_WHITE_MATTER)
]
GRAY_CONTOUR, WHITE_CONTOUR = CURVES[2:]
FORMS = [{}, {"sliding": True}, {"form": "polar"}, {"form": "polar", "prototype": "search"}]


def compute_errors(**settings):
    return [warplets.analyze(curve, **settings).rms_mm for curve in CURVES]


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize(("sample_count", "step_count"), [(512, 32), (33, 32), (50, 12)])
def test_windowed_segments_sum_to_the_curve(sample_count, step_count, closed):
    layout = get_layout(sample_count, closed, step_count, 4)
    curve = np.random.default_rng(0).normal(size=sample_count)
    np.testing.assert_allclose(layout.blend_segments(curve[layout.indices]), curve, atol=1e-13)


def test_fit_errors_match_reference_values():
    polar_errors = compute_errors(form="polar", weighted=False)
    np.testing.assert_allclose(polar_errors, [0.6255, 2.6640, 1.3378, 2.0427], atol=6e-5)
    np.testing.assert_allclose(compute_errors(), [0.3215, 1.9948, 0.8758, 1.4076], atol=6e-5)
    unweighted_errors = compute_errors(weighted=False)
    np.testing.assert_allclose(unweighted_errors, [0.616, 2.709, 1.358, 2.005], atol=6e-4)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("segment", (8, 16, 32, 64, 128), [0.204, 0.810, 2.043, 4.130, 7.265]),
        ("terms", (2, 3, 4, 5, 6, 8), [4.054, 2.736, 2.043, 1.587, 1.312, 0.841]),
    ],
)
def test_error_depends_on_segment_size_and_term_count(name, values, expected):
    errors = [
        warplets.analyze(WHITE_CONTOUR, form="polar", weighted=False, **{name: value}).rms_mm
        for value in values
    ]
    np.testing.assert_allclose(errors, expected, atol=6e-4)


@pytest.mark.parametrize(
    ("curve", "weighted", "expected"),
    [
        (GRAY_CONTOUR, False, [3.066, 2.141, 1.679, 1.406, 1.358]),
        (WHITE_CONTOUR, False, [3.864, 3.058, 2.528, 2.049, 2.005]),
        (GRAY_CONTOUR, True, [1.849, 1.423, 1.128, 0.917, 0.876]),
        (WHITE_CONTOUR, True, [2.549, 1.991, 1.679, 1.478, 1.408]),
    ],
)
def test_error_by_mode_count_matches_reference_values(curve, weighted, expected):
    analysis = warplets.analyze(curve, weighted=weighted, modes=2)
    np.testing.assert_allclose(analysis.rms_by_mode_count[[0, 1, 2, 4, 5]], expected, atol=6e-4)
    assert len(analysis.spectrum) == 5
    distances = np.linalg.norm(analysis.reconstruction - analysis.points, axis=1)
    assert np.sqrt(np.mean(distances**2)) == pytest.approx(expected[2], abs=6e-4)


def test_registration_reduces_variance_to_reference_values():
    analyses = [warplets.analyze(curve, weighted=False) for curve in CURVES]
    registered = [analysis.spectrum.sum() for analysis in analyses]
    unregistered = [analysis.unregistered_spectrum.sum() for analysis in analyses]
    np.testing.assert_allclose(registered, [0.099, 0.105, 0.170, 0.240], atol=6e-4)
    np.testing.assert_allclose(unregistered, 1.03, atol=0.006)


def test_pyramid_errors_match_reference_values():
    levels = warplets.pyramid(WHITE_CONTOUR)
    assert [level.step_count for level in levels] == [128, 64, 32, 16, 8]
    expected = [5.424, 2.851, 1.413, 0.456, 0.113]
    np.testing.assert_allclose([level.rms_mm for level in levels], expected, atol=6e-4)


@pytest.mark.parametrize(
    ("curve", "median", "maximum"), [(GRAY_CONTOUR, 1.90, 2.06), (WHITE_CONTOUR, 3.96, 4.19)]
)
def test_bounded_polar_warp_is_stable_for_every_prototype(curve, median, maximum):
    settings = {"form": "polar", "weighted": False, "modes": 2}
    analyses = [warplets.analyze(curve, prototype=index, **settings) for index in range(32)]
    errors = [analysis.rms_mm for analysis in analyses]
    assert (np.median(errors), max(errors)) == pytest.approx((median, maximum), abs=0.03)
    assert warplets.analyze(curve, prototype="search", **settings).rms_mm == min(errors)
    parameters = analyses[0].registration.warp_parameters
    for coordinate in ("rho", "theta"):
        slope, intercept = parameters[f"a1_{coordinate}"], parameters[f"a2_{coordinate}"]
        assert np.all((intercept - np.abs(slope) > 0.499) & (intercept + np.abs(slope) < 2.001))
    assert len(analyses[0].spectrum) == 8


@given(st.integers(0, 999))
def test_bounded_regression_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    regressors = rng.normal(size=(2, 4))
    target = rng.uniform(-1, 3, 2) @ regressors + rng.normal(0, 0.3, 4)
    expected = lsq_linear(regressors.T, target, (0.5, 2), method="bvls").x
    np.testing.assert_allclose(_solve_bounded_regression(regressors, target), expected, atol=1e-5)


def test_iterated_prototype_converges_to_procrustes_mean():
    analysis = warplets.analyze(WHITE_CONTOUR)
    shapes = analysis.segments.vectors.view(complex)
    mean = shapes[5]
    for _ in range(30):
        mean = (shapes @ mean.conj()).conj() @ shapes
        mean /= np.linalg.norm(mean)
    assert abs(np.vdot(mean, analysis.space.prototype.view(complex))) == pytest.approx(1)


def test_sliding_is_monotonic_and_lossless_and_reduces_distance_to_prototype():
    fixed, sliding = (
        warplets.analyze(WHITE_CONTOUR, weighted=False, sliding=enabled)
        for enabled in (False, True)
    )
    squared_distances = [
        1 - np.mean((analysis.registration.vectors @ analysis.space.prototype) ** 2)
        for analysis in (fixed, sliding)
    ]
    assert squared_distances[0] == pytest.approx(0.220, abs=6e-4)
    assert squared_distances[1] <= 0.126
    assert np.abs(sliding.registration.warp_parameters["slide"]).max() <= 0.45
    np.testing.assert_allclose(
        sliding.reconstructed_samples, fixed.reconstructed_samples, atol=1e-9
    )


@pytest.mark.parametrize("settings", FORMS)
@pytest.mark.parametrize("closed", [True, False])
@given(rotation_vector=st.tuples(*[st.floats(-3, 3)] * 3), reverse=st.booleans())
def test_analysis_is_invariant_to_pose_direction_and_repeated_points(
    settings, closed, rotation_vector, reverse
):
    points = LEFT_WHITE_MATTER[::4] if closed else LEFT_WHITE_MATTER[:900:4]
    expected = warplets.analyze(points, modes=2, points=128, **settings)
    if reverse:
        points = np.roll(points[::-1], closed, axis=0)
    points = np.repeat(np.vstack([points, points[:closed]]), 2, axis=0)
    points = apply_rigid_transform(points, rotation_vector, (300, -70, 9))
    actual = warplets.analyze(points, modes=2, points=128, **settings)
    assert actual.contour.closed == closed
    np.testing.assert_allclose(actual.rms_by_mode_count, expected.rms_by_mode_count, atol=1e-6)
    np.testing.assert_allclose(actual.spectrum, expected.spectrum, rtol=1e-5, atol=1e-9)


def test_open_curve_is_reconstructed_up_to_its_end_points():
    arc = as_points(40 * np.exp(1j * np.linspace(0, 3, 500)))
    analysis = warplets.analyze(arc, points=64)
    assert analysis.errors.max() < 0.1  # a cubic on 86 degrees of a circle
    np.testing.assert_allclose(analysis.points[[0, -1], :2], arc[[0, -1]], atol=1e-9)


@pytest.mark.parametrize("settings", FORMS)
def test_circle_has_zero_variance_and_invertible_warps(settings):
    circle = as_points(30 * np.exp(2j * np.pi * np.arange(512) / 512))
    analysis = warplets.analyze(circle, modes=0, **settings)
    assert analysis.rms_mm < 1e-3
    assert analysis.spectrum.sum() < 1e-12


def test_straight_line_is_reconstructed_exactly():
    (line,) = warplets.contours([[0, 0, 0], [10, 5, 5], [40, 20, 20]], closed=False)
    assert warplets.analyze(line, modes=0).rms_mm < 1e-9


def test_self_intersection_is_detected():
    angles = np.linspace(0.1, 2 * np.pi + 0.1, 400)
    lemniscate = np.column_stack([np.sin(2 * angles), np.sin(angles)])
    assert warplets.analyze(lemniscate).has_self_intersection
    assert not warplets.analyze(make_wavy_contour()).has_self_intersection


@pytest.mark.parametrize("settings", FORMS)
def test_trained_space_generalizes_to_a_new_contour(settings, tmp_path):
    space = warplets.train([LEFT_WHITE_MATTER, GRAY_MATTER], length=48, **settings)
    warplets.save(space, tmp_path / "space.json")
    trained = warplets.analyze(RIGHT_WHITE_MATTER, space=tmp_path / "space.json", modes=2)
    assert trained.rms_mm == warplets.analyze(RIGHT_WHITE_MATTER, space=space, modes=2).rms_mm
    untrained = warplets.analyze(RIGHT_WHITE_MATTER, length=48, modes=2, **settings)
    assert trained.rms_mm == pytest.approx(untrained.rms_mm, rel=0.2)
    assert trained.rms_by_mode_count[-1] == pytest.approx(untrained.rms_by_mode_count[-1])


@pytest.mark.parametrize(
    ("points", "settings", "message"),
    [
        ([[0, 0], [1, 1], [1, 1]], {}, r"too few distinct points \(2\)"),
        ([], {}, "no points"),
        ([[0, 0], [1, np.inf], [2, 0]], {}, "Point 2 of the contour is not a finite"),
        ([[0, 0, 0], [9, 0, 0], [0, 9, 0], [0, 0, 9]], {}, "not planar"),
        (LEFT_WHITE_MATTER, {"segment": 31}, "even"),
        (LEFT_WHITE_MATTER, {"segment": 4}, "4 terms cannot fit"),
        (LEFT_WHITE_MATTER, {"points": 10**9}, "points must be from"),
        (LEFT_WHITE_MATTER, {"length": 1e-6}, "longer segments"),
        (LEFT_WHITE_MATTER, {"prototype": 32}, "choose 0 to 31"),
        (LEFT_WHITE_MATTER, {"form": "polar", "sliding": True}, "similarity form"),
    ],
)
def test_invalid_input_raises_an_error_with_its_cause(points, settings, message):
    with pytest.raises(InputError, match=message):
        warplets.analyze(points, **settings)
