"""The laws of an output directory, under seeded sequences of runs, edits, moves and kills."""

import gzip
import itertools
import os
import random
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import erase_top_slices, make_scan, read_files, read_rows, run_command, write_rows
from waveletshape.io.volumes import read_volume

VALUES = {"left": 1, "right": 2}
STEP_COUNT = 24

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="a kill is simulated in a forked process"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.usefixtures("quick_segmenter"),
]


class Project:
    """A user's scans and output directory, and what that user expects of them.

    Every scan is called T1.nii, so a result is keyed by its scan's directory and its side.
    """

    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), (f"name{n}" for n in itertools.count())
        self.scans, self.out = Path("scans"), Path("out")
        self.ids, self.notes, self.edited, self.accepted, self.saved_masks = {}, {}, {}, set(), []
        self.unmeasured, self.accepted_edits = set(), set()
        self.add_subject()
        self.run_segment()

    def add_subject(self):
        if (count := len(list(self.scans.glob("*")))) < 3:
            waveletshape.save(make_scan(count), self.scans / f"s{count}/T1.nii")

    def run_segment(self):
        assert self._run(self._choose_side()) == 0
        self._check_laws()

    def redo_case(self):
        (subject, side), _ = self._choose_result()
        assert self._run(f"--side {side} --redo {self.ids[subject, side]}") == 0
        if self.edited.pop((subject, side), None) and (subject, side) in self.accepted_edits:
            self.accepted.discard((subject, side))
        self.unmeasured.discard((subject, side))
        self.accepted_edits.discard((subject, side))
        self._check_laws()

    def kill_run(self):
        # Overwriting an edit would leave it open whether the kill came first.
        options = self._choose_side() + ("" if self.edited else " --overwrite")
        rename_numbers, fatal_number = itertools.count(), self.rng.randrange(40)
        if process_id := os.fork():
            assert os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]) in (0, 9)
            self.run_segment()
            return
        rename = Path.replace
        Path.replace = lambda *a: (
            os._exit(9) if next(rename_numbers) == fatal_number else rename(*a)
        )
        try:
            os._exit(self._run(options))
        finally:
            os._exit(3)

    def run_with_unreadable_scan(self):
        path = self.scans / self._choose_result()[0][0] / "T1.nii"
        content = path.read_bytes()
        path.write_bytes(b"")
        assert self._run("") in (1, 2)
        path.write_bytes(content)
        self._check_laws()

    def run_with_invalid_option(self):
        before = read_files(self.out)
        assert self._run(self.rng.choice(["--box=0,0,0,9,9,9", "--redo nobody"])) == 2
        assert read_files(self.out) == before

    def edit_labels(self):
        key, path = self._choose_result()
        if self.edited.get(key, np.inf) > 1500:
            self.saved_masks = [
                item for item in self.saved_masks if item[2] != self.edited.get(key)
            ]
            self.edited[key] = erase_top_slices(path, VALUES[key[1]])
            self.saved_masks.append((path.parent.name, VALUES[key[1]], self.edited[key]))
            self.unmeasured.add(key)

    def recompress_labels(self):
        path = self._choose_result()[1]
        path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()), 1))

    def accept_result(self):
        key, _ = self._choose_result()
        waveletshape.accept(self.out, self.ids[key], side=key[1])
        self._expect_measurement()
        self.accepted.add(key)
        self.accepted_edits |= {key} & self.edited.keys()

    def add_note(self):
        rows = read_rows(self.out / "results.csv")
        self.rng.shuffle(rows)
        rows[0]["My Note"] = self.notes[rows[0]["id"], rows[0]["side"]] = next(self.names)
        write_rows(rows, self.out / "results.csv")

    def move_scans(self):
        self.scans = self.scans.rename(next(self.names))

    def move_output(self):
        self.out = self.out.rename(next(self.names))

    def _run(self, options):
        return run_command(f"segment {self.scans} --model bean.wsm --out {self.out} {options}")

    def _choose_side(self):
        return self.rng.choice(["--side left", "--side right", ""])

    def _choose_result(self):
        key = self.rng.choice(sorted(self.ids))
        return key, self.out / self.ids[key] / "labels.nii.gz"

    def _expect_measurement(self):
        self.accepted -= self.unmeasured
        self.unmeasured.clear()

    def _check_laws(self):
        self._expect_measurement()
        rows = [row for row in read_rows(self.out / "results.csv") if row["verdict"] != "failed"]
        ids = {(Path(row["source"]).parent.name, row["side"]): row["id"] for row in rows}
        assert len(ids) == len(rows), "somebody is counted twice"
        assert self.ids.items() <= ids.items(), "a result is lost, or has another id"
        self.ids, page = ids, (self.out / "review.html").read_text()
        for key, row in zip(ids, rows, strict=True):
            labels = read_volume(self.out / row["id"] / "labels.nii.gz")
            voxel_count = np.count_nonzero(labels.voxels == VALUES[row["side"]])
            assert voxel_count == self.edited.get(key, voxel_count)
            tolerance = 0 if key in self.edited else 0.05
            assert float(row["volume_mm3"]) == pytest.approx(voxel_count, rel=tolerance)
            assert f"{float(row['volume_mm3']) / 1000:.2f} mL" in page
            assert bool(row["corrected"]) == (key in self.edited)
            assert bool(row["accepted"]) == (key in self.accepted)
            assert row.get("My Note", "") == self.notes.get((row["id"], row["side"]), "")
        for name, value, voxel_count in self.saved_masks:
            paths = (self.out / name).rglob("labels.nii.gz")
            assert any((read_volume(path).voxels == value).sum() == voxel_count for path in paths)
        assert not {".staging", ".waveletshape.lock"} & {path.name for path in self.out.iterdir()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("STORE_LAW_SEED_COUNT", "2"))))
def test_no_sequence_of_actions_loses_or_repeats_a_result(seed):
    project = Project(seed)
    actions = [getattr(project, name) for name in vars(Project) if not name.startswith("_")]
    for action in project.rng.sample(2 * actions, STEP_COUNT):
        print(action.__name__)
        action()
    project.run_segment()
