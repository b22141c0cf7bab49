import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import read_rows
from dicom_files import write_series
from patients import make_reference, make_scan_of_person, read_pdf_pages
from waveletshape.cli.main import main
from waveletshape.clinical.scan_type import ScanType
from waveletshape.io.tables import write_table
from waveletshape.io.volumes import read_volume
from waveletshape.serialization.references import read_reference, write_reference
from waveletshape.serialization.run_records import hash_file


def run_command(*arguments):
    return main([*map(str, arguments)])


def write_rows(path, rows):
    write_table(path, [*dict.fromkeys(column for row in rows for column in row)], rows)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Three visits of the person a, whose scan shrinks by 3% in each, and two of b."""
    directory = tmp_path_factory.mktemp("scans")
    for person, name, visit_count in ((100, "a", 3), (101, "b", 2)):
        for visit in range(visit_count):
            image = make_scan_of_person(person, visit, 0.97**visit if name == "a" else 1)
            waveletshape.save(image, directory / f"{name}{visit}.nii")
    return directory


@pytest.fixture(scope="module")
def norms_file(tmp_path_factory, phantom_model_file):
    options = {"scan_type": ScanType("unknown", (1, 1, 1)), "digest": hash_file(phantom_model_file)}
    write_reference(make_reference(**options), path := tmp_path_factory.mktemp("norms") / "n.json")
    return path


@pytest.fixture(scope="module")
def cohort(scans, phantom_model_file, norms_file, tmp_path_factory):
    """The output of `change` for a table in no order, with one impostor and one single scan."""
    shutil.copy(scans / "a0.nii", scans / "c0.nii")
    (scans / "visits.csv").write_text(
        "id;image;person;Scan date;age;sex\n"
        "a2;a2.nii;=A;15/01/2022;62;F\nb0;b0.nii;B;01/02/2020;50;M\na0;a0.nii;=A;15/01/2020;60;F\n"
        "c0;c0.nii;B;01/02/2021;51;M\na1;a1.nii;=A;15/01/2021;61;F\nb1;b1.nii;C;01/02/2020;40;M\n"
    )
    directory = tmp_path_factory.mktemp("cohort")
    options = ["--model", phantom_model_file, "--norms", norms_file, "--workers", 1]
    assert run_command("change", scans / "visits.csv", "--out", directory, *options) == 1
    return directory


@pytest.fixture
def results(cohort, tmp_path):
    return Path(shutil.copytree(cohort / "scans", tmp_path / "results"))


def test_each_person_of_a_cohort_gets_a_change_or_the_reason(cohort):
    left, right, impostor, single = read_rows(cohort / "change.csv")
    for row in (left, right):
        assert (row["person"], row["first_id"], row["last_id"]) == ("'=A", "a0", "a2")
        assert float(row["change_percent"]) == pytest.approx(-6.09, abs=0.6)
        assert float(row["annual_percent"]) == pytest.approx(-3.04, abs=0.3)
        assert row["exceeds_error"] == "yes"
    assert (impostor["change_percent"], "different people" in impostor["note"]) == ("", True)
    assert "got 1" in single["note"]
    steps = [float(row["change_percent"]) for row in read_rows(cohort / "steps.csv")]
    assert steps == pytest.approx([-3.05] * 4, abs=0.7)
    assert b"displacement_mm" in (cohort / "people/=A/displacement-left.vtp").read_bytes()


def test_the_report_of_a_change_has_its_numbers_and_its_reference(cohort, tmp_path):
    path = tmp_path / "a.pdf"
    assert run_command("report", cohort, "--out", path) == 0
    (text,) = read_pdf_pages(path)
    assert f"{float(read_rows(cohort / 'change.csv')[0]['change_percent']):+.1f} ±" in text
    assert "Synthetic: 40 controls" in text
    assert "=A" not in text
    assert run_command("report", cohort, "--out", path, "--identifiers") == 2
    assert run_command("report", cohort, "--out", path, "--identifiers", "--overwrite") == 0
    assert "Person: =A" in read_pdf_pages(path)[0]


def test_listed_scans_keep_their_order_and_an_impostor_is_refused(
    scans, phantom_model_file, tmp_path, capsys
):
    options = ["--model", phantom_model_file, "--workers", 1, "--out", tmp_path]
    assert run_command("change", scans / "a1.nii", scans / "a0.nii", *options) == 0
    rows = read_rows(tmp_path / "change.csv")
    assert [(float(row["change_percent"]) > 2, row["years"]) for row in rows] == [(True, "")] * 2
    assert run_command("change", scans / "a1.nii", scans / "b0.nii", *options) == 2
    assert "different people" in capsys.readouterr().err
    assert read_rows(tmp_path / "change.csv") == rows
    erase_half_of_left_label(tmp_path / "scans/a0")
    assert run_command("report", tmp_path, "--out", tmp_path / "stale.pdf") == 2
    assert "run 'change' again" in capsys.readouterr().err


def test_an_ambiguous_date_stops_the_command_before_any_work(scans, tmp_path, capsys):
    (scans / "dates.csv").write_text("id,image,date\na,a0.nii,01/02/2020\nb,a1.nii,01/02/2021\n")
    assert run_command("change", scans / "dates.csv", "--out", tmp_path / "out") == 2
    assert "may be 2020-02-01 or 2020-01-02" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_dicom_gives_the_age_sex_and_dates(scans, phantom_model_file, norms_file, tmp_path):
    for visit, day in ((0, "20200101"), (2, "20220101")):
        header = {"PatientName": "Doe^Jane", "PatientSex": "F", "PatientBirthDate": "19600101"}
        header |= {"StudyDate": day, "StudyInstanceUID": f"1.{day}"}
        write_series(read_volume(scans / f"a{visit}.nii"), tmp_path / f"in/{9 - visit}", **header)
    out = tmp_path / "out"
    left, _ = waveletshape.measure_cohort_change(
        tmp_path / "in", out, phantom_model_file, norms=norms_file, workers=1
    )
    assert left["annual_percent"] == pytest.approx(-3, abs=0.4)
    assert float(read_rows(out / "change.csv")[0]["annual_percent"]) == left["annual_percent"]
    rows = read_rows(out / "scans/results.csv")
    assert {(r["header_age"], r["header_sex"], bool(r["percentile"])) for r in rows} == {
        ("60", "F", True),
        ("62", "F", True),
    }
    assert not any(
        b"Doe" in path.read_bytes()
        for path in out.rglob("*.*")
        if path.is_file() and path.suffix in (".csv", ".json")
    )
    waveletshape.write_report(out, tmp_path / "report.pdf", identifiers=True)
    assert "Name: Doe Jane" in read_pdf_pages(tmp_path / "report.pdf")[0]


def test_a_file_of_a_bids_data_set_has_its_age_sex_and_date(scans, phantom_model_file, tmp_path):
    (anat := tmp_path / "sub-01/ses-2/anat").mkdir(parents=True)
    path = shutil.copy(scans / "a0.nii", anat / "sub-01_ses-2_T1w.nii")
    (tmp_path / "participants.tsv").write_text("participant_id\tage\tsex\nsub-01\t33\tM\n")
    (anat.parent / "sub-01_ses-2_scans.tsv").write_text(
        f"filename\tacq_time\nanat/{path.name}\t1905-06-07T08:09:10\n"
    )
    visit = waveletshape.segment_visit(path, phantom_model_file, age=34)
    assert (str(visit.demographics), str(visit.date)) == ("34 years, male", "1905-06-07")


def erase_half_of_left_label(case_directory):
    labels = read_volume(case_directory / "labels.nii.gz")
    is_erased = (labels.voxels == 1) & (labels.compute_voxel_centres()[..., 1] > 0)
    waveletshape.save(
        replace(labels, voxels=labels.voxels * ~is_erased), case_directory / "labels.nii.gz"
    )


def test_percentiles_follow_edits_of_labels_ages_and_decisions(results):
    def read_by_key():
        return {(row["id"], row["side"]): row for row in read_rows(results / "results.csv")}

    before = read_by_key()
    expected = waveletshape.compute_percentiles(
        waveletshape.load_visit(results / "a0"), results / ".norms.json"
    )
    assert float(before["a0", "left"]["z_score"]) == pytest.approx(
        expected["left"].z_score, abs=0.01
    )
    ages = {"a1": "9", "a2": "old"}
    write_rows(
        results / "results.csv", [r | {"age": ages.get(r["id"], r["age"])} for r in before.values()]
    )
    erase_half_of_left_label(results / "a0")
    waveletshape.accept(results, "b0", side="left", reject=True)
    after = read_by_key()
    assert float(after["a0", "left"]["z_score"]) < float(before["a0", "left"]["z_score"]) - 1
    assert [after[key, "left"]["percentile"] for key in ("a1", "a2", "b0")] == [""] * 3
    assert "age of 9 is outside" in after["a1", "left"]["percentile_note"]
    assert "'old'" in after["a2", "left"]["percentile_note"]
    assert after["b0", "right"]["z_score"] == before["b0", "right"]["z_score"]


def test_a_users_own_percentile_column_is_kept(results):
    rows = read_rows(results / "results.csv")
    rows = [
        {c: cell for c, cell in row.items() if "percentile" not in c and c != "z_score"}
        for row in rows
    ]
    write_rows(results / "results.csv", [row | {"percentile": "mine"} for row in rows])
    waveletshape.accept(results, "a0")
    assert {
        (row["case_percentile"], bool(row["z_score"])) for row in read_rows(results / "results.csv")
    } == {("mine", True)}


def test_norms_use_each_usable_person_once_and_store_nobody(results, tmp_path, capsys):
    template, rng = read_rows(results / "results.csv")[:2], np.random.default_rng(0)
    assert run_command("norms", results, "--out", path := tmp_path / "site.json") == 2
    assert "needs 10 usable controls" in capsys.readouterr().err
    exceptions = [{"person": "P00"}, {"accepted": "no"}, {"verdict": "review"}, {"sex": ""}]
    exceptions += [{"scan_contrast": "T2"}, {"voxel_size_mm": "1 x 1 x 3"}, {"sex": "M"}]
    rows = [
        row
        | {"id": f"control{index}", "person": f"p{index:02}", "age": 30.37 + 2 * index, "sex": "F"}
        | {"volume_mm3": rng.normal(2400, 150), "duplicate_of": "", "source": ""}
        | cells
        for index, cells in enumerate(
            [{}] * 11 + [{"verdict": "review", "accepted": "yes"}, *exceptions]
        )
        for row in template
    ]
    write_rows(results / "results.csv", rows)
    assert run_command("norms", results, "--out", path, "--name", "Site") == 0
    assert capsys.readouterr().err.count("is left out") == len(exceptions)
    assert (
        read_reference(path).describe_controls()
        == "Site: 12 female controls, 30 to 53 years, unknown at 0.98 mm"
    )
    assert not any(word in path.read_text() for word in ("control0", "p01", "30.37", str(tmp_path)))


def test_signal_writes_a_ratio_and_labels_on_the_other_scans_grid(results, tmp_path):
    other = make_scan_of_person(100, 7)
    shift = np.eye(4, k=3) * 4
    waveletshape.save(
        replace(other, voxels=300 - other.voxels, affine=other.affine + shift),
        path := tmp_path / "t2.nii",
    )
    assert run_command("signal", results / "a0", path, "--out", tmp_path / "signal") == 0
    rows = read_rows(tmp_path / "signal/signal.csv")
    assert [float(row["signal"]) for row in rows] == pytest.approx([240, 240], abs=6)
    labels, original = (
        read_volume(p / "labels.nii.gz") for p in (tmp_path / "signal/t2", results / "a0")
    )
    assert labels.affine == pytest.approx(other.affine + shift)
    assert (labels.voxels == original.voxels)[original.voxels > 0].mean() > 0.97
    assert (
        run_command(
            "report", results / "a0", "--signal", path, "--age", 33, "--out", tmp_path / "r.pdf"
        )
        == 0
    )
    text = " ".join(read_pdf_pages(tmp_path / "r.pdf"))
    assert "33 years, female" in text
    assert "Signal in" in text
