import pytest

from populations import build_design, build_strata, make_subject_rows, make_visit_rows
from waveletshape import InputError
from waveletshape.statistics.strata import Stratum
from waveletshape.statistics.terms import parse_terms


def test_terms_are_named_relative_to_reference_level():
    design = build_design(make_subject_rows(), "group", ["age", "site"])
    expected = ("group patient minus control", "age", "site b minus a", "site c minus a")
    assert design.names[1:] == expected


@pytest.mark.parametrize(
    ("create_cells", "covariates", "message"),
    [
        (lambda row: {"years": str(12 * float(row["age"]))}, ["age", "years"], "age, years determ"),
        (lambda row: {"arm": row["group"]}, ["arm"], "rank-deficient"),
        (lambda row: {"icv": "1,4" + row["age"][:2]}, ["icv"], "thousands separator"),
        (lambda row: {"site": "a"}, ["site"], "same site"),
        (lambda row: {"age": row["age"].replace("69.1", "89+")}, ["age"], r"000 is '89\+'"),
    ],
)
def test_invalid_design_is_rejected_with_its_cause(create_cells, covariates, message):
    rows = {case_id: row | create_cells(row) for case_id, row in make_subject_rows().items()}
    with pytest.raises(InputError, match=message):
        build_design(rows, "group", covariates)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" a , b,a", [("a",), ("b",)]),
        ("a * b", [("a",), ("b",), ("a", "b")]),
        ("a:b,b:a", [("a", "b")]),
        ("x, total", [("x, total",)]),
        ("a,ratio a:b", [("a",), ("ratio a:b",)]),
    ],
)
def test_terms_are_split_except_inside_a_column_name(text, expected):
    assert parse_terms([text], {"x, total", "ratio a:b"}) == expected


def test_interaction_brings_its_main_effects_and_only_it_is_tested():
    design = build_design(make_subject_rows(), "age:site")
    tested_names = [design.names[column] for column in design.tested_columns]
    assert tested_names == ["age by site b minus a", "age by site c minus a"]
    assert set(design.names[3:]) == {"age", "site b minus a", "site c minus a"}


def test_reference_applies_to_the_tested_column_that_has_it():
    design = build_design(make_subject_rows(), "age,site,group", reference="B")
    assert design.names[1:4] == ("age", "site a minus b", "site c minus b")


@pytest.mark.parametrize(
    ("test", "covariates", "message"),
    [
        ("group:", [], "no term"),
        ("group,age", ["age"], "both tested and a covariate"),
        ("years", ["age at visit"], "years cannot be told from age at visit within subjects"),
    ],
)
def test_contradictory_terms_are_refused(test, covariates, message):
    rows = make_visit_rows([2] * 8)
    for row in rows.values():
        row["age at visit"] = str(float(row["age"]) + float(row["years"]))
    with pytest.raises(InputError, match=message):
        build_strata(rows, test, covariates)


def test_patients_other_visits_are_no_controls():
    design = build_design(make_visit_rows([2] * 6), "", patient="001-1")
    assert "001-0" not in design.ids
    assert Stratum.from_design(design, 1).subject_count == 6
