import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import read_rows
from phantoms import make_paired_phantom
from waveletshape.cli.main import main

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "expected_names"),
    [("python", {"colin27", "right.vtp", "mine.wsm"}), ("warplets", {"outline", "space.json"})],
)
def test_the_python_example_runs(tmp_path, monkeypatch, name, expected_names):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / f"docs/reference/{name}.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert {path.name for path in tmp_path.iterdir()} == expected_names


def read_shell_example(page):
    """Return the commands of the first shell block of `page`, as lists of arguments."""
    text = (ROOT / f"docs/user/{page}.md").read_text(encoding="utf-8")
    block = re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]
    return [shlex.split(line)[1:] for line in block.splitlines()]


def test_the_cohort_tutorial_runs(tmp_path, monkeypatch, sample_result):
    monkeypatch.chdir(tmp_path)
    crop = sample_result.image.crop_to_box((slice(35, 145), slice(65, 150), slice(30, 100)))
    lines = ["id,diagnosis,age"]
    for index in range(6):
        scan = replace(crop, affine=crop.affine * [1 + index % 2 / 12, 1 + index / 90, 1, 1])
        waveletshape.save(scan, f"scans/p{index}.nii")
        lines.append(f"p{index},{('control', 'patient')[index % 2]},{60 + index**2}")
    Path("people.csv").write_text("\n".join(lines))
    segment, compare = read_shell_example("cohorts")
    compare += ["--permutations=100", "--figures=none"]
    exit_statuses = [main([*command, "--workers=1"]) for command in (segment, compare)]
    flagged_ids = [r["id"] for r in read_rows("results/results.csv") if r["verdict"] != "pass"]
    assert [row["id"] for row in read_rows("study/left-out.csv")] == flagged_ids
    assert exit_statuses == [0, bool(flagged_ids)]
    assert Path("study/left/diagnosis patient minus control/map.png").exists()


def test_the_training_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "test")):
        image, labels = make_paired_phantom(seed)
        values = np.choose(labels.voxels, [0, 201, 200]).astype(np.uint8)
        waveletshape.save(image, f"brains/{name}.nii")
        waveletshape.save(replace(labels, voxels=values), f"brains/{name}-label.nii")
        Path(f"brains/{name}.csv").write_text(f"id,image,label\na,{name}.nii,{name}-label.nii")
    train, *others = read_shell_example("training")
    assert [main(command) for command in ([*train, "--effort=0.2", "--grid=16"], *others)] == [
        0,
        0,
        0,
    ]
    assert "Dice 0.9" in capsys.readouterr().out


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_relative_links_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        text = page.read_text(encoding="utf-8")
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in list_anchors(target), f"{page.name}: {path}#{anchor}"


def test_source_files_named_in_the_manual_exist():
    paths = [
        path.as_posix()
        for directory in ("WaveletSuperquadric", "WarpletContour", "Testing")
        for path in (ROOT / directory).rglob("*.py")
    ]
    for page in ROOT.glob("docs/**/*.md"):
        for name in re.findall(r"`([\w/]+\.py)\b", page.read_text(encoding="utf-8")):
            assert any(path.endswith(f"/{name}") for path in paths), f"{page.name}: {name}"
