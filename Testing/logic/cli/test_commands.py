import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import waveletshape
from batch_runs import read_rows
from phantoms import compute_dice, make_empty_volume, make_phantom_label, reorient_volume
from waveletshape.cli.main import main
from waveletshape.io.meshes import read_mesh
from waveletshape.io.volumes import read_volume


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, held_out_scan, phantom_model_file):
    monkeypatch.chdir(tmp_path)
    waveletshape.save(reorient_volume(held_out_scan[0], (1, 2, 0), (1, 0, 1)), "scan.nii.gz")
    waveletshape.save(held_out_scan[1], "labels.nrrd")
    waveletshape.save(make_empty_volume(), "empty.nrrd")
    Path("broken.nii").write_text("not an image")
    Path("bean.wsm").write_bytes(phantom_model_file.read_bytes())


def run_command(command):
    return main(command.split())


def list_file_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


def test_the_demo_writes_everything(sample_result):
    assert run_command("demo") == 0
    assert list_file_names("waveletshape-demo/colin27") == [
        "automatic.wsr",
        "labels.nii.gz",
        "outlines.jpg",
        "outlines.png",
        "parts.nii.gz",
        "run.json",
        "shape-left.json",
        "shape-right.json",
        "surface-left.vtp",
        "surface-right.vtp",
    ]
    for row, finding in zip(read_rows("waveletshape-demo/results.csv"), sample_result, strict=True):
        assert (row["id"], row["side"], row["verdict"]) == ("colin27", finding.side, "pass")
        assert float(row["volume_mm3"]) == pytest.approx(finding.volume_mm3, abs=0.1)
    snapshot = Image.open("waveletshape-demo/colin27/outlines.png")
    color_counts = {color: count for count, color in snapshot.getcolors(10**6)}
    assert min(color_counts[label.color] for label in sample_result.label_table.values()) > 300


def test_labels_lie_on_the_inputs_grid_and_are_the_inside_of_the_stored_shape(held_out_scan):
    assert run_command("segment scan.nii.gz --model bean.wsm --out out") == 0
    scan, labels = sitk.ReadImage("scan.nii.gz"), sitk.ReadImage("out/scan/labels.nii.gz")
    assert labels.IsSameImageGeometryAs(scan)
    actual = read_volume("out/scan/labels.nii.gz")
    assert compute_dice(actual.to_canonical().voxels == 2, held_out_scan[1].voxels == 2) > 0.93
    result = waveletshape.segment("scan.nii.gz", "bean.wsm")
    stored = [
        replace(f, shape=waveletshape.load_shape(f"out/scan/shape-{f.side}.json")) for f in result
    ]
    np.testing.assert_array_equal(
        replace(result, image=actual, findings=tuple(stored)).labels.voxels, actual.voxels
    )
    assert read_mesh("out/scan/surface-right.vtp").volume == pytest.approx(stored[1].volume_mm3)


def test_a_bad_case_gets_its_row_and_one_line_and_the_rest_go_on(capfd):
    Path("t.csv").write_text("id,image,r,a,s\nbad,broken.nii\n../up,scan.nii.gz,-26,0,0\n")
    assert run_command("segment t.csv --model bean.wsm --out out --workers 1") == 1
    actual = [(row["id"], row["side"], row["verdict"]) for row in read_rows()]
    assert actual == [
        ("bad", "left", "failed"),
        ("bad", "right", "failed"),
        ("../up", "left", "pass"),
    ]
    assert list_file_names("out") == ["_._up", "results.csv", "review.html"]
    (line,) = capfd.readouterr().err.splitlines()
    assert "broken.nii cannot be read" in line


def test_a_second_run_keeps_other_cases_and_the_other_side():
    run_command("segment scan.nii.gz empty.nrrd --model bean.wsm --out out --workers 1")
    assert run_command("segment scan.nii.gz --model bean.wsm --side right --out out") == 0
    actual = [(row["id"], row["side"]) for row in read_rows()]
    assert actual == [("scan", "left"), ("scan", "right"), ("empty", "left"), ("empty", "right")]
    assert set(np.unique(read_volume("out/scan/labels.nii.gz").voxels)) == {0, 1, 2}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("segment scan.nii.gz --out out --model nothing", "no model nothing"),
        ("segment scan.nii.gz --out out --model broken.nii", "not a usable model"),
        ("segment scan.nii.gz --out out --at=1,2", "three numbers"),
        ("segment missing.csv --out out", "missing.csv"),
        ("segment scan.nii.gz --out scan.nii.gz", "Cannot write"),
        ("segment scan.nii.gz", "--out"),
        ("fit labels.nrrd --out out --grid 50x50", "multiple of 8"),
        ("fit labels.nrrd --out out --levels -1", "-1"),
        ("train t.csv --out t.csv", "must end in .wsm"),
    ],
)
def test_what_cannot_start_gets_one_line_and_status_2(capfd, command, cause):
    assert run_command(command) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out").exists()


def test_no_input_or_foreign_table_is_overwritten(capfd):
    Path("t.csv").write_text("id,image,label\na,scan.nii.gz,a/labels.nii.gz\n")
    assert run_command("segment t.csv --out .") == 2
    assert "would replace the input" in capfd.readouterr().err
    Path("results.csv").write_text("my,own\n1,2\n")
    assert run_command("segment scan.nii.gz --out .") == 2
    assert Path("results.csv").read_text() == "my,own\n1,2\n"


def test_training_writes_a_model_without_the_cases_names():
    Path("t.csv").write_text("id,image,label\nJaneDoe,scan.nii.gz,labels.nrrd\n")
    options = "--label 1 --side left --mirror-label 2 --grid 16 --effort 0.05 --name bean"
    assert run_command(f"train t.csv --out new/m.wsm {options}") == 0
    model = waveletshape.load_model("new/m.wsm")
    assert (model.name, model.paired, model.shapes.count) == ("bean", True, 2)
    with zipfile.ZipFile("new/m.wsm") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert not any(word in content for word in (b"JaneDoe", b"scan.nii", b"labels.nrrd"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("broken.nii,labels.nrrd", "broken.nii cannot be read"),
        ("scan.nii.gz,empty.nrrd", "empty.nrrd is empty"),
        ("scan.nii.gz,far.nrrd", "far.nrrd does not overlap its image scan.nii.gz"),
    ],
)
def test_a_bad_training_case_is_named_and_no_model_is_written(capfd, cells, cause):
    far = make_phantom_label(0)
    far.affine[:3, 3] += 500
    waveletshape.save(far, "far.nrrd")
    Path("t.csv").write_text(f"id,image,label\na,{cells}\n")
    assert run_command("train t.csv --label 1 --out m.wsm") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert not Path("m.wsm").exists()


def test_fit_takes_labels_and_then_its_own_surfaces(held_out_scan, capfd):
    assert run_command("fit labels.nrrd empty.nrrd --label 2 --grid 32 --out out --workers 1") == 1
    assert "empty.nrrd is empty" in capfd.readouterr().err
    assert list_file_names("out") == ["fits.csv", "labels"]
    volume = waveletshape.load_shape("out/labels/shape.json").volume
    assert volume == pytest.approx((held_out_scan[1].voxels == 2).sum(), rel=0.03)
    assert run_command("fit out/labels/surface.vtp --grid 32 --out again") == 0
    (row,) = read_rows("again/fits.csv")
    assert float(row["volume_mm3"]) == pytest.approx(volume, rel=0.02)
    assert float(row["rms_mm"]) < 0.1


def test_fit_together_mirrors_the_right_side():
    left = make_phantom_label(3)
    waveletshape.save(left, "l.nrrd")
    waveletshape.save(replace(left, voxels=left.voxels[::-1]), "r.nrrd")
    Path("t.csv").write_text("id,label,side\nl,l.nrrd,left\nr,r.nrrd,right\n")
    assert run_command("fit t.csv --together --grid 24x16 --out out --workers 1") == 0
    first, second = (waveletshape.load_shape(f"out/{side}/shape.json") for side in "lr")
    assert np.linalg.norm(second.mirror().vertices - first.vertices, axis=1).mean() < 0.3
