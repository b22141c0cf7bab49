"""The review page in Chromium: from its keys to the table that `compare` reads."""

import os
import shutil
from pathlib import Path

import pytest

from batch_runs import read_rows, run_command, write_scans
from waveletshape.workflows.compare_inputs import Cohort, list_candidates

webdriver = pytest.importorskip("selenium.webdriver")
BROWSER_PATH = shutil.which("chromium") or shutil.which("google-chrome")
DRIVER_PATH = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(
    not (BROWSER_PATH and DRIVER_PATH), reason="needs chromium and chromedriver on PATH"
)
CASE_IDS = ['=a,"b"', "<i>é", "007"]


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER_PATH
    flags = "headless disable-gpu disable-quic disable-background-networking disable-sync"
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*flags.split(), "disable-component-update", *["no-sandbox"] * is_root]:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER_PATH)) as driver:
        yield driver


def press_keys(browser, keys):
    webdriver.ActionChains(browser).send_keys(keys).perform()


def get_texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


@pytest.mark.usefixtures("quick_segmenter")
def test_decisions_by_key_and_click_reach_compare(browser):
    from selenium.webdriver.support.wait import WebDriverWait

    write_scans(3)
    quoted_ids = ['"' + case_id.replace('"', '""') + '"' for case_id in CASE_IDS]
    lines = [f"{case_id},scans/{index}.nii" for index, case_id in enumerate(quoted_ids)]
    Path("t.csv").write_text("\n".join(["id,image", *lines]), encoding="utf-8")
    assert run_command("segment t.csv --model bean.wsm --out out") == 0
    browser.get(Path("out/review.html").absolute().as_uri())
    first, second, third = get_texts(browser, "h2")
    # Reject the first case; accept the second, then reject its right side; undo the third.
    down = webdriver.Keys.ARROW_DOWN
    press_keys(browser, f"rap{down}{down}rnru")
    assert get_texts(browser, "output") == ["1 accepted, 3 rejected; not saved"]
    browser.find_element("css selector", ".current [value=rejected]").click()
    browser.find_element("css selector", "[type=search]").send_keys("ar")  # these are no shortcuts
    browser.refresh()
    assert get_texts(browser, "output") == ["1 accepted, 4 rejected"]
    press_keys(browser, "s")
    WebDriverWait(browser, 20).until(lambda _: Path("review.csv").exists())
    assert len(read_rows("review.csv")) == 5
    shutil.move("review.csv", "out")
    candidates, warnings = list_candidates(Cohort([Path("out")]), Path("study"))
    rejected = {(c.case.id, c.case.side) for c in candidates if "rejected" in c.exclusion_reason}
    assert rejected == {(first, "left"), (first, "right"), (second, "right"), (third, "left")}
    assert not warnings
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
