import pytest

from waveletshape import InputError
from waveletshape.io.points import read_point_lists


def test_point_table_may_have_units_and_unplaced_points(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,Z (mm),defined\n1,2,3,1\n0,0,0,0\n")
    assert read_point_lists(tmp_path / "a.csv")[0].points.tolist() == [[-1, -2, 3]]


def test_file_without_markups_is_rejected(tmp_path):
    (tmp_path / "a.mrk.json").write_text('{"markups": []}')
    with pytest.raises(InputError, match="list of markups is empty"):
        read_point_lists(tmp_path / "a.mrk.json")


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.125,2\n1200.5,-4\n",
        "y;X\n2;1,125\n-4;1200,5\n",
        "Scan 1\n\nx\ty\tname\r1.125\t2\ta\r\r1200.5\t\N{MINUS SIGN}4\tb",
    ],
)
def test_point_table_dialects_give_same_points(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_point_lists(tmp_path / "a.csv")[0].points.tolist() == [[1.125, 2], [1200.5, -4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n1.5,2\n"1,200",4\n', "line 3: '1,200' may have"),
        ('x,y\n"1,200",4\n', "line 2: '1,200' may have"),
        ("x;y\n1,5;2\n1.200;4\n", "line 3: '1.200' may have"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "more cells than the header"),
        ("id,x,y\na,1,2\nA,3,4\na,5,6\n", "one point with the id 'A'"),
        ("x,y,z [cm]\n1,2,3\n", "name it z"),
        ('x,y,name\n1,2,"a\n3,4,b\n', "line 2 opens a quote"),
    ],
)
def test_ambiguous_point_table_is_rejected(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_point_lists(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("file_name", "header", "row"),
    [("a.csv", "x,y\n", "1,2\n"), ("a.csv", "id,x,y\n", "a,1,2\n"), ("a.xyz", "", "1 2 3\n")],
)
def test_reading_stops_at_the_point_limit(tmp_path, file_name, header, row):
    (path := tmp_path / file_name).write_text(header + row * 5)
    assert len(read_point_lists(path, 5)[0].points) == 5
    path.write_text(header + row * 6 + "never parsed\n")
    with pytest.raises(InputError, match="over 5 points"):
        read_point_lists(path, 5)
