import sys

import pytest

from host import application
from WarpletContourLib.logic.moduleLogic import WarpletContourLogic
from WarpletContourLib.selftest.scenarios import SCENARIOS
from WaveletSuperquadricLib.selftest.driver import Driver, drivePanel


@pytest.fixture
def driver():
    with drivePanel(application.open_module("WarpletContour"), Driver) as driver:
        yield driver


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_self_test_scenario(driver, scenario):
    """The scenarios contain the assertions, and also run in the real application."""
    scenario(driver)


def test_logic_class_is_importable_from_the_module(driver):
    assert sys.modules["WarpletContour"].WarpletContourLogic is WarpletContourLogic
