"""The self-tests and the manual's script in the real application, given SLICER_EXECUTABLE.

WAVELETSHAPE_MODULE_PATH selects an installed package's modules in place of the checkout's.
"""

import os
import re
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

ROOT = Path(__file__).parents[2]
MODULE_DIRECTORIES = [path.parent for path in ROOT.glob("*/*.py") if path.stem == path.parent.name]
INSTALLED_PATH = os.environ.get("WAVELETSHAPE_MODULE_PATH")
MODULE_PATHS = [INSTALLED_PATH] if INSTALLED_PATH else MODULE_DIRECTORIES
SLICER_EXECUTABLE = os.environ.get("SLICER_EXECUTABLE")

pytestmark = pytest.mark.skipif(
    not SLICER_EXECUTABLE,
    reason="SLICER_EXECUTABLE is not set; to run these tests, set it to Slicer 5.12's launcher",
)

# Runs a script, and fails if it adds a warning or an error to Slicer's log.
SCRIPT_TEMPLATE = """
import ctk, slicer
log, logged_warnings = slicer.app.errorLogModel(), []
def record_warning(level):
    if level >= ctk.ctkErrorLogLevel.Warning:
        logged_warnings.append(log.logEntryDescription(log.logEntryCount() - 1))
slicer.app.processEvents()
assert log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", record_warning)
{script}
slicer.app.processEvents()
assert not logged_warnings, logged_warnings
print("FINISHED")
"""


def run_in_slicer(script, working_directory, *options):
    """Run `script` in Slicer with the command-line `options`, and assert that it succeeds."""
    path = working_directory / "script.py"
    path.write_text(SCRIPT_TEMPLATE.format(script=script), encoding="utf-8")
    command = [SLICER_EXECUTABLE, "--no-splash", "--testing", *options, "--python-script", path]
    process = subprocess.run(
        [*command, "--additional-module-paths", *MODULE_PATHS],
        cwd=working_directory,
        capture_output=True,
        text=True,
        timeout=2400,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "FINISHED" in process.stdout, process.stdout + process.stderr


@pytest.mark.parametrize("module", [directory.name for directory in MODULE_DIRECTORIES])
def test_reload_and_test(module, tmp_path):
    script = f"""
slicer.util.selectModule("{module}")
slicer.util.reloadScriptedModule("{module}")
slicer.selfTests["{module}"](msec=1)
"""
    run_in_slicer(script, tmp_path)


def test_the_module_is_found_fits_a_small_screen_and_opens_its_manual(tmp_path):
    script = """
import qt, waveletshape
from WaveletSuperquadricLib.selftest.driver import drivePanel
from WaveletSuperquadricLib.selftest.scanDriver import ScanDriver
window, finder = slicer.util.mainWindow(), slicer.qSlicerModuleFinderDialog()
finder.setFactoryManager(slicer.app.moduleManager().factoryManager())
for text in ("hippocampus", "brain"):
    slicer.util.findChild(finder, "FilterTitleSearchBox").text = text
    model = slicer.util.findChild(finder, "ModuleListView").model()
    titles = [model.data(model.index(row, 0)) for row in range(model.rowCount())]
    assert any(title.startswith("Wavelet Superquadric") for title in titles), titles
window.resize(1366, 768)
slicer.util.selectModule("WaveletSuperquadric")
with drivePanel(slicer.modules.WaveletSuperquadricWidget, ScanDriver) as driver:
    driver.clickButton("sample")
    driver.selectItem("model", "brain")
    driver.clickButton("segment")
    driver.clickCell(0, "left")
    driver.clickButton("place")
    scroll_area = slicer.util.findChild(slicer.util.findChild(window, "ModulePanel"), "ScrollArea")
    for index in range(driver.panel.context.tabGroups[1].widget.findChild("QTabBar").count):
        driver.panel.context.tabGroups[1].widget.findChild("QTabBar").currentIndex = index
        driver.waitUntilIdle()
        slicer.app.processEvents()
        assert (window.width, window.height) == (1366, 768)
        assert not scroll_area.verticalScrollBar().maximum, index
url = slicer.modules.waveletsuperquadric.helpText.split('href="')[1].split('"')[0]
slicer.util.findChild(window, "HelpLabel").anchorClicked(qt.QUrl(url))
manual = slicer.util.findChild(window, "waveletShapeManual")
assert "Load sample" in manual.plainText
manual.anchorClicked(qt.QUrl("tutorial.md#look"))
assert manual.cursorForPosition(qt.QPoint(5, 15)).block().text() == "Look"
manual.anchorClicked(qt.QUrl("../../README.md"))
assert manual.windowTitle == "WaveletShape"
"""
    run_in_slicer(script, tmp_path)


def test_sample_head_is_registered_with_sample_data(tmp_path):
    script = """
(source,) = slicer.modules.sampleDataSources["WaveletShape"]
assert source.customDownloader(source).GetImageData().GetDimensions() == (181, 217, 181)
import SampleData
assert SampleData.downloadSample("Colin27").IsA("vtkMRMLScalarVolumeNode")
"""
    run_in_slicer(script, tmp_path)


def test_documented_script_runs_without_a_main_window(tmp_path):
    page = (ROOT / "docs/reference/slicer-scripting.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    run_in_slicer(script, tmp_path, "--no-main-window")
    assert (tmp_path / "shared.wsm").exists()
    assert (tmp_path / "tables/colin27 left hippocampus outline/points.csv").exists()


def test_read_volume_matches_slicer_for_all_nifti_orientation_headers(tmp_path):
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() * (1, -2, 3), (9, 8, 7)]
    voxels, qform_affine = np.arange(120.0).reshape(4, 5, 6, 1) / 7, affine + 9 * np.eye(4, k=3)
    for index, (sform, qform, is_exact) in enumerate(np.ndindex(3, 2, 2)):
        if qform or (sform and is_exact):
            image = nibabel.Nifti1Image(voxels, None, dtype=np.int16)
            image.set_qform(qform_affine, qform)
            image.set_sform(affine if is_exact else affine.round(3), sform)
            image.to_filename(tmp_path / f"{index}.nii")
    script = """
import glob, numpy as np
from waveletshape.io.volumes import read_volume
from WaveletSuperquadricLib.mrml.tasks import runToCompletion
from WaveletSuperquadricLib.mrml.volumes import copyVolumeFromNode
assert len(paths := glob.glob("*.nii")) == 8
for path in paths:
    expected = runToCompletion(copyVolumeFromNode(slicer.util.loadVolume(path))).to_canonical()
    actual = read_volume(path).to_canonical()
    assert np.allclose(expected.affine, actual.affine, atol=1e-4), path
    assert np.allclose(expected.voxels, actual.voxels), path
slicer.app.processEvents()
logged_warnings.clear()  # ITK logs warnings for these headers
"""
    run_in_slicer(script, tmp_path, "--no-main-window")


def test_logged_warning_fails_the_run(tmp_path):
    with pytest.raises(AssertionError, match=r"AssertionError: .*injected"):
        run_in_slicer("import logging; logging.warning('injected')", tmp_path, "--no-main-window")
