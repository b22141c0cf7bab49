"""Which stored case an input is, and what a later run leaves of it."""

import io
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import (
    SEGMENT,
    erase_top_slices,
    make_scan,
    read_files,
    read_rows,
    run_command,
    write_rows,
    write_scans,
)
from dicom_files import write_series
from waveletshape import InputError
from waveletshape.cli.main import main
from waveletshape.io.discovery import discover_cases
from waveletshape.io.volumes import read_volume
from waveletshape.serialization.results_table import ResultsTable
from waveletshape.workflows.correct import BoundaryPoints
from waveletshape.workflows.stored_case import StoredCase

SEGMENT_TABLE = SEGMENT.replace("scans", "t.csv")

pytestmark = pytest.mark.usefixtures("quick_segmenter")


def list_cells(*columns):
    return [tuple(row[column] for column in columns) for row in read_rows()]


def test_ids_survive_a_spreadsheet_that_saves_both_tables():
    write_scans(1)
    Path("t.csv").write_text("id,image\n007,scans/0.nii\n008,missing.nii\n")
    run_command(f"{SEGMENT_TABLE} --side left")
    rows = [row | {"id": row["id"][2:], "Note": row["id"]} for row in read_rows()]
    write_rows(rows, delimiter=";")
    assert StoredCase.from_directory(Path("out"), "007").automatic["left"].shape
    Path("t.csv").write_text("id,image\n7,scans/0.nii\n008,missing.nii\n")
    run_command(f"{SEGMENT_TABLE} --side left")
    assert list_cells("id", "Note") == [("007", "007"), ("008", "008")]


def test_a_scan_gets_one_id_and_an_id_one_scan(capfd):
    waveletshape.save(make_scan(0), "scans/ a .nii")
    for inputs in (["scans"], ["scans", "scans/ a .nii"]):
        assert main(["segment", *inputs, "--model=bean.wsm", "--side=left", "--out=out"]) == 0
    assert list_cells("id") == [("a",)]
    before = read_files()
    Path("t.csv").write_text('id,image\nb,"scans/ a .nii"\n')
    assert run_command(f"{SEGMENT_TABLE} --side left") == 2
    assert "already in the output directory as 'a'" in capfd.readouterr().err
    shutil.rmtree("scans")
    waveletshape.save(make_scan(1), "other/a.nii")
    assert run_command(SEGMENT.replace("scans", "other")) == 2
    assert "holds the result for" in capfd.readouterr().err
    assert read_files() == before
    assert run_command(SEGMENT.replace("scans", "other") + " --redo a") == 0
    kept = Path("out/a/previous/1/labels.nii.gz")
    assert kept.read_bytes() == before[Path("out/a/labels.nii.gz")]


def test_copy_of_a_scan_is_named_until_its_content_changes(caplog):
    write_scans(2)
    waveletshape.save(make_scan(0), "scans/copy.nii.gz")
    for _ in range(2):
        assert run_command(f"{SEGMENT} --side left") == 0
        assert list_cells("id", "duplicate_of") == [("0", ""), ("1", ""), ("copy", "0")]
    assert "copy: Its input is a copy of that of 0" in caplog.text
    waveletshape.save(make_scan(2), "scans/copy.nii.gz")
    run_command(f"{SEGMENT} --side left")
    assert list_cells("duplicate_of") == 3 * [("",)]


def test_other_side_of_one_input_is_no_duplicate():
    write_scans(1)
    Path("t.csv").write_text("id,image,side\na,scans/0.nii,left\nb,scans/0.nii,right\n")
    assert run_command(SEGMENT_TABLE) == 0
    assert "duplicate_of" not in read_rows()[0]


def test_each_series_of_a_dicom_directory_is_a_case_of_its_own(capfd):
    for number, description in ((1, "T1"), (2, "repeat")):
        write_series(make_scan(number), Path("study"), number, description)
    segment_study = SEGMENT.replace("scans", "study")
    assert run_command(segment_study) == 0
    labels = Path("out/study/labels.nii.gz").read_bytes()
    assert run_command(f"{segment_study} --series 2") == 2
    assert "not series '2' of" in capfd.readouterr().err
    for row, exit_status in (("absent,study,3", 1), ("second,study,2", 0), ("third,study,T1", 2)):
        Path("t.csv").write_text(f"id,image,series\n{row}\n")
        assert run_command(SEGMENT_TABLE) == exit_status
    assert "already in the output directory as 'study'" in capfd.readouterr().err
    assert run_command(f"{segment_study} --series repeat") == 0
    assert [row["id"] for row in read_rows()[::2]] == ["study", "absent", "second"]
    assert Path("out/study/labels.nii.gz").read_bytes() == labels
    assert Path("out/second/labels.nii.gz").read_bytes() != labels


def test_two_series_cannot_be_the_sides_of_one_case():
    Path("t.csv").write_text("id,image,series,side\na,study,1,left\na,study,2,right\n")
    with pytest.raises(InputError, match="distinct ids"):
        discover_cases(["t.csv"], "image")


def test_another_structure_or_a_failed_side_replaces_nothing(capfd):
    write_scans(1)
    run_command(f"{SEGMENT} --side left")
    before = read_files("out/0")
    assert run_command("segment scans --edges --at=-26,0,0 --out out") == 2
    assert "holds the result for the bean" in capfd.readouterr().err
    assert run_command(f"{SEGMENT} --at=900,0,0 --overwrite") == 1
    assert "The earlier result is kept" in capfd.readouterr().err
    assert (read_files("out/0"), list_cells("verdict")) == (before, [("pass",)])


def test_a_row_for_each_side_is_one_case():
    write_scans(1)
    Path("t.csv").write_text(
        "id,image,side,r,a,s,lesion\na,scans/0.nii,R,26,0,0,no\na,scans/0.nii,L,-26,0,0,yes\n"
    )
    assert run_command(SEGMENT_TABLE) == 0
    assert list_cells("side", "lesion") == [("left", "yes"), ("right", "no")]
    assert read_rows()[0]["asymmetry_percent"]
    before = read_files()
    assert (run_command(SEGMENT_TABLE), read_files()) == (0, before)


def test_labels_with_a_row_for_each_side_are_each_evaluated_and_fitted():
    write_scans(1)
    run_command(SEGMENT)
    labels = read_volume("out/0/labels.nii.gz")
    for value in (1, 2):
        waveletshape.save(
            replace(labels, voxels=labels.voxels * (labels.voxels == value)), f"{value}.nii"
        )
    Path("t.csv").write_text("id,label,side\n0,1.nii,left\n0,2.nii,right\n")
    assert main(["evaluate", "out", "t.csv"]) == 0
    rows = read_rows("out/evaluation.csv")
    assert [(row["side"], row["dice"]) for row in rows] == [("left", "1.0"), ("right", "1.0")]
    assert run_command("fit t.csv --grid 16 --out fits") == 0
    assert [row["id"] for row in read_rows("fits/fits.csv")] == ["0-left", "0-right"]


def test_a_correction_stays_on_its_side_when_the_other_is_added_and_the_project_moves():
    write_scans(1)
    run_command(f"{SEGMENT} --side right")
    case = StoredCase.from_directory(Path("out"), "0")
    shape = case.automatic["right"].shape
    points = BoundaryPoints.from_lists((shape.vertices + 3 * shape.normals)[[700]], [700], [0])
    replace(case, points=points).write_correction()
    (corrected,) = list_cells("corrected", "volume_mm3")
    run_command(SEGMENT)
    assert [cells[0] for cells in list_cells("corrected")] == ["", "yes"]
    assert list_cells("corrected", "volume_mm3")[1] == corrected
    Path("moved").mkdir()
    for name in ("scans", "out"):
        Path(name).rename(f"moved/{name}")
    case = StoredCase.from_directory(Path("moved/out"), "0")
    assert [key.side for key in case.corrected_ids] == ["right"]


def test_an_edit_is_measured_without_the_scan_and_on_a_cropped_grid():
    write_scans(1)
    run_command(SEGMENT)
    voxel_count = erase_top_slices("out/0/labels.nii.gz", 2)
    labels = read_volume("out/0/labels.nii.gz")
    box = labels.find_bounding_box(labels.to_world(np.argwhere(labels.voxels)), 1)
    waveletshape.save(labels.crop_to_box(box), "out/0/labels.nii.gz")
    run_command(SEGMENT)
    assert list_cells("corrected") == [("",), ("yes",)]
    assert float(read_rows()[1]["volume_mm3"]) == voxel_count
    voxel_count = erase_top_slices("out/0/labels.nii.gz", 1)
    shutil.rmtree("scans")
    assert float(waveletshape.accept("out", "0", side="left")[0]["volume_mm3"]) == voxel_count


def test_acceptance_lasts_while_the_result_is_unchanged():
    write_scans(1)
    run_command(SEGMENT)
    write_rows([row | {"accepted": "Yes"} for row in read_rows()])
    run_command(f"{SEGMENT} --overwrite")
    assert list_cells("accepted") == [("yes",), ("yes",)]
    waveletshape.save(make_scan(1), "scans/0.nii")
    run_command(SEGMENT)
    assert main(["accept", "out", "0", "--side", "right", "--structure", "Bean"]) == 0
    assert list_cells("accepted") == [("",), ("yes",)]
    with pytest.raises(InputError, match="has no case 'x'"):
        waveletshape.accept("out", ["0", "x"])


def test_a_note_that_is_saved_during_a_run_is_kept():
    path = Path("results.csv")
    with ResultsTable(path, ("id", "value")) as table:
        table.set_rows("a", [{"value": 1}])
        path.write_text("id,value,Note\na,1,mine\n")
        table.set_rows("b", [{"value": 2}])
    assert path.read_text().splitlines() == ["id,value,Note", "a,1,mine", "b,2,"]


def test_any_id_can_be_printed_and_the_review_page_names_no_path(monkeypatch):
    Path("scans").mkdir()
    for name in ("Łukasz.nii", os.fsdecode(b"caf\xe9.nii")):
        Path("scans", name).write_text("not an image")
    assert [case.id for case in discover_cases(["scans"], "image")] == [r"caf\xe9", "Łukasz"]
    waveletshape.save(make_scan(0), os.fsdecode(b"scans/caf\xe9.nii"))
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(console := io.BytesIO(), "cp1252"))
    assert run_command(SEGMENT) == 1
    sys.stderr.flush()
    assert rb"\u0141ukasz" in console.getvalue()
    assert list_cells("verdict") == 2 * [("pass",)] + 2 * [("failed",)]
    assert str(Path.cwd()) not in Path("out/review.html").read_text(encoding="utf-8")
