"""The review page of a run."""

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import waveletshape
from batch_runs import make_scan, read_rows, run_command, write_scans


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.titles = [], []
        self.feed(Path("out/review.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.tags and self.tags[-1][0] == "h2":
            self.titles.append(text)


@pytest.mark.usefixtures("quick_segmenter")
def test_the_page_is_self_contained_puts_failures_first_and_keeps_text_as_text():
    write_scans(1)
    names = ["<script>$x</script>", "../x", "=1+1", "results.csv"]
    lines = [f"{name},scans/0.nii" for name in names]
    Path("t.csv").write_text("\n".join(["id,image", *lines, "<i>,<img>.nii"]))
    for _ in range(2):
        run_command("segment t.csv --model bean.wsm --side left --out out")
    page = Page()
    assert page.titles == ["<i>", *names]
    assert [tag for tag, _ in page.tags].count("script") == 1
    sources = [attributes["src"][:11] for _, attributes in page.tags if "src" in attributes]
    assert sources == 4 * ["data:image/"]
    assert [row["id"] for row in read_rows()] == [*names[:2], "'=1+1", names[3], "<i>"]
    assert not Path("x").exists()


def test_a_case_in_which_nothing_is_found_gets_a_picture_of_its_scan():
    image = make_scan(0)
    noise = np.random.default_rng(0).normal(100, 10, image.voxels.shape)
    waveletshape.save(replace(image, voxels=noise), "scans/noise.nii")
    for _ in range(2):
        assert run_command("segment scans --model bean.wsm --out out") == 1
    assert {row["verdict"] for row in read_rows()} == {"failed"}
    assert [tag for tag, _ in Page().tags].count("img") == 1
    assert not Path("out/noise").exists()
    assert not list(Path("out").rglob("previous"))
