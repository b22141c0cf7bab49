import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waveletshape import InputError
from waveletshape.clinical.dates import parse_dates
from waveletshape.clinical.demographics import Demographics
from waveletshape.io.dicom.patients import read_header_cells


@pytest.mark.parametrize(
    "age", ["45.5", "45,5", " 45.5 years", "45.5y", "546M", "546 months", 45.5]
)
@pytest.mark.parametrize("sex", ["F", "female", " Female ", "w"])
def test_spellings_of_age_and_sex_are_equal(age, sex):
    assert Demographics.from_values(age, sex) == Demographics(45.5, "female")


@pytest.mark.parametrize("column", ["age", "age (years)", "age_years", "patient age", "header_age"])
def test_the_age_is_found_under_its_usual_names(column):
    cells = {"age at onset": "12", "stage": "3", column: "61", "gender": "M"}
    assert Demographics.from_cells(cells) == Demographics(61, "male")


def test_the_table_prevails_over_the_header_unless_its_cell_is_missing():
    cells = {"age": "n/a", "sex": "F", "header_age": "40", "header_sex": "M"}
    assert Demographics.from_cells(cells) == Demographics(40, "female")


@pytest.mark.parametrize(("age", "sex"), [("89+", "F"), ("-999", "F"), ("45 kg", "F"), (45, 1)])
def test_an_unreadable_value_is_named(age, sex):
    with pytest.raises(InputError, match=re.escape(f"'{age if sex == 'F' else sex}'")):
        Demographics.from_values(age, sex)


@given(
    st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y%m%d", "%Y-%m-%dT09:30:00", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_an_unambiguous_date_is_read(day, date_format):
    assert parse_dates([day.strftime(date_format), "n/a"]) == [day, None]


def test_the_column_decides_between_day_and_month():
    assert parse_dates(["01/02/2024", "13/02/2025"])[0] == date(2024, 2, 1)
    assert parse_dates(["01/02/2024", "2/13/2025"])[0] == date(2024, 1, 2)
    with pytest.raises(InputError, match="2024-02-01 or 2024-01-02"):
        parse_dates(["01/02/2024", "03/04/2025"])


@pytest.mark.parametrize(
    "cells", [["45123"], ["2024-02-30"], ["13/02/2024", "02/13/2024"], ["2024"]]
)
def test_what_is_no_date_is_refused(cells):
    with pytest.raises(InputError, match="Cannot read the date"):
        parse_dates(cells)


@pytest.mark.parametrize(
    ("birth_date", "stated_age", "expected"),
    [
        ("19700701", "049Y", "49.5"),
        ("19700701", "", "49.5"),
        ("19000101", "049Y", "49"),
        ("19000101", "", None),
        ("", "000Y", None),
        ("junk", "junk", None),
    ],
)
def test_the_dicom_age_survives_anonymisation(birth_date, stated_age, expected):
    header = {"StudyDate": "20200101", "PatientBirthDate": birth_date, "PatientAge": stated_age}
    assert read_header_cells(lambda key: header.get(key, "")).get("header_age") == expected
