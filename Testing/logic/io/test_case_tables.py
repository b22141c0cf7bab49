from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waveletshape import InputError
from waveletshape.io.cases import Case, get_file_id, read_cases
from waveletshape.io.discovery import discover_cases


@pytest.mark.parametrize(
    "text",
    [
        "id,image,side,r,a,s\n007,scans/é 1.nii,left,-1.5,2,3\n",
        "\ufeffID;Image;Side;R;A;S\r\n007;scans\\é 1.nii;L;-1,5;2;3\r\n;;;;;\r\n",
        "My study\n\n id\timage \tside\tr\ta\ts\tage\n\n007\tscans/é 1.nii\tLeft \t-1.5\t2\t3\t70",
        'id, image, side, r, a, s,,\n"007", "scans/é 1.nii", left, "-1,5", 2e0, +3,,\n',
    ],
    ids=["plain", "European Excel", "title and tabs", "spaces and quotes"],
)
def test_csv_dialects_give_same_case(tmp_path, text):
    (tmp_path / "cases.csv").write_bytes(text.encode())
    expected = Case("007", tmp_path / "scans" / "é 1.nii", None, "left", (-1.5, 2, 3))
    assert [replace(case, columns=()) for case in read_cases(tmp_path / "cases.csv")] == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,file\na,b\n", "no header with the columns id, image"),
        (b"id,image\n", "no cases"),
        (b"id,image\na,\n", "line 2 has no image"),
        (b"id,image,r,a,s\na,b,1,2,\n", "line 2: a point needs"),
        (b"id,image,r,a,s\na,b,1,2,x\n", "'x' in column s is not a number"),
        (b"id,image,r,a,s\na,b,1,5,2,3\n", "more cells than the header"),
        (b"id,image,side\na,b,up\n", "must be left, right or both"),
        (b"id,image,image\na,b,c\n", "column image twice"),
        (b"id,image\n\xe9,b\n", "CSV UTF-8"),
        (b"id,image\na,b\nA,c\n", "same directory 'a'"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, content, message):
    (tmp_path / "cases.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        discover_cases([tmp_path / "cases.csv"], "image")


@pytest.mark.parametrize(
    ("path", "expected"),
    [("a/b.nii.gz", "b"), ("sub.01.NII.GZ", "sub.01"), ("c.seg.nrrd", "c"), ("d.vtp", "d")],
)
def test_file_id_is_name_without_extensions(path, expected):
    assert get_file_id(path) == expected


@given(st.text("./\\:a ", min_size=1))
def test_case_directory_stays_inside_output_directory(case_id):
    directory_name = Case(case_id).directory_name
    assert directory_name not in ("", ".", "..")
    assert not set(directory_name) & set("/\\:")


def test_path_is_found_in_either_unicode_form(tmp_path):
    (tmp_path / "\xe9.nii").touch()
    (tmp_path / "cases.csv").write_text("id,image\na,e\u0301.nii\n", encoding="utf-8")
    assert read_cases(tmp_path / "cases.csv")[0].image.exists()
