import numpy as np
import pytest

import warplets
from outlines import (
    GRAY_MATTER,
    LEFT_WHITE_MATTER,
    RIGHT_WHITE_MATTER,
    SQUARE,
    apply_rigid_transform,
    make_wavy_contour,
    reverse_and_transform,
)
from warplets import InputError


@pytest.mark.parametrize("index", [100, 700, 1300])
def test_search_finds_the_query_segment_in_any_pose_direction_and_start_point(index):
    targets = [GRAY_MATTER, reverse_and_transform(LEFT_WHITE_MATTER)]
    matches = warplets.search(LEFT_WHITE_MATTER, LEFT_WHITE_MATTER[index], targets, length=48)
    best_hit, second_hit = matches.hits[:2]
    assert np.linalg.norm(best_hit.centre - apply_rigid_transform(LEFT_WHITE_MATTER)[index]) < 0.6
    assert best_hit.distance < 1e-3 < second_hit.distance


def test_search_is_invariant_to_the_start_point():
    original, shifted = (
        warplets.search(
            np.roll(LEFT_WHITE_MATTER, shift, axis=0),
            LEFT_WHITE_MATTER[500],
            np.roll(RIGHT_WHITE_MATTER, shift, axis=0),
        )
        for shift in (0, 777)
    )
    np.testing.assert_allclose(original.maps[0].values, shifted.maps[0].values, atol=1e-6)


def test_search_on_the_same_contour_excludes_the_query_segment():
    matches = warplets.search(make_wavy_contour(), (110, 0), length=50, count=20)
    centres = np.array([hit.centre for hit in matches.hits if hit.distance < 0.3])
    np.testing.assert_allclose(np.linalg.norm(centres, axis=1), 110, atol=0.2)
    assert len(centres) == 11
    assert np.linalg.norm(centres - (110, 0, 0), axis=1).min() > 50


def test_corner_matches_corners_but_not_straight_edges():
    matches = warplets.search(SQUARE, (100, 0), among=[SQUARE, LEFT_WHITE_MATTER], count=4)
    assert [hit.rms < 0.01 for hit in matches.hits] == [True, True, True, False]
    assert all(np.linalg.norm(hit.centre - (100, 0, 0)) > 50 for hit in matches.hits[:3])
    is_on_edge = np.abs(matches.maps[0].samples - 50) < 20
    assert matches.maps[0].values[is_on_edge].min() > 0.3
    assert len({contour_map.contour.name for contour_map in matches.maps}) == 2


def test_reflection_matches_only_if_mirrored():
    arguments = LEFT_WHITE_MATTER, LEFT_WHITE_MATTER[500], LEFT_WHITE_MATTER * (-1, 1)
    distances = [
        warplets.search(*arguments, mirrored=mirrored).hits[0].distance
        for mirrored in (True, False)
    ]
    assert distances[0] < 1e-3 < 0.2 < distances[1]


def test_open_section_is_located_in_the_closed_contour():
    section, query_point = LEFT_WHITE_MATTER[400:700][::-1], LEFT_WHITE_MATTER[550]
    hit = warplets.search(section, query_point, LEFT_WHITE_MATTER, length=40).hits[0]
    assert np.linalg.norm(hit.centre[:2] - query_point) < 1


@pytest.mark.parametrize(
    ("points", "query_point", "length", "message"),
    [
        (LEFT_WHITE_MATTER, (900, 0), None, "mm from the contour"),
        (LEFT_WHITE_MATTER, (0, 0), 1000, "only 784 mm long"),
        (LEFT_WHITE_MATTER, (0, 0), 0.01, "too long"),
        (apply_rigid_transform(LEFT_WHITE_MATTER), (0, 0), None, "R, A and S"),
    ],
)
def test_invalid_query_raises_an_error_with_its_cause(points, query_point, length, message):
    with pytest.raises(InputError, match=message):
        warplets.search(points, query_point, length=length)
