import pytest

import waveletshape
from host.availability import can_import, create_skip_hook

pytest_pycollect_makemodule = create_skip_hook("slicer")

if can_import("slicer"):
    from host.fixtures import scene  # noqa: F401
    from WaveletSuperquadricLib.logic.moduleLogic import WaveletSuperquadricLogic
    from WaveletSuperquadricLib.logic.result import Result
    from WaveletSuperquadricLib.mrml.tasks import runToCompletion
    from WaveletSuperquadricLib.mrml.volumes import addVolumeNode


@pytest.fixture
def logic(tmp_path):
    return WaveletSuperquadricLogic(tmp_path / "library")


@pytest.fixture
def scan(held_out_scan):
    return addVolumeNode(held_out_scan[0], "scan")


@pytest.fixture(scope="session")
def held_out_segmentation(held_out_scan, phantom_model):
    return waveletshape.segment(held_out_scan[0], phantom_model)


@pytest.fixture
def result(logic, scan, held_out_segmentation):
    result = runToCompletion(Result.addToScene(held_out_segmentation, "bean", scan))
    logic.show(result)
    return result
