"""Resuming a run, and what it never replaces."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import waveletshape
from batch_runs import (
    SEGMENT,
    get_record_times,
    list_rerun_cases,
    read_rows,
    run_command,
    write_scans,
)
from phantoms import make_paired_phantom
from waveletshape.cli.main import main


def test_two_workers_give_the_same_table_as_one_and_go_on_after_a_bad_case():
    write_scans(2)
    Path("t.csv").write_text(
        "id,image,Age,verdict\nb,scans/1.nii,71,x\nbad,missing.nii,72,y\na,scans/0.nii,=1+1,z\n"
    )
    for workers in (1, 2):
        assert run_command(f"segment t.csv --model bean.wsm --out out{workers}", workers) == 1
    table = read_rows("out1/results.csv")
    assert table == read_rows("out2/results.csv")
    assert [(row["id"], row["verdict"], row["age"], row["case_verdict"]) for row in table[::2]] == [
        ("b", "pass", "71", "x"),
        ("bad", "failed", "72", "y"),
        ("a", "pass", "'=1+1", "z"),
    ]
    left, right = (float(row["volume_mm3"]) for row in table[:2])
    expected = 200 * (right - left) / (right + left)
    assert float(table[0]["asymmetry_percent"]) == pytest.approx(expected, abs=0.02)
    assert float(table[0]["volume_low_mm3"]) < left < float(table[0]["volume_high_mm3"])
    assert (table[0]["version"], table[0]["model"][:5]) == (waveletshape.__version__, "bean ")


@pytest.mark.usefixtures("quick_segmenter")
def test_only_what_changed_is_redone(phantom_model):
    write_scans(3)
    run_command(SEGMENT)
    before, table = get_record_times(), read_rows()
    run_command(SEGMENT)
    assert (list_rerun_cases(before), read_rows()) == ([], table)
    status = Path("scans/1.nii").stat()
    waveletshape.save(make_paired_phantom(50)[0], "scans/1.nii")
    os.utime("scans/1.nii", ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("out/2/surface-left.vtp").write_text("cut off")
    run_command(SEGMENT)
    assert list_rerun_cases(before) == ["1", "2"]
    waveletshape.save(replace(phantom_model, credit="another model"), "bean.wsm")
    for command in (SEGMENT, f"{SEGMENT} --side left"):
        before = get_record_times()
        run_command(command)
        assert list_rerun_cases(before) == ["0", "1", "2"]


@pytest.mark.usefixtures("quick_segmenter")
def test_a_killed_run_resumes_where_it_stopped():
    write_scans(6)
    command = [sys.executable, "-m", "waveletshape", *SEGMENT.split(), "--workers=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while len(get_record_times()) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        process.stdout.read()  # its workers hold this pipe too, until they have ended
    before = get_record_times()
    assert 2 <= len(before) < 6
    assert run_command(SEGMENT) == 0
    assert len(list_rerun_cases(before)) == 6 - len(before)
    assert run_command(SEGMENT.replace("--out out", "--out whole")) == 0
    assert read_rows() == read_rows("whole/results.csv")


@pytest.mark.usefixtures("quick_segmenter")
def test_a_full_disk_or_a_missing_scan_leaves_the_earlier_result():
    write_scans(1)
    run_command(SEGMENT)
    before = {path: path.read_bytes() for path in Path("out/0").iterdir()}
    limited = f"ulimit -f 100; {sys.executable} -m waveletshape {SEGMENT} --side left"
    process = subprocess.run(["bash", "-c", limited], capture_output=True, text=True)
    assert (process.returncode, "Cannot write" in process.stderr) == (2, True)
    Path("scans/0.nii").unlink()
    assert run_command(SEGMENT.replace("scans", "scans/0.nii")) == 1
    assert {path: path.read_bytes() for path in Path("out/0").iterdir()} == before


@pytest.mark.usefixtures("quick_segmenter")
def test_labels_of_the_users_own_are_not_replaced():
    write_scans(1)
    waveletshape.save(make_paired_phantom(0)[1], "out/0/labels.nii.gz")
    before = Path("out/0/labels.nii.gz").read_bytes()
    assert run_command(SEGMENT) == 1
    assert main(SEGMENT.replace("segment", "track").split()) == 1
    assert Path("out/0/labels.nii.gz").read_bytes() == before
