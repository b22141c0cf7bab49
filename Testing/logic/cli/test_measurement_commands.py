import csv

import waveletshape
from phantoms import make_ellipsoid_label
from waveletshape.cli.main import main
from waveletshape.image.volume import Volume


def test_fit_writes_uncertainty_samples_and_steps(tmp_path):
    label_path = tmp_path / "ellipsoid.nrrd"
    waveletshape.save(Volume(*make_ellipsoid_label([8, 11, 15])), label_path)
    options = ["--grid", "16x16", "--watch", "--uncertainty", "--samples", "2"]
    assert main(["fit", str(label_path), *options, "--out", str(tmp_path)]) == 0
    (row,) = csv.DictReader((tmp_path / "fits.csv").read_text("utf-8-sig").splitlines())
    assert float(row["volume_low_mm3"]) < float(row["volume_mm3"]) < float(row["volume_high_mm3"])
    assert len({path.read_bytes() for path in tmp_path.glob("ellipsoid/sample-*.vtp")}) == 2
    assert len({path.read_bytes() for path in tmp_path.glob("ellipsoid/step-*.vtp")}) > 3


def test_classify_prints_the_class_name(tmp_path, capsys, phantom_model_file, held_out_scan):
    label_path = tmp_path / "case.nrrd"
    waveletshape.save(held_out_scan[1], label_path)
    options = ["--label", "2", "--classes", str(phantom_model_file)]
    assert main(["classify", str(label_path), *options, "--out", str(tmp_path)]) == 0
    assert "bean" in capsys.readouterr().out


def test_figures_writes_each_computed_figure_of_the_paper(tmp_path):
    assert main(["figures", "--out", str(tmp_path)]) == 0
    assert len({path.read_bytes() for path in tmp_path.glob("*.png")}) == 6
