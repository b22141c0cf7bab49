import pytest

from populations import build_design
from waveletshape import InputError
from waveletshape.statistics.covariates import read_covariate
from waveletshape.statistics.exclusions import describe_exclusions
from waveletshape.statistics.options import AnalysisOptions


def read_column(name, text, declared_type=None):
    cells = {f"s{index}": cell for index, cell in enumerate(text.split("|"))}
    return read_covariate(name, cells, declared_type)


def make_rows(name, text):
    return {f"s{index}": {name: cell} for index, cell in enumerate(text.split("|"))}


@pytest.mark.parametrize(
    ("name", "text", "expected_values", "expected_unit"),
    [
        ("age", "061Y|018M|70|55 yrs|62,5", [61, 1.5, 70, 55, 62.5], "year"),
        ("age", "99|71|85|64", [99, 71, 85, 64], "year"),
        ("age_months", "12|30|7", [12, 30, 7], "month"),
        ("weight", "70 kg|81.5kg", [70, 81.5], "kg"),
        ("age at diagnosis", "61|62|61", [61, 62, 61], "year"),
        ("change", "-4|-2|-1|0|1|2", [-4, -2, -1, 0, 1, 2], ""),
        ("contrast", "-1|1|1|-1", [-1, 1, 1, -1], ""),
        ("icv", "1.4e6|1500000", [1.4e6, 1.5e6], ""),
    ],
)
def test_numbers_are_read_with_their_unit(name, text, expected_values, expected_unit):
    covariate = read_column(name, text)
    assert (list(covariate.values.values()), covariate.unit) == (expected_values, expected_unit)


@pytest.mark.parametrize(
    ("name", "text", "expected_counts"),
    [
        ("group", "1000001|1000002|1000002.0", {"1000001": 1, "1000002": 2}),
        ("site_id", "1|2|3|03", {"1": 1, "2": 1, "3": 2}),
        ("apoe", "2_3|3_3|3_3", {"2_3": 1, "3_3": 2}),
        ("dx", "AD|Control|control.|#DIV/0!|--|-999", {"control": 2, "ad": 1}),
        ("sex", "M|male|M|Woman|f|F|unknown", {"f": 3, "m": 3}),
        ("sex", "1|2|9|2", {"1": 1, "2": 2}),
        ("smoker", "non-smoker|Non smoker|non-smoker|yes", {"non-smoker": 3, "yes": 1}),
        ("amyloid", "+|-|-", {"+": 1, "-": 2}),
    ],
)
def test_levels_are_counted_with_the_reference_first(name, text, expected_counts):
    covariate = read_column(name, text)
    assert list(covariate.count_levels(covariate.values).items()) == list(expected_counts.items())


@pytest.mark.parametrize("cell", ["-999", "999", "-9", "-1", "9999.0", "#VALUE!", "#WERT!", "inf"])
def test_missing_value_excludes_its_case_and_is_named(cell):
    rows, options = make_rows("age", f"61|72|{cell}|55|68"), AnalysisOptions("age")
    ids, reasons = options.select_cases(rows, options.read_covariates(rows))
    assert ids == ["s0", "s1", "s3", "s4"]
    assert cell in reasons["s2"]


def test_declared_type_keeps_every_value():
    assert read_column("site", "1|2|-999", "numeric").values["s2"] == -999
    rows = make_rows("dose", "1|1|2|2|3|3")
    assert build_design(rows, "dose").regressors[1].format_unit("mm") == "mm per unit of dose"
    design = build_design(rows, "dose", categorical="dose")
    assert design.names[1:] == ("dose 2 minus 1", "dose 3 minus 1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("con|control|control|ad|ad|ad", "s0 is 'con'"),
        ("control|control|control|contorl|contorl|ad|ad", "s3 is 'contorl'"),
        ("patient|patients|patients|patient|patient|hc|hc", "s1 is 'patients'"),
        ("a|a|b|b|b|c", "Only s5 has the x 'c'"),
        ("a|a|b|b|b|3", "s5 is '3', among text"),
        ("3 kg|4 kg|5 mg|6 kg", "one unit"),
        ("2020-01-01|2020-01-02|2021-03-04|2022-01-01|2023-01-01", "5 distinct values"),
    ],
)
def test_stray_value_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message):
        build_design(make_rows("x", text), "x")


@pytest.mark.parametrize(
    "levels",
    ["site a|site b", "amci|namci", "emci|lmci", "stage ii|stage iii", "hypotension|hypertension"],
)
def test_similar_but_distinct_levels_are_accepted(levels):
    assert len(build_design(make_rows("x", f"{levels}|{levels}"), "x").names) == 2


def test_description_gives_type_range_and_extreme_value():
    age, site = read_column("age", "61|72|55|68|610"), read_column("site", "a|a|b")
    assert age.describe_cases(["s0", "s1"]) == "age: numeric, 61 to 72"
    assert "s4 has the extreme value 610" in age.describe_cases(age.values)
    assert site.describe_cases(site.values) == "site: categorical, a (2), b (only s2)"


@pytest.mark.parametrize(
    ("name", "text", "excluded_ids", "expected", "is_uneven"),
    [
        ("dx", "a|b|a|b|a|b", {"s0", "s1"}, "1 of 3 a, 1 of 3 b", False),
        ("dx", "a|b|a|b|a|b", {"s1", "s3"}, "0 of 3 a, 2 of 3 b", True),
        ("age", "80|90|50|60", {"s0", "s1"}, "2 of 4 with a mean age of 85 (the rest: 55)", True),
    ],
)
def test_exclusions_are_counted_by_group(name, text, excluded_ids, expected, is_uneven):
    covariate = read_column(name, text)
    line = describe_exclusions(covariate, covariate.values.keys() - excluded_ids, excluded_ids)
    assert expected in line
    assert ("uneven" in line) == is_uneven
