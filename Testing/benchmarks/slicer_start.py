"""Measures both modules' start-up time, by loading them into a Slicer started without them.

Slicer --no-splash --python-script THIS
"""

import time
from functools import partial
from pathlib import Path

import qt
import slicer

MODULE_NAMES = ["WaveletSuperquadric", "WarpletContour"]


def measure_load_times(root):
    """Load and open the modules under the repository `root`, print the times, and exit."""
    factory, start = slicer.app.moduleManager().factoryManager(), time.perf_counter()
    for name in MODULE_NAMES:
        factory.registerModule(qt.QFileInfo(str(root / name / f"{name}.py")))
    assert factory.loadModules(MODULE_NAMES)
    print(f"Both modules add {time.perf_counter() - start:.3f} s to the start")
    for name in MODULE_NAMES:
        start = time.perf_counter()
        slicer.util.selectModule(name)
        print(f"Opening {name} for the first time: {time.perf_counter() - start:.2f} s")
    slicer.util.exit()


# Loading a module deletes globals of the running script, so this is deferred until the script ends.
qt.QTimer.singleShot(0, partial(measure_load_times, Path(__file__).resolve().parents[2]))
