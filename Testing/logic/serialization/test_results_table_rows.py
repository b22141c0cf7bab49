from hypothesis import given
from hypothesis import strategies as st

from waveletshape.io.tables import read_table
from waveletshape.serialization.results_table import ResultsTable


@given(st.lists(st.text("'=+-@a1,;\" é", min_size=1).map(str.strip).filter(bool), unique=True))
def test_case_ids_round_trip_and_are_escaped(tmp_path_factory, case_ids):
    path = tmp_path_factory.mktemp("table") / "results.csv"
    with ResultsTable(path, ("id", "value")) as table:
        for case_id in case_ids:
            table.set_rows(case_id, [{"value": -1.5}])
    assert ResultsTable(path, ("id", "value")).ids == case_ids
    assert not any(row["id"].startswith(("=", "+", "@", "-a")) for row in read_table(path, ["id"]))


@given(st.permutations("abcde"), st.integers(0, 5))
def test_resumed_table_keeps_input_order(tmp_path_factory, completion_order, completed_count):
    path = tmp_path_factory.mktemp("table") / "results.csv"
    runs = [
        ("xy", "yx"),
        ("abcde", completion_order[:completed_count]),
        ("abcde", completion_order),
    ]
    for input_ids, completed_ids in runs:
        with ResultsTable(path, ("id",)) as table:
            table.set_order(input_ids)
            for case_id in completed_ids:
                table.set_rows(case_id, [{}])
    assert [row["id"] for row in read_table(path, ["id"])] == list("xyabcde")
