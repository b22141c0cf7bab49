"""Cohorts: segmenting many scans, and reviewing and correcting their cases."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer

from waveletshape.core import defaults
from waveletshape.core.errors import InputError
from waveletshape.io.atomic import PathLike
from waveletshape.serialization.results_table import TableRow
from waveletshape.workflows.cohorts import segment_cohort
from waveletshape.workflows.stored_results import accept_results

from ..mrml import views
from ..mrml.nodes import isInScene
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread, scaleProgress
from .cohortCases import CohortCase
from .resultObserver import getResultObserver
from .segmentation import SegmentationLogic


class CohortLogic(SegmentationLogic):
    """The cohort actions. Segmentation runs in a subprocess, on all cores."""

    @cancellableTask
    def segmentCohort(
        self,
        /,
        inputs: PathLike | Iterable[PathLike],
        out: PathLike,
        model: PathLike = defaults.MODEL,
        **options: Any,
    ) -> ProgressGenerator[list[TableRow]]:
        """Segment `inputs` into the directory `out`, as `waveletshape.segment_cohort` does.

        `options` are that function's. `model` may also be a name from `models()`.
        """
        modelPath = self.library.list_models().get(str(model), model)
        return runInThread(
            lambda progress: segment_cohort(inputs, out, modelPath, progress=progress, **options)
        )

    @cancellableTask
    def openCase(self, out: PathLike, caseId: str) -> ProgressGenerator[CohortCase]:
        """Store and close the open cases, and show the case `caseId` of the directory `out`."""
        with suppress(InputError):  # a case that cannot be stored stays open
            yield from scaleProgress(self.storeCases.steps(), 0, 0.5)
        openCases = CohortCase.listAll()
        case = yield from scaleProgress(CohortCase.addToScene(Path(out), caseId), 0.5, 1)
        # All in one step, so that the views are rendered once.
        self.showCase(case)
        for openCase in openCases:
            if isInScene(openCase.volumeNode) and not openCase.isModified:
                openCase.removeFromScene()
        if not slicer.mrmlScene.GetFirstNodeByName(caseId):
            case.volumeNode.SetName(caseId)  # it was taken if the same case was open
        getResultObserver().synchronizeResults()
        return case

    @views.pauseRendering()
    def showCase(self, case: CohortCase) -> None:
        """Show the open `case` in its scan's own planes, as Slicer shows a scan that it loads."""
        views.showVolume(case.volumeNode)
        views.alignSlicesWithVolumes()
        self.show(case.result or case.volumeNode)

    @cancellableTask
    def storeCases(self) -> ProgressGenerator[None]:
        """Write the corrections of all open cases to their files, as the panel does by itself."""
        errors = []
        yield from self.synchronize.steps()
        for case in CohortCase.listAll():
            try:
                if isInScene(case.volumeNode) and case.isModified:
                    yield from case.storeCorrections()
            except InputError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    @cancellableTask
    def acceptCases(
        self,
        out: PathLike,
        caseIds: str | Iterable[str],
        side: str | None = None,
        structure: str | None = None,
        *,
        reject: bool = False,
    ) -> ProgressGenerator[list[TableRow]]:
        """Store all corrections, then accept or `reject` the `caseIds` of the directory `out`.

        `side` and `structure` select among their results, as for `waveletshape.accept`.
        """
        yield from scaleProgress(self.storeCases.steps(), 0, 0.5)
        task = writeDecision(Path(out), caseIds, side, structure, reject=reject)
        return (yield from scaleProgress(task, 0.5, 1))


def writeDecision(
    directory: Path,
    caseIds: str | Iterable[str],
    side: str | None = None,
    structure: str | None = None,
    *,
    reject: bool,
) -> ProgressGenerator[list[TableRow]]:
    """Call `accept_results` with `directory`, `caseIds`, `side`, `structure` and `reject`."""
    return runInThread(
        lambda _progress: accept_results(directory, caseIds, side, structure, reject=reject)
    )
