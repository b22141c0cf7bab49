import pytest

from host.availability import can_import, create_skip_hook

REQUIRED_MODULES = ("slicer", "PyQt5.QtWidgets")
pytest_pycollect_makemodule = create_skip_hook(*REQUIRED_MODULES)

if can_import(*REQUIRED_MODULES):
    from host import application
    from host.fixtures import scene  # noqa: F401

    application.start_application()


@pytest.fixture
def driver():
    from WaveletSuperquadricLib.selftest.driver import drivePanel
    from WaveletSuperquadricLib.selftest.scanDriver import ScanDriver

    with drivePanel(application.open_module("WaveletSuperquadric"), ScanDriver) as driver:
        yield driver
