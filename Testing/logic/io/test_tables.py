from waveletshape.io.tables import write_table


def test_spreadsheet_formulas_are_escaped(tmp_path):
    write_table(tmp_path / "t.csv", ["a", "b", "c"], [{"a": "=1+1", "b": -2.5, "c": "-A1"}])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1,-2.5,'-A1"
