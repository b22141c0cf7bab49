"""Times, freezes and peak memory of each job in the application, by panel and by logic (Linux).

Slicer --no-splash --testing --python-script THIS [PART...] --additional-module-paths DIRECTORIES

Add --no-main-window to exclude the rendering of Slicer's views. Start Slicer with `taskset -c 0`
for one core. The small input is the sample head, and the large one that head at 0.5 mm.
"""

import os
import re
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import qt
import slicer

import warplets
import waveletshape
from WarpletContourLib.logic.curves import addCurve, addCurveAlongContour
from waveletshape.core.threads import map_in_threads
from waveletshape.io.volumes import read_volume
from WaveletSuperquadricLib.mrml.markups import setPoints
from WaveletSuperquadricLib.mrml.volumes import addVolumeNode
from WaveletSuperquadricLib.selftest.driver import Driver, drivePanel
from WaveletSuperquadricLib.selftest.scanDriver import ScanDriver

RESULT_BUTTONS = (
    *("undo", "leastCertain", "showUncertainty", "sideDifference", "longAxis", "copyTable"),
    *("uncertainty", "posteriorSample", "exploreReset", "classify", "fit", "splitParts"),
)


def measure_action(driver, action, *, until_idle=True):
    """Return the wall-clock and CPU time of `action`, and the event loop's longest block, in ms.

    They end once the views are rendered. Without `until_idle`, background work is not awaited.
    """
    tick_times, timer, cpu_start = [time.perf_counter()], qt.QTimer(), time.process_time()
    timer.connect("timeout()", lambda: tick_times.append(time.perf_counter()))
    timer.start(0)
    action()
    while driver.panel.context.taskRunner.isBusy:
        slicer.app.processEvents()
    (driver.waitUntilIdle if until_idle else slicer.app.processEvents)()
    timer.stop()
    tick_times.append(time.perf_counter())
    if slicer.util.mainWindow():
        slicer.app.layoutManager().pauseRender()  # resuming renders any view that is overdue
        slicer.app.layoutManager().resumeRender()
    seconds = time.perf_counter() - tick_times[0], time.process_time() - cpu_start
    driver.waitUntilIdle()
    return 1000 * np.array([*seconds, np.diff(tick_times).max()])


def report_actions(driver, name, actions, **options):
    """Print the medians of `measure_action` over `actions`, and the process's peak memory."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    times_ms = np.array([measure_action(driver, action, **options) for action in actions])
    wall_ms, cpu_ms, _ = np.median(times_ms, axis=0)
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(
        f"{name}: {wall_ms:.0f} ms, CPU {cpu_ms:.0f} ms, "
        f"longest freeze {times_ms[:, 2].max():.0f} ms, peak {peak_kb / 2**20:.2f} GB"
    )


def report_click(driver, name, count=1):
    report_actions(driver, name, [driver[name].click] * count)


def report_call(driver, function, *arguments):
    """Measure a call of the logic, which blocks the event loop."""
    report_actions(driver, f"logic.{function.__name__}", [partial(function, *arguments)])


def add_head(driver, spacing_mm, model="hippocampus"):
    """Show the sample head at `spacing_mm`, choose `model`, and return the head's `Volume`."""
    head = read_volume(waveletshape.sample_head()).resample_to_spacing(spacing_mm)
    addVolumeNode(head := replace(head, voxels=head.voxels.astype(np.int16)), "head")
    driver.selectItem("model", model)
    return head


def report_corrections(driver):
    for _ in range(2):
        driver.clickButton("place")
    shape, points = driver.result["hippocampus", "left"].shape, driver.result.pointsNode
    indices = np.arange(280, len(shape.vertices), len(shape.vertices) // 10)
    targets = (shape.vertices + 1.5 * shape.normals)[indices]
    clicks = [partial(points.AddControlPoint, target.tolist()) for target in targets]
    report_actions(driver, "placing a point", clicks)
    points.InvokeEvent(points.PointStartInteractionEvent)
    positions = targets[0] + np.outer(np.linspace(0.1, 2, 10), shape.normals[indices[0]])
    moves = [partial(points.SetNthControlPointPosition, 0, *position) for position in positions]
    report_actions(driver, "dragging one of ten", moves)
    points.InvokeEvent(points.PointEndInteractionEvent)
    report_call(driver, driver.logic.correct, driver.result, targets[1] + 0.5)


def measure_hippocampus(driver, spacing_mm):
    add_head(driver, spacing_mm)
    report_click(driver, "segment", 3)
    report_corrections(driver)
    for name in RESULT_BUTTONS:
        report_click(driver, name)
    report_call(driver, driver.logic.segment, driver.result.volumeNode)


def measure_brain(driver, spacing_mm):
    add_head(driver, spacing_mm, "brain")
    report_click(driver, "segment")
    report_corrections(driver)
    report_call(driver, driver.logic.segment, driver.result.volumeNode, "brain")


def measure_cores(driver, spacing_mm):
    """The gain from a second core, beside that of matrix products, which a shared host may lack."""
    matrix, cores, gains = np.ones((800, 800)), sorted(os.sched_getaffinity(0)), []
    multiply = partial(map_in_threads, lambda *_: matrix @ matrix, range(8))
    for _ in range(6):
        times_ms = []
        for core_count in (1, 2):
            set_affinity(cores[:core_count])
            driver.clearScene()
            add_head(driver, spacing_mm, "brain")
            driver.waitUntilIdle()
            actions = driver["segment"].click, multiply
            times_ms.append([measure_action(driver, action)[0] for action in actions])
        gains.append(np.divide(*times_ms))
        print(f"one and two cores: {np.round(times_ms)[:, 0]} ms; gains {gains[-1].round(2)}")
    set_affinity(cores)
    print("median gain: {:.2f}; of matrix products: {:.2f}".format(*np.median(gains[1:], axis=0)))


def set_affinity(cores):
    for thread_path in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread_path.name), cores)


def measure_patient(driver, spacing_mm):
    head = add_head(driver, spacing_mm)
    driver.clickButton("segment")
    result, logic = driver.result, driver.logic
    logic.setPatient(result.volumeNode, age=35, sex="male")
    larger = replace(head, affine=np.diag([1.01, 1.01, 1.01, 1]) @ head.affine)
    levels = np.interp(head.voxels, (0, 18, 28, 78, 110), (0, 10, 300, 140, 100)).astype(np.int16)
    earlier, other = addVolumeNode(larger, "old"), addVolumeNode(replace(head, voxels=levels), "T2")
    driver.waitUntilIdle()
    driver["scan"].setCurrentNode(result.volumeNode)
    driver.waitUntilIdle()
    driver.selectItem("earlierScan", "old")
    driver.selectItem("otherScan", "T2")
    driver.dialogs.responses = [driver.directory / "report.pdf"]
    for name in ("percentiles", "measureChange", "measureSignal", "writeReport"):
        report_click(driver, name)
    report_call(driver, logic.computePercentiles, result)
    report_call(driver, logic.measureChange, result, [earlier])
    report_call(driver, logic.measureSignal, result, other)
    report_call(driver, logic.writeReport, result, driver.directory / "a.pdf", [earlier], [other])


def measure_training(driver, spacing_mm):
    add_head(driver, spacing_mm)
    driver.clickButton("segment")
    for name in ("accept", "train"):
        report_click(driver, name)
    report_call(driver, driver.logic.train, "hippocampus")


def measure_cohort(driver, spacing_mm):
    head = add_head(driver, spacing_mm)
    for index in range(4):  # identical scans would count as one
        waveletshape.save(
            replace(head, voxels=head.voxels + index), driver.directory / f"scans/{index}.nii"
        )
    driver.clearScene()
    driver.clickButton("CohortScansFolder", driver.directory / "scans")
    driver.clickButton("CohortOutFolder", driver.directory / "results")
    for name in ("segmentCohort", "reviewCohort"):
        report_click(driver, name)
    accept_case = driver.panel.context.shortcuts.shortcutsByKey["A"].activated
    report_actions(driver, "accepting a case, to the next", [accept_case] * 3, until_idle=False)
    point = driver.result["left"].shape.vertices[280] + 1
    report_actions(
        driver, "storing a correction", [partial(driver.logic.correct, driver.result, point)]
    )
    report_click(driver, "compare")


def measure_contours(driver):
    angles = np.arange(1000) * 2 * np.pi / 1000
    radii = 100 + 15 * np.cos(7 * angles)
    lobed_contour = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0 * radii])
    setPoints(drawn_curve := addCurve("Drawn", closed=True), lobed_contour[::33])
    for curve in (drawn_curve, addCurveAlongContour(*warplets.contours(lobed_contour))):
        driver.waitUntilIdle()
        driver["curve"].setCurrentNode(curve)
        driver.waitUntilIdle()
        curve.InvokeEvent(curve.PointStartInteractionEvent)
        moves = [partial(curve.SetNthControlPointPosition, 0, x, 0, 0) for x in range(105, 115)]
        name = f"dragging one of a curve's {curve.GetNumberOfControlPoints()} points"
        report_actions(driver, name, moves)
        curve.InvokeEvent(curve.PointEndInteractionEvent)


def run_part(name):
    """Run "contours", or a part such as "brain-small" or "brain-large"."""
    job, _, size = name.partition("-")
    module = "WarpletContour" if job == "contours" else "WaveletSuperquadric"
    if slicer.util.mainWindow():
        slicer.util.selectModule(module)
    with drivePanel(slicer.util.getModuleWidget(module), ScanDriver if size else Driver) as driver:
        print(f"== {name}")
        if size:
            JOBS[job](driver, SPACINGS_MM[size])
        else:
            measure_contours(driver)


SPACINGS_MM = {"small": 1, "large": 0.5}
JOBS = {
    "hippocampus": measure_hippocampus,
    "brain": measure_brain,
    "cores": measure_cores,
    "patient": measure_patient,
    "training": measure_training,
    "cohort": measure_cohort,
}
PARTS = [*(f"{job}-{size}" for job in JOBS for size in SPACINGS_MM), "contours"]

for part in [argument for argument in sys.argv if argument in PARTS] or PARTS:
    run_part(part)
