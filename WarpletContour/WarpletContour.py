"""The WarpletContour module: the classes that Slicer instantiates by name.

Slicer runs this file at every start, so the libraries are imported lazily.
"""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class WarpletContour(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Warplet Contour")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Shape Analysis")]
        parent.dependencies = ["Markups", "Models", "Plots", "WaveletSuperquadric"]
        parent.contributors = ["The WaveletShape contributors"]
        parent.helpText = _(
            "Analyses the local shape of a curve while you edit it. Draw it on a slice, or take "
            "the outline of a segment. View its modes, search for similar pieces, compare it "
            "with a reference, or cluster its folds. For research only; not a medical device. "
            'Read <a href="{url}">the manual</a>.'
        ).format(url=(Path(__file__).resolve().parents[1] / "docs/user/contours.md").as_uri())
        parent.acknowledgementText = _(
            "The method is that of A. Bhalerao and R. Wilson, Local Shape Modelling Using Warplets."
        )


class WarpletContourWidget(ScriptedLoadableModuleWidget):
    """Delegates Slicer's widget hooks to the panel."""

    def setup(self) -> None:
        """Create the logic and the panel."""
        from WarpletContourLib.logic.moduleLogic import WarpletContourLogic
        from WarpletContourLib.panels.panel import Panel
        from WaveletSuperquadricLib.widgets.manual import connectHelpLinks

        super().setup()
        connectHelpLinks()
        self.logic = WarpletContourLogic()
        self.panel = Panel(self.layout, self.logic)

    def enter(self) -> None:
        """Start refreshing the panel."""
        self.panel.enter()

    def exit(self) -> None:
        """Stop refreshing the panel, and end place mode."""
        self.panel.exit()

    def cleanup(self) -> None:
        """Remove the panel's observers."""
        self.panel.cleanup()


class WarpletContourTest(ScriptedLoadableModuleTest):
    """End-to-end tests of the real panel. They clear the scene, and need no download."""

    def runTest(self) -> None:
        """Run every scenario."""
        from WarpletContourLib.selftest.scenarios import SCENARIOS
        from WaveletSuperquadricLib.selftest.driver import Driver, drivePanel

        for scenario in SCENARIOS:
            self.delayDisplay(scenario.__doc__)
            with drivePanel(slicer.util.getModuleWidget("WarpletContour"), Driver) as driver:
                scenario(driver)
        self.delayDisplay(_("All tests passed."))


def __getattr__(name: str) -> Any:
    """Import the logic class lazily, when `name` is "WarpletContourLogic"."""
    if name == "WarpletContourLogic":
        from WarpletContourLib.logic.moduleLogic import WarpletContourLogic

        return WarpletContourLogic
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
