"""The scenarios, each from an empty scene. Each one's docstring is displayed first."""

from collections.abc import Callable

from . import (
    cohortScenarios,
    patientScenarios,
    readingScenarios,
    resultScenarios,
    segmentScenarios,
    shapeScenarios,
    trainingScenarios,
)
from .scanDriver import ScanDriver

SCENARIOS: tuple[Callable[[ScanDriver], None], ...] = (
    segmentScenarios.segmentSampleHead,
    segmentScenarios.segmentFromSeedPoint,
    segmentScenarios.segmentAndTrackByEdges,
    segmentScenarios.cancelAndFailSegmentation,
    resultScenarios.showAnotherPatient,
    resultScenarios.chooseAnotherPatient,
    resultScenarios.transformScan,
    resultScenarios.segmentScaledScan,
    resultScenarios.editSegment,
    resultScenarios.removeSegmentAndScan,
    resultScenarios.hideOneSide,
    resultScenarios.correctWithParts,
    resultScenarios.fileResultsUnderTheirPatients,
    resultScenarios.correctAndReloadScene,
    readingScenarios.readTable,
    readingScenarios.chooseStructureInTable,
    readingScenarios.showUncertainty,
    readingScenarios.alignViewsAndCompareSides,
    patientScenarios.assessOnePatient,
    patientScenarios.fitAndLoadReference,
    trainingScenarios.trainAndExportModel,
    trainingScenarios.importCasesFromFiles,
    shapeScenarios.fitManualSegment,
    shapeScenarios.fitPointsAndContours,
    shapeScenarios.exploreSurface,
    cohortScenarios.segmentAndCompareCohort,
)
