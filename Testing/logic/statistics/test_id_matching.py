from waveletshape.statistics.id_matching import match_ids


def test_inexact_ids_match_only_if_unambiguous():
    matches = match_ids(
        ["007", "sub-08", "É", "1", "01", "9"], ["7", "8", "e\u0301", "001", "9", "09"]
    )
    assert matches == {"007": "7", "sub-08": "8", "É": "e\u0301", "9": "9"}
