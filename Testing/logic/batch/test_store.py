"""The lock, transactions and manifests of an output directory."""

import stat
import subprocess
import sys
from pathlib import Path

import pytest

import waveletshape
from batch_runs import read_files
from phantoms import make_random_shape
from warplets.cli.main import main as run_warplets
from waveletshape import InputError, OutputError
from waveletshape.batch.outputs import Origin, stage_outputs
from waveletshape.batch.store import lock_directory
from waveletshape.cli.main import main
from waveletshape.io.atomic import write_atomically

OUT = Path("out")
HOLD_LOCK = """
from pathlib import Path
from waveletshape.batch.store import lock_directory
with lock_directory(Path("out")):
    print(flush=True)
    input()
"""


def store_texts(origin, overwrite=False, **texts):
    with stage_outputs(OUT, {"test": origin}, overwrite=overwrite) as staging:
        staging.mkdir(parents=True)
        for name, text in texts.items():
            (staging / name).write_text(text)


def read_texts(directory=OUT):
    return {path.name: path.read_text() for path in directory.glob("[a-z]")}


def test_a_second_writer_is_refused_until_the_first_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_LOCK], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(OutputError, match="Another run is writing"):
            store_texts(Origin(), a="1")
        process.kill()
    store_texts(Origin(), a="1")
    assert read_texts() == {"a": "1"}


@pytest.mark.parametrize("failing_number", range(1, 8))
def test_a_failed_write_leaves_all_old_files_or_all_new_ones(monkeypatch, failing_number):
    store_texts(Origin("x"), a="old", b="old")
    rename, calls = Path.replace, []

    def fail_once(source, target):
        calls.append(source)
        if len(calls) == failing_number:
            raise OSError(28, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    with pytest.raises(OutputError, match="No space left"):
        store_texts(Origin("y"), a="new", c="new")
    with lock_directory(OUT):
        assert read_texts() in ({"a": "old", "b": "old"}, {"a": "new", "c": "new"})


def test_only_unchanged_files_of_the_same_input_are_discarded():
    store_texts(Origin("x", "first"), a="1", b="1")
    store_texts(Origin("x", "moved"), a="2")
    assert (read_texts(), (OUT / "previous").exists()) == ({"a": "2"}, False)
    with pytest.raises(InputError, match="holds the result for moved, not second"):
        store_texts(Origin("y", "second"), a="3")
    store_texts(Origin("y", "moved"), a="3")
    (OUT / "a").write_text("edited")
    (OUT / "b").write_text("mine")
    for name in "ab":
        with pytest.raises(InputError, match="not written by this command, or has been edited"):
            store_texts(Origin("y", "moved"), **{name: "4"})
    store_texts(Origin("y", "moved"), overwrite=True, a="4", b="4")
    backups = [read_texts(OUT / "previous" / number) for number in "12"]
    assert backups == [{"a": "2"}, {"a": "edited", "b": "mine"}]


@pytest.mark.skipif(
    sys.platform == "win32", reason="it checks the mode that Windows maps to an ACL"
)
def test_temporary_directories_are_as_accessible_as_any_other(tmp_path):
    (tmp_path / "plain").mkdir()
    with write_atomically(tmp_path / "file") as path:
        path.touch()
        modes = [stat.S_IMODE(item.stat().st_mode) for item in (path.parent, tmp_path / "plain")]
    assert modes[0] == modes[1]


def test_an_existing_model_space_or_shape_is_replaced_only_on_request(capfd):
    waveletshape.save(make_random_shape(), "shape.json")
    assert main(["explore", "shape.json", "--out", "out"]) == 0
    before = read_files(".")
    assert main(["explore", "shape.json", "--levels=0", "--out", "out"]) == 2
    assert main(["train", "cases.csv", "--out", "bean.wsm"]) == 2
    assert run_warplets(["train", "curve.csv", "--out", "shape.json"]) == 2
    assert capfd.readouterr().err.count("exists: choose another name, or use --overwrite") == 3
    assert read_files(".") == before
    assert main(["explore", "shape.json", "--levels=0", "--out", "out", "--overwrite"]) == 0
    assert Path("out/previous/1/shape.json").read_bytes() == before[Path("out/shape.json")]


def test_a_study_does_not_replace_the_users_table(capfd):
    Path("scores.csv").write_text("id,mmse\nx,29\n")
    assert main(["compare", "a.nii", "b.nii", "--out", "."]) == 2
    assert "scores.csv was not written by this command" in capfd.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["bean.wsm", "scores.csv"]
