"""The module's logic class. Each of its base classes has the actions of one job."""

from pathlib import Path

import slicer

from waveletshape.io.atomic import PathLike
from waveletshape.workflows.library import Library

from .fitting import FittingLogic
from .groupStudies import GroupStudyLogic
from .patients import PatientLogic
from .reading import ReadingLogic
from .resultObserver import getResultObserver
from .surfacePreviews import SurfacePreviewLogic
from .training import TrainingLogic

LIBRARY_SETTING = "WaveletShape/Library"


class WaveletSuperquadricLogic(
    ReadingLogic,
    PatientLogic,
    TrainingLogic,
    FittingLogic,
    SurfacePreviewLogic,
    GroupStudyLogic,
):
    """Segment, correct, accept, train and fit, with no widget.

        logic = WaveletSuperquadricLogic()
        result = logic.segment(volumeNode)
        logic.correct(result, [-33, -20, -12])
        logic.accept(result, "my hippocampus")
        modelName = logic.train("my hippocampus")

    Points are world RAS in mm. A long action is also a progress generator, as in
    `logic.train.steps(name)`; closing that cancels it, and leaves no nodes.
    `library` is the directory of case sets and models, by default the one set in the panel.
    """

    def __init__(self, library: PathLike | None = None) -> None:
        self.library = Library(Path(library) if library else getLibraryDirectory())
        getResultObserver().synchronizeResults()


def getLibraryDirectory() -> Path:
    """Return the directory of the library that is set in the panel."""
    return Path(slicer.util.settingsValue(LIBRARY_SETTING, str(Path.home() / "WaveletShape")))
