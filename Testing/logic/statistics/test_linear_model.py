"""Estimates against statsmodels, and the error rates of the resampling schemes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multitest import multipletests

from populations import build_strata, make_subject_rows, make_visit_rows
from waveletshape.statistics.linear_model import Resampling, estimate_effects, run_joint_tests
from waveletshape.statistics.tfce import Neighborhood
from waveletshape.statistics.volumes import VolumeEffect, correct_p_values

GROUP_TERM = "group[T.patient]"


def make_frame(rows, seed=1):
    """Return `rows` as a data frame, with a random response y."""
    frame = pd.DataFrame(rows).T
    frame = frame.astype({name: float for name in ("age", "years") if name in frame})
    return frame.assign(y=np.random.default_rng(seed).normal(3000, 300, len(frame)))


def estimate_volume_effect(stratum, frame):
    return VolumeEffect.from_values(("bean", "left", ""), stratum, frame.y.to_numpy())


def assert_matches_fit(effect, fit, term):
    actual = effect.estimate, effect.ci_low, effect.ci_high, effect.t, effect.p, effect.df
    interval = fit.conf_int().loc[term]
    expected = fit.params[term], *interval, fit.tvalues[term], fit.pvalues[term], fit.df_resid
    np.testing.assert_allclose(actual, expected, rtol=1e-8)


def test_maps_match_statsmodels():
    rows = make_subject_rows()
    frames = [make_frame(rows, seed) for seed in range(5)]
    fits = [smf.ols("y ~ group + age + site", frame).fit() for frame in frames]
    values = np.column_stack([frame.y for frame in frames])
    for stratum, term in zip(
        build_strata(rows, "group,age", ["site"]), (GROUP_TERM, "age"), strict=True
    ):
        effects = estimate_effects(stratum, values, Resampling(100))
        np.testing.assert_allclose(effects.effect, [fit.params[term] for fit in fits])
        np.testing.assert_allclose(effects.t, [fit.tvalues[term] for fit in fits])
        np.testing.assert_allclose(effects.p, [fit.pvalues[term] for fit in fits])
        np.testing.assert_allclose(effects.p_fdr, multipletests(effects.p, method="fdr_bh")[1])


def test_volume_effects_and_their_sizes_match_statsmodels():
    frame = make_frame(rows := make_subject_rows())
    fit = smf.ols("y ~ group + age + site", frame).fit()
    group, age = (
        estimate_volume_effect(s, frame) for s in build_strata(rows, "group,age", ["site"])
    )
    assert_matches_fit(group, fit, GROUP_TERM)
    assert_matches_fit(age, fit, "age")
    assert (group.unit, age.unit) == ("mm3", "mm3 per year")
    assert group.effect_size == pytest.approx(fit.params[GROUP_TERM] / fit.scale**0.5)
    residuals = [smf.ols(f"{name} ~ group + site", frame).fit().resid for name in ("y", "age")]
    assert age.effect_size == pytest.approx(np.corrcoef(residuals)[0, 1])


def test_interaction_and_its_bands_match_statsmodels():
    frame = make_frame(rows := make_subject_rows())
    fit = smf.ols("y ~ group * center(age)", frame).fit()
    group, _, interaction = (
        estimate_volume_effect(s, frame) for s in build_strata(rows, "group*age")
    )
    assert_matches_fit(group, fit, GROUP_TERM)
    assert_matches_fit(interaction, fit, f"{GROUP_TERM}:center(age)")
    grid = {"group": np.array(["patient"] * 2), "age": np.array([50.0, 80])}
    expected = fit.get_prediction(pd.DataFrame(grid)).summary_frame()
    columns = ["mean", "mean_ci_lower", "mean_ci_upper"]
    np.testing.assert_allclose(interaction.predict_mean(grid), expected[columns].T)
    np.testing.assert_allclose(interaction.compute_adjusted_values(["group", "age"]), frame.y)


def test_volumes_are_corrected_over_structures_within_each_term():
    rows = make_subject_rows()
    strata, frames = build_strata(rows, "group,age"), [make_frame(rows, seed) for seed in range(6)]
    for index, frame in enumerate(frames):
        frame["y"] += 100 * index * (frame.group == "patient")
    effects = correct_p_values([estimate_volume_effect(s, f) for f in frames for s in strata])
    for family in (effects[::2], effects[1::2]):
        p = [effect.p for effect in family]
        np.testing.assert_allclose([e.p_fwe for e in family], multipletests(p, method="holm")[1])
        np.testing.assert_allclose([e.p_fdr for e in family], multipletests(p, method="fdr_bh")[1])


def test_two_visits_match_models_of_subjects_intercepts_and_means():
    frame = make_frame(rows := make_visit_rows([2] * 10 + [1] * 2))
    (interaction,), (group,) = build_strata(rows, "group:years"), build_strata(rows, "group")
    assert (interaction.scheme, group.scheme) == ("within subjects", "between subjects")
    term = "I((group == 'patient') * years)"
    fit = smf.ols(f"y ~ person + years + {term}", frame).fit()
    assert_matches_fit(estimate_volume_effect(interaction, frame), fit, term)
    means = frame.groupby(["person", "group"], as_index=False).y.mean()
    fit = smf.ols("y ~ group", means).fit()
    assert_matches_fit(estimate_volume_effect(group, frame), fit, GROUP_TERM)


def test_more_visits_get_cluster_robust_errors():
    frame = make_frame(rows := make_visit_rows([3, 4, 2] * 4))
    effect = estimate_volume_effect(*build_strata(rows, "years"), frame)
    keywords = {"groups": frame.person.astype(int), "use_correction": False}
    fit = smf.ols("y ~ person + years", frame).fit(cov_type="cluster", cov_kwds=keywords)
    assert effect.estimate == pytest.approx(fit.params["years"])
    assert effect.t == pytest.approx(fit.tvalues["years"] * (11 / 12) ** 0.5)


def test_one_patient_gets_crawford_and_howells_test_which_can_reject():
    frame = make_frame(rows := make_subject_rows(13))
    frame.loc["000", "y"] = 1500
    (stratum,), controls = build_strata(rows, "", patient="000"), frame.y[1:]
    t = (1500 - controls.mean()) / (controls.std() * (13 / 12) ** 0.5)
    expected_p = 2 * stats.t.sf(abs(t), 11)
    assert estimate_volume_effect(stratum, frame).p == pytest.approx(expected_p)
    values = np.random.default_rng(0).normal(size=(13, 50))
    values[0, 7] = -12
    p_fwe = estimate_effects(stratum, values, Resampling(999)).p_fwe
    assert np.flatnonzero(p_fwe <= 0.01).tolist() == [7]


def test_results_do_not_depend_on_the_order_of_the_cases():
    rows = make_visit_rows([3, 2] * 5)
    values = np.random.default_rng(0).normal(size=(25, 8))
    forward, backward = (
        [
            estimate_effects(stratum, values[::step], Resampling(100)).p_fwe
            for stratum in build_strata(dict(list(rows.items())[::step]), "group,years")
        ]
        for step in (1, -1)
    )
    np.testing.assert_array_equal(forward, backward)


@pytest.mark.parametrize(
    ("visit_count", "test", "options"),
    [
        (1, "group", {"covariates": ["age"]}),
        (3, "group", {"covariates": ["age"]}),
        (3, "group:years", {}),
        (1, "", {"covariates": ["age"], "patient": "003-0"}),
    ],
)
def test_family_wise_error_rate_is_five_percent(visit_count, test, options):
    """The data have a confounder, smooth noise, and each subject's own level and slope."""
    rows = make_visit_rows([visit_count] * 20)
    for row in rows.values():
        row["age"] = str(float(row["age"]) + 15 * (row["group"] == "patient"))
    (stratum,), frame = build_strata(rows, test, **options), make_frame(rows)
    age, years = frame[["age", "years"]].to_numpy().T[..., None]
    rng, false_positive_count = np.random.default_rng(0), 0
    for seed in range(300):
        level, slope = rng.normal(size=(2, 20, 20)).repeat(visit_count, axis=1).cumsum(axis=2)
        values = age + level + (2 + slope) * years + rng.normal(size=level.shape)
        false_positive_count += (
            estimate_effects(stratum, values, Resampling(99, seed)).p_fwe.min() <= 0.05
        )
    low, high = stats.binom.interval(0.99, 300, 0.05)
    assert low <= false_positive_count <= high


def test_tfce_finds_a_broad_weak_effect_that_no_single_point_shows():
    (stratum,) = build_strata(make_subject_rows(40), "group")
    values = np.random.default_rng(0).normal(size=(40, 200))
    values = values - np.repeat(values.reshape(20, 2, -1).mean(axis=0)[None], 20, 0).reshape(40, -1)
    values[1::2, 50:150] += 0.6  # the groups' means were equal
    ring = Neighborhood.from_path(200, closed=True)
    effects = estimate_effects(stratum, values, Resampling(199), ring)
    assert effects.p_fwe.min() > 0.05
    assert np.flatnonzero(effects.p_tfce <= 0.05).tolist() == list(range(50, 150))


def test_joint_test_finds_a_difference_of_correlated_measurements_at_a_valid_error_rate():
    (stratum,) = build_strata(make_subject_rows(40), "group", ["age"])
    rng, rejection_count = np.random.default_rng(0), 0
    for seed in range(200):
        values = rng.normal(size=(40, 6, 1)) + 0.1 * rng.normal(size=(40, 6, 3))
        tests = run_joint_tests(stratum, values, Resampling(99, seed))
        rejection_count += tests.p_fwe.min() <= 0.05
    low, high = stats.binom.interval(0.95, 200, 0.05)
    assert low <= rejection_count <= high
    values[1::2, 4, :2] += (0.3, -0.3)
    assert estimate_effects(stratum, values.reshape(40, -1), Resampling(199)).p_fwe.min() > 0.05
    p = run_joint_tests(stratum, values, Resampling(199)).p_fwe
    assert np.flatnonzero(p <= 0.05).tolist() == [4]
