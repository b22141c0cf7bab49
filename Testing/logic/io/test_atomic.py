from pathlib import Path

import pytest

from waveletshape import InputError, OutputError
from waveletshape.io.atomic import protect_inputs, write_atomically


def test_failed_write_leaves_only_previous_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("previous")

    def simulate_full_disk():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise OSError(28, "No space left on device")

    with pytest.raises(OutputError, match=r"result\.txt: No space left"):
        simulate_full_disk()
    assert path.read_text() == "previous"
    assert list(tmp_path.iterdir()) == [path]


def test_distinct_outputs_and_missing_inputs_are_accepted(tmp_path):
    protect_inputs([None, tmp_path / "a.nii"], [tmp_path / "out" / "a.nii"])


def test_output_that_resolves_to_an_input_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    input_paths = iter([None, Path("a.nii"), Path("b.nii")])
    output_paths = iter([tmp_path / "c.nii", tmp_path / "out" / ".." / "b.nii"])
    with pytest.raises(InputError, match=r"would replace the input b\.nii: choose another output"):
        protect_inputs(input_paths, output_paths)
