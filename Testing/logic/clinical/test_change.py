from dataclasses import replace

import numpy as np
import pytest

import waveletshape
from patients import LEFT, make_visit
from phantoms import reorient_volume
from waveletshape import InputError
from waveletshape.clinical.demographics import Demographics
from waveletshape.clinical.scan_type import ScanType
from waveletshape.workflows.timelines import assign_days, select_visits

FIRST, RESCAN, SMALLER = make_visit(day=0), make_visit(seed=1), make_visit(seed=2, left_ratio=0.95)


def replace_result(visit, **changes):
    return replace(visit, result=replace(visit.result, **changes))


def scale_left_outline(visit, volume_ratio):
    left, right = visit.result
    shape = left.shape.scaled(volume_ratio ** (1 / 3))
    return replace_result(visit, findings=(replace(left, shape=shape), right))


@pytest.fixture(scope="module")
def loss():
    return waveletshape.measure_change([FIRST, replace(SMALLER, day=730.5)])


def test_a_loss_is_measured_on_its_side_only(loss):
    assert loss["left"].percent == pytest.approx(-200 * 0.05 / 1.95, abs=0.3)
    assert loss["left"].annual_rate[0] == pytest.approx(loss["left"].percent / 2)
    assert loss["left"].statement.startswith("Smaller by")
    assert loss["right"].percent == pytest.approx(0, abs=0.3)
    assert loss["right"].statement.startswith("No change beyond")


def test_the_map_is_the_true_displacement(loss):
    shape = SMALLER.result["left"].shape
    supports_mm = ((shape.vertices - shape.centre) * shape.normals).sum(axis=1)
    expected_mm = supports_mm * (1 - 0.95 ** (-1 / 3))
    assert np.abs(loss.displacements_mm[LEFT] - expected_mm).mean() < 0.03


def test_exchanging_the_scans_changes_only_the_sign(loss):
    image = reorient_volume(FIRST.result.image, (2, 0, 1), (True, False, True))
    backward = waveletshape.measure_change(
        [replace(SMALLER, day=730.5), replace_result(FIRST, image=image)]
    )
    for item in loss:
        other = backward[item.structure_id]
        assert other.interval_percent == pytest.approx(-np.flip(item.interval_percent), abs=1e-3)
        assert other.annual_rate == pytest.approx(item.annual_rate, abs=1e-3)


@pytest.mark.parametrize("volume_ratio", [1.015, 1.11])
def test_the_images_show_a_loss_that_the_outlines_miss(volume_ratio):
    change = waveletshape.measure_change([FIRST, scale_left_outline(SMALLER, volume_ratio)])
    assert change["left"].percent < -4


@pytest.mark.parametrize("volume_ratio", [0.8, 0.96, 1.1])
def test_an_error_in_one_outline_is_no_change(volume_ratio):
    change = waveletshape.measure_change([FIRST, scale_left_outline(RESCAN, volume_ratio)])
    assert not change["left"].measurement.exceeds_error


def test_a_large_loss_is_not_underestimated():
    change = waveletshape.measure_change([FIRST, make_visit(seed=3, left_ratio=0.7)])
    assert change["left"].percent == pytest.approx(-200 * 0.3 / 1.7, abs=1.5)
    assert change["left"].measurement.error_percent < 5


def test_steps_add_up_to_the_whole(loss):
    change = waveletshape.measure_change([FIRST, RESCAN, SMALLER])
    assert change["left"].percent == loss["left"].percent
    assert sum(step["left"].percent for step in change.steps) == pytest.approx(
        loss["left"].percent, abs=0.2
    )


def test_another_resolution_is_named_and_widens_the_interval(loss):
    item = waveletshape.measure_change([FIRST, make_visit(seed=1, spacing=(1, 1, 2))])["right"]
    assert "resolution differs" in item.note
    assert abs(item.percent) < item.measurement.error_percent
    assert item.measurement.error_percent > 1.2 * loss["right"].measurement.error_percent


@pytest.mark.parametrize(
    ("scan_type", "cause"),
    [
        (ScanType("FLAIR", (1, 1, 1)), "contrast differs"),
        (ScanType("enhanced T1", (1, 1, 1), enhancement=0.3), "contrast agent"),
        (ScanType("T1", (1, 1, 5)), "resolution differs too much"),
    ],
)
def test_scans_of_another_type_give_no_number(scan_type, cause):
    change = waveletshape.measure_change([FIRST, replace(RESCAN, scan_type=scan_type)])
    assert [item.percent for item in change] == [None, None]
    assert cause in change.summary


def test_a_rejected_outline_gives_no_number():
    change = waveletshape.measure_change([FIRST, replace(RESCAN, decisions={LEFT: "rejected"})])
    assert (change["left"].percent, "rejected" in change["left"].note) == (None, True)
    assert change["right"].percent == pytest.approx(0, abs=0.3)


def test_another_person_is_refused_unless_the_user_insists():
    visits = [FIRST, make_visit(person=1, seed=1)]
    with pytest.raises(InputError, match="different people"):
        waveletshape.measure_change(visits)
    assert waveletshape.measure_change(visits, same_person=True)["left"].percent is not None


@pytest.mark.parametrize(
    ("visits", "cause"),
    [
        ([FIRST], "2 to 50"),
        (["never read.nii"] * 51, "2 to 50"),
        ([FIRST, replace(RESCAN, model_digest="other")], "different models"),
        ([replace(FIRST, demographics=Demographics(40, sex)) for sex in ("male", "female")], "sex"),
    ],
)
def test_visits_that_cannot_be_compared_are_refused(visits, cause):
    with pytest.raises(InputError, match=cause):
        waveletshape.measure_change(visits)


def describe_visit(name, day, contrast="T1", age=None):
    scan_type, demographics = ScanType(contrast, (1, 1, 1)), Demographics(age)
    return replace(
        FIRST, day=day, scan_type=scan_type, demographics=demographics, identifiers={"Case": name}
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("c", 9), ("a", 0), ("b", 5)], "abc"),
        ([("c", None), ("a", None)], "ca"),
        ([("a", 0, "FLAIR"), ("b", 0), ("c", 9, "FLAIR"), ("d", 9)], "bd"),
        ([("a", 0, "FLAIR"), ("b", 0), ("c", 9, "FLAIR"), ("d", 9, "enhanced T1")], "ac"),
        ([("a", 0, "FLAIR"), ("b", 0), ("c", 9, "T2")], "bc"),
    ],
)
def test_a_persons_scans_are_ordered_and_of_one_contrast(rows, expected):
    visits, _ = select_visits([describe_visit(*row) for row in rows])
    assert "".join(visit.identifiers["Case"] for visit in visits) == expected


@pytest.mark.parametrize(
    ("ages", "expected"), [((60, 60), (60, 62)), ((None, 62), (60, 62)), ((60, 61), (60, 61))]
)
def test_ages_are_completed_from_the_dates(ages, expected):
    visits = assign_days([describe_visit("", None, age=age) for age in ages], [0, 730.5])
    assert tuple(visit.demographics.age for visit in visits) == expected
