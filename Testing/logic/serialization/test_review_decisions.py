import pytest

from waveletshape import InputError
from waveletshape.serialization.review_decisions import apply_decisions, get_decision

ROWS = {
    "007": [
        {"structure": "caudate", "side": "left", "volume_mm3": "3000.5", "accepted": ""},
        {"structure": "caudate", "side": "right", "volume_mm3": "3100", "accepted": "no"},
    ]
}
FULL_HEADER = "id,side,decision,volume_mm3,previous\n"


@pytest.mark.parametrize(
    ("text", "expected_decisions", "expected_warning"),
    [
        ("ID;Decision\n7;Accept", ["accepted", "accepted"], ""),
        ("id,structure,side,decision\n007,Caudate,LEFT,no\n007,,,", ["rejected", "rejected"], ""),
        (FULL_HEADER + "007,right,accepted,3100.0,rejected", ["", "accepted"], ""),
        (FULL_HEADER + "007,left,rejected,2900,", ["", "rejected"], "has changed since"),
        (FULL_HEADER + "007,right,accepted,3100,", ["", "rejected"], "has changed since"),
        ("id,decision\n008,rejected", ["", "rejected"], "no such result"),
    ],
)
def test_decision_applies_only_to_the_result_that_was_seen(
    tmp_path, text, expected_decisions, expected_warning
):
    (path := tmp_path / "review.csv").write_text(text)
    rows, warnings = apply_decisions(ROWS, [path])
    assert list(map(get_decision, rows["007"])) == expected_decisions
    assert [expected_warning in line for line in warnings] == [True] * bool(expected_warning)


def test_unknown_decision_is_refused(tmp_path):
    (path := tmp_path / "review.csv").write_text("id,decision\n007,maybe")
    with pytest.raises(InputError, match="line 2: 'maybe' is no decision"):
        apply_decisions(ROWS, [path])
