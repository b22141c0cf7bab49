"""Running the `segment` command on synthetic scans in the working directory."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

import waveletshape
from phantoms import make_paired_phantom
from waveletshape.cli.main import main
from waveletshape.io.volumes import read_volume

SEGMENT = "segment scans --model bean.wsm --out out"


@cache
def make_scan(number):
    return make_paired_phantom(number)[0]


def write_scans(count):
    for number in range(count):
        waveletshape.save(make_scan(number), f"scans/{number}.nii")


def run_command(command, workers=1):
    return main([*command.split(), f"--workers={workers}"])


def read_rows(path="out/results.csv"):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def write_rows(rows, path="out/results.csv", delimiter=","):
    with Path(path).open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(
            file, list({c: 0 for row in rows for c in row}), delimiter=delimiter
        )
        writer.writeheader()
        writer.writerows(rows)


def read_files(directory="out"):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def erase_top_slices(path, value):
    """Erase the two top slices of the label `value` at `path`, and return its voxel count."""
    labels = read_volume(path)
    mask = labels.voxels == value
    mask[:, :, : np.flatnonzero(mask.any(axis=(0, 1)))[-2]] = False
    labels.voxels[mask] = 0
    waveletshape.save(labels, path)
    return np.count_nonzero(labels.voxels == value)


def get_record_times():
    return {path.parent.name: path.stat().st_mtime_ns for path in Path("out").glob("*/run.json")}


def list_rerun_cases(before):
    return sorted(
        name for name, time_ns in get_record_times().items() if before.get(name) != time_ns
    )
