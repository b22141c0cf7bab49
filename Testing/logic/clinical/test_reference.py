import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from patients import LEFT, RIGHT, draw_control, make_reference, make_subject, make_visit
from waveletshape import InputError
from waveletshape.clinical.demographics import Demographics
from waveletshape.clinical.percentiles import SURFACE_Z_LIMIT, score_visit, score_volumes
from waveletshape.clinical.reference_fitting import add_resolution_correction, fit_reference
from waveletshape.clinical.regression import Design
from waveletshape.clinical.scan_type import ScanType
from waveletshape.core.defaults import SHIPPED_MODELS
from waveletshape.serialization.reference_files import load_reference
from waveletshape.serialization.references import read_reference, write_reference
from waveletshape.serialization.run_records import hash_file

T1_AT_2_MM = ScanType("T1", (2.0, 2.0, 2.0))
REFERENCE = make_reference()


def test_scores_are_those_of_statsmodels_prediction_interval():
    controls = [draw_control(np.random.default_rng(seed)) for seed in range(14)]

    def list_terms(subject):
        demographics = subject.demographics
        return [1, demographics.age, demographics.sex == "male", math.log(subject.icv_mm3)]

    logs = [math.log(control.volumes_mm3[LEFT]) for control in controls]
    fit = sm.OLS(logs, np.array([list_terms(control.subject) for control in controls])).fit()
    subject = make_subject(61, "male", 1.62e6)
    expected = fit.get_prediction([list_terms(subject)])
    score = score_volumes(fit_reference(controls, "", "", ""), subject, {LEFT: 2700})["left"]
    assert score.normal_range == pytest.approx(np.exp(expected.conf_int(obs=True, alpha=0.1)[0]))
    t = (math.log(2700) - expected.predicted_mean[0]) / expected.se_obs[0]
    assert score.percentile == pytest.approx(100 * stats.t.cdf(t, 10))


def test_percentiles_of_new_controls_are_uniform_with_only_twelve_controls():
    rng, percentiles = np.random.default_rng(1), []
    for seed in range(300):
        control = draw_control(rng)
        scores = score_volumes(make_reference(12, seed), control.subject, control.volumes_mm3)
        percentiles += [score.percentile for score in list(scores.volumes.values())[:1]]
    assert len(percentiles) > 200
    assert stats.kstest(np.divide(percentiles, 100), "uniform").pvalue > 0.05


def test_the_age_curve_is_smooth_and_linear_beyond_its_knots():
    ages = np.arange(10, 100, 0.5)
    design = Design(50, (25, 45, 60, 75), has_sex=False)
    curvatures = np.diff([design.build_terms(age, "", None) for age in ages], 2, axis=0)
    assert np.abs(curvatures[(ages[1:-1] < 24) | (ages[1:-1] > 76)]).max() < 1e-12
    assert np.abs(np.diff(curvatures, axis=0)).max() < 0.05 * np.abs(curvatures).max()


def test_the_median_follows_a_curved_decline():
    scores = score_volumes(make_reference(600), make_subject(), {LEFT: 3000})
    ages, (medians,) = scores.compute_curves(LEFT, [0.5])
    assert medians == pytest.approx(3200 * np.exp(-(((ages - 30) / 130) ** 2)), rel=0.025)


@given(st.floats(1, 1e5), st.floats(1.01, 2), st.floats(25, 75))
def test_a_larger_volume_has_a_higher_finite_score(volume_mm3, factor, age):
    scores = score_volumes(REFERENCE, make_subject(age), {LEFT: volume_mm3})
    larger = score_volumes(REFERENCE, make_subject(age), {LEFT: factor * volume_mm3})
    assert -math.inf < scores["left"].z_score < larger["left"].z_score < math.inf


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"digest": "other"}, "another model"),
        ({"age": 12}, "age of 12 is outside"),
        ({"age": 95}, "age of 95 is outside"),
        ({"age": None}, "age is not known"),
        ({"sex": None}, "sex is not known"),
        ({"scan_type": ScanType("FLAIR", (1, 1, 1))}, "contrast is FLAIR"),
        ({"scan_type": ScanType("enhanced T1", (1, 1, 1))}, "contrast is enhanced T1"),
        ({"scan_type": ScanType("T1", (0.7, 0.7, 3))}, "resolution of 0.7 x 0.7 x 3"),
        ({"icv_mm3": 6e5}, "intracranial volume of 600"),
    ],
)
def test_there_is_no_percentile_outside_the_reference(options, cause):
    scores = score_volumes(REFERENCE, make_subject(**options), {LEFT: 3000})
    assert not scores.volumes
    assert cause in scores.note


def test_a_scan_without_a_head_size_is_scored_without_it_and_says_so():
    adjusted, plain = (
        score_volumes(make_reference(300), make_subject(icv_mm3=icv_mm3), {LEFT: 3000})
        for icv_mm3 in (1.5e6, None)
    )
    assert (adjusted.note, "head size" in plain.note) == ("", True)
    assert np.ptp(np.log(plain["left"].normal_range)) > np.ptp(
        np.log(adjusted["left"].normal_range)
    )


def test_a_small_left_side_has_a_high_asymmetry_percentile():
    scores = score_volumes(REFERENCE, make_subject(), {LEFT: 2200, RIGHT: 3200})
    assert scores["left"].percentile < 1 < 20 < scores["right"].percentile
    assert scores.asymmetries["bean"].percentile > 99


def test_the_correction_gives_a_fine_scan_the_score_of_its_coarse_copy():
    reference, rng = make_reference(scan_type=T1_AT_2_MM), np.random.default_rng(5)
    assert "resolution" in score_volumes(reference, make_subject(), {LEFT: 3000}).note
    heads = []
    for coarse in (draw_control(rng, scan_type=T1_AT_2_MM) for _ in range(3)):
        subject = replace(coarse.subject, icv_mm3=1.02 * coarse.subject.icv_mm3)
        volumes_mm3 = {key: 1.1 * volume for key, volume in coarse.volumes_mm3.items()}
        if not heads:
            volumes_mm3[LEFT] *= 0.7  # one poor outline
        heads.append([replace(coarse, subject=subject, volumes_mm3=volumes_mm3), coarse])
    corrected = add_resolution_correction(reference, heads, 1.0)
    for norms in corrected.structures.values():
        assert norms.volume.biases == pytest.approx(np.log(1.1))
    corrected = add_resolution_correction(reference, heads[1:], 1.0)
    expected = score_volumes(reference, make_subject(scan_type=T1_AT_2_MM), {LEFT: 2800})["left"]
    fine = score_volumes(corrected, make_subject(icv_mm3=1.53e6), {LEFT: 3080})["left"]
    assert fine.z_score == pytest.approx(expected.z_score)


def test_the_map_marks_a_dent_and_not_the_pose():
    visit = make_visit(demographics=Demographics(35, "female"))
    reference = make_reference(shapes=make_visit(seed=1).result.shapes_by_structure)
    shape = visit.result["left"].shape
    centre = shape.vertices[32 * 10 + 5]
    distances = np.linalg.norm(shape.vertices - centre, axis=1)
    depths = 2.5 * np.exp(-((distances / 4) ** 2))
    dented = shape.replace_vertices(shape.vertices - depths[:, None] * shape.normals)
    findings = replace(visit.result["left"], shape=dented), visit.result["right"]
    visit = replace(visit, result=replace(visit.result, findings=findings))
    z_scores = score_visit(reference, visit).surface_z_scores
    assert distances[z_scores[LEFT].argmin()] < 2.5  # the spacing of the reference's grid
    assert z_scores[LEFT].min() < -3
    assert np.abs(np.r_[z_scores[LEFT][distances > 6], z_scores[RIGHT]]).max() < SURFACE_Z_LIMIT


def test_a_file_gives_the_same_scores_and_does_not_grow_with_its_controls(tmp_path):
    visit, sizes = make_visit(demographics=Demographics(44, "male")), []
    for count in (40, 160):
        reference = make_reference(count, shapes=visit.result.shapes_by_structure)
        write_reference(reference, path := tmp_path / f"{count}.json")
        expected, actual = (score_visit(item, visit) for item in (reference, read_reference(path)))
        assert actual["left"].z_score == pytest.approx(expected["left"].z_score, abs=1e-5)
        assert actual["left"].reference == expected["left"].reference
        assert actual.surface_z_scores[LEFT] == pytest.approx(
            expected.surface_z_scores[LEFT], abs=0.02
        )
        sizes.append(path.stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.03)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 9},
        {"format": "x"},
        {"age_knots": [30, 30, 70]},
        {"age_knots": []},
        {"sexes": ["x"]},
        {"age_range": [80, 20]},
        {"structures": [{}]},
        {"contrast": None},
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change):
    write_reference(REFERENCE, path := tmp_path / "norms.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=r"norms\.json"):
        read_reference(path)


def test_a_file_of_version_1_opens():
    reference = read_reference(Path(__file__).parents[2] / "stored/reference-v1.json")
    score = score_volumes(reference, make_subject(), {LEFT: 2800})["left"]
    expected = score_volumes(REFERENCE, make_subject(), {LEFT: 2800})["left"]
    assert score.z_score == pytest.approx(expected.z_score, abs=1e-5)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_each_shipped_model_has_a_reference_for_its_own_file(name):
    """After retraining a model, run Testing/benchmarks/references.py."""
    reference = load_reference(name)
    assert reference.model_digest == hash_file(SHIPPED_MODELS[name])
    assert not reference.find_gap(make_subject(digest=reference.model_digest))
    assert "CC BY-SA 3.0" in reference.credit
