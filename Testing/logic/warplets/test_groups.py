"""Where along their contours groups differ."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import warplets
from batch_runs import read_rows
from contour_cohorts import (
    BUMP_ANGLE_RAD,
    make_contour_cohort,
    make_subject_contour,
    write_contour_table,
    write_group_table,
)
from outlines import as_points
from warplets.cli.main import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_group_table(Path("people.csv"))


def run_study(contours, table, **options):
    return warplets.groups(contours, table=table, test="group", permutations=200, **options)


@pytest.mark.parametrize("closed", [True, False])
def test_bump_is_found_at_its_position_and_nowhere_else(table, closed):
    contours = {
        key: points[: None if closed else 170] for key, points in make_contour_cohort().items()
    }
    (effect,) = run_study(contours, table, closed=closed).maps.values()
    points = effect.population.mean.to_world(effect.population.centres)
    angle_errors = np.abs(np.arctan2(points[:, 1], points[:, 0]) - BUMP_ANGLE_RAD)
    assert effect.corrected_p[angle_errors.argmin()] <= 0.05
    assert angle_errors[effect.corrected_p <= 0.05].max() < 0.5  # half a segment, and 3 SD
    assert effect.effect[angle_errors.argmin()] - np.median(effect.effect) == pytest.approx(
        3, abs=1
    )


@pytest.mark.parametrize("closed", [True, False])
def test_results_do_not_depend_on_pose_start_or_direction(table, closed):
    contours, moved = make_contour_cohort(), {}
    contours = {key: points[: None if closed else 170] for key, points in contours.items()}
    for index, (key, points) in enumerate(contours.items()):
        samples = np.roll(points @ [1, 1j], 17 * index * closed)[:: (-1) ** (index // 2)]
        moved[key] = as_points(samples * np.exp(1.3j * index) + 40 * index)
    expected, actual = (run_study(c, table, closed=closed).population for c in (contours, moved))
    np.testing.assert_allclose(
        actual.normal_displacements, expected.normal_displacements, atol=0.05
    )
    np.testing.assert_allclose(actual.scores, expected.scores, atol=0.01)


def test_size_changes_no_score_and_without_size_no_displacement():
    contours = {str(scale): scale * make_subject_contour(0) for scale in (1, 1.1, 1.3)}
    kept, removed = (warplets.groups(contours, keep_size=k).population for k in (True, False))
    np.testing.assert_allclose(kept.scores[0], kept.scores[2], atol=1e-6)
    assert (kept.normal_displacements[2] > 3).all()
    np.testing.assert_allclose(removed.normal_displacements, 0, atol=1e-6)


def test_area_effect_equals_a_t_test(table):
    contours = make_contour_cohort()
    x, y = np.transpose(list(contours.values()), (2, 0, 1))
    areas = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1) / 2
    effect = run_study(contours, table).sizes[1]
    assert (effect.part, effect.unit) == ("area", "mm2")
    assert effect.p == pytest.approx(stats.ttest_ind(areas[1::2], areas[::2]).pvalue)


def test_command_names_what_it_leaves_out_and_keeps_other_effects(table, capfd):
    contours = make_contour_cohort()
    contours |= {"3": contours["1"], "5": contours["5"][:2], "99": make_subject_contour(99)}
    write_contour_table(Path("outlines.csv"), contours)
    command = "groups outlines.csv --table people.csv --permutations 200 --out out"
    assert main(f"{command} --test group".split()) == 1
    assert "control (8), patient (6)" in capfd.readouterr().out
    assert {row["id"] for row in read_rows("out/left-out.csv")} == {"3", "5", "99"}
    assert read_rows("out/scores.csv")[1]["group"] == "patient"
    rows = read_rows("out/group patient minus control/map.csv")
    assert min(float(row["p_shape"]) for row in rows) <= 0.05
    assert main(f"{command} --patient 1".split()) == 1
    assert read_rows("out/group patient minus control/map.csv") == rows
    assert Path("out/1 minus controls/map.png").is_file()


def test_open_and_closed_contours_are_not_mixed():
    contours = {"a": make_subject_contour(0), "b": make_subject_contour(1)[:150]}
    with pytest.raises(warplets.InputError, match="b is open, and a is closed"):
        warplets.groups(contours)


def test_codebook_counts_each_contours_folds_by_word(table):
    write_contour_table(Path("c.csv"), make_contour_cohort(3))
    assert main(["codebook", "c.csv", "--words", "3", "--out", "out"]) == 0
    rows = read_rows("out/word-counts.csv")
    assert len(rows) == 3
    for row in rows:
        words = [fold["word"] for fold in read_rows(f"out/{row['id']}/folds.csv")]
        assert [int(row[f"word_{word}"]) for word in "123"] == [words.count(word) for word in "123"]
