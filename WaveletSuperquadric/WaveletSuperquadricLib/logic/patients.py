"""One patient's percentiles, change, other contrasts and report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

import waveletshape
from waveletshape.clinical.demographics import validate_cells
from waveletshape.clinical.visit import Visit
from waveletshape.core import defaults
from waveletshape.core.errors import InputError
from waveletshape.core.progress import ProgressReporter
from waveletshape.io.atomic import PathLike, check_writable
from waveletshape.io.validation import Record
from waveletshape.serialization.run_records import hash_file
from waveletshape.workflows.inputs import PathsLike, as_paths

from ..mrml import views
from ..mrml.nodes import Node, addNode, readText, requireNode
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread, scaleProgress
from ..mrml.transforms import getWorkingMatrix, requireUnmoved
from ..mrml.volumes import copyVolumeFromNode
from .patientDetails import readPatientCells, storeTypedCells
from .registration import markRegistered
from .result import Result
from .segmentation import SegmentationLogic
from .surfacePreviews import showSurfaceMaps

# These import SciPy, which would delay Slicer's start; each task imports them in its thread.
if TYPE_CHECKING:
    from waveletshape.clinical.change import Change
    from waveletshape.clinical.percentiles import Percentiles
    from waveletshape.clinical.signal import Signal
    from waveletshape.workflows.norms import FittedReference
    from waveletshape.workflows.patient_report import ReferenceLike

_DECISIONS = {"accepted": "accepted", "edited": "corrected"}


class PatientLogic(SegmentationLogic):
    """The results are those of the library's calls of the same names, in the scans' frames."""

    def setPatient(
        self, scan: Node, age: object = None, sex: object = None, date: object = None
    ) -> None:
        """Give `scan` an `age` in years, a `sex` or a `date`. "" restores that of DICOM or BIDS."""
        requireNode(scan, "vtkMRMLScalarVolumeNode", "scan")
        values = {"age": age, "sex": sex, "date": date}
        cells = {field: str(value).strip() for field, value in values.items() if value is not None}
        validate_cells(cells)
        storeTypedCells(scan, cells)

    @cancellableTask
    def computePercentiles(
        self, result: Result, norms: ReferenceLike = None
    ) -> ProgressGenerator[Percentiles]:
        """Score `result` against `norms`, a reference or its file; by default its model's own."""
        createVisit = yield from _prepareVisit(result)

        def scoreVisit(_progress: ProgressReporter) -> Percentiles:
            from waveletshape.workflows.patient_report import compute_percentiles

            return compute_percentiles(createVisit(), norms)

        return (yield from runInThread(scoreVisit, message="Comparing with the controls"))

    def showPercentileMap(self, result: Result, percentiles: Percentiles) -> list[Node]:
        """Colour `result` where its `percentiles` lie outside the range of 95% of the controls."""
        from waveletshape.clinical.percentiles import SURFACE_Z_LIMIT, Z_COLOR_LIMIT

        if not percentiles.surface_z_scores:
            raise InputError(f"There is no map. {percentiles.note}")
        values = {
            result[key].getSurface().node: np.where(np.abs(z) < SURFACE_Z_LIMIT, 0, z)
            for key, z in percentiles.surface_z_scores.items()
        }
        return showSurfaceMaps(values, "z against controls", Z_COLOR_LIMIT)

    @cancellableTask
    def fitNorms(
        self, results: PathLike, out: PathLike, name: str = "", credit: str = ""
    ) -> ProgressGenerator[FittedReference]:
        """Fit a reference with `name` and `credit` to the directory `results`, as `out`."""

        def fitReference(progress: ProgressReporter) -> FittedReference:
            options: dict[str, Any] = {"name": name, "credit": credit}
            return waveletshape.fit_norms(results, out, progress=progress.callback, **options)

        return (yield from runInThread(fitReference))

    @cancellableTask
    def measureChange(
        self, result: Result, earlier: Sequence[Result | Node], *, samePerson: bool = False
    ) -> ProgressGenerator[Change]:
        """Measure the change to `result` from the first of `earlier`: results or scans, in order.

        A scan that has no result of the same model is segmented with it. Scans that seem to be of
        different people raise `InputError`, unless `samePerson` is set.
        """
        createChange = yield from self._prepareChange(result, earlier, samePerson)
        return (yield from runInThread(createChange, 0.5, 1))

    def showChangeMap(self, result: Result, change: Change) -> list[Node]:
        """Colour `result`, the last visit of `change`, by its surfaces' displacement in mm."""
        if not (displacements := change.displacements_mm):
            raise InputError(f"There is no map. {change.note}")
        values = {result[key].getSurface().node: mm for key, mm in displacements.items()}
        return showSurfaceMaps(values, "Displacement (mm)", change.color_limit_mm)

    @cancellableTask
    def measureCohortChange(
        self, /, inputs: PathsLike, out: PathLike, model: str = defaults.MODEL, **options: Any
    ) -> ProgressGenerator[list[Record]]:
        """Run `waveletshape.measure_cohort_change` on `inputs`, `out` and its `options`.

        `model` is a name from `models()`.
        """
        arguments = as_paths(inputs), out, self.library.get_model_path(model)
        return (
            yield from runInThread(
                lambda progress: waveletshape.measure_cohort_change(
                    *arguments, progress=progress.callback, **options
                )
            )
        )

    @cancellableTask
    def measureSignal(
        self, result: Result, scan: Node, *, samePerson: bool = False
    ) -> ProgressGenerator[Signal]:
        """Register `scan`, another contrast of the visit of `result`, and measure its signal.

        `scan` gets a new parent transform, and is shown with the outlines. `samePerson` is as for
        `measureChange`.
        """
        createVisit = yield from _prepareVisit(result)
        createSignal = yield from _prepareSignal(result, scan, samePerson)
        matrices = {node: getWorkingMatrix(node) for node in (result.volumeNode, scan)}
        signal = yield from runInThread(lambda progress: createSignal(createVisit(), progress))
        for node, matrix in matrices.items():
            requireUnmoved(node, matrix)
        reference: Node = result.volumeNode
        transformNode = scan.GetParentTransformNode()
        if not (transformNode and readText(transformNode, "Registration")):
            name = f"{scan.GetName()} registration"
            transformNode = addNode("vtkMRMLLinearTransformNode", name, Registration="rigid")
        matrix = np.linalg.inv(matrices[reference]) @ signal.transform @ matrices[scan]
        transformNode.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
        if reference.GetParentTransformNode() != transformNode:
            transformNode.SetAndObserveTransformNodeID(reference.GetTransformNodeID())
        scan.SetAndObserveTransformNodeID(transformNode.GetID())
        markRegistered(scan, reference)
        self.show(result)
        views.showVolume(scan)
        return signal

    @cancellableTask
    def writeReport(
        self,
        result: Result,
        path: PathLike,
        earlier: Sequence[Result | Node] = (),
        otherScans: Sequence[Node] = (),
        *,
        norms: ReferenceLike = None,
        samePerson: bool = False,
        identifiers: bool = False,
    ) -> ProgressGenerator[Path]:
        """Write a PDF on `result` to `path`, with its change since `earlier` and its `otherScans`.

        `norms` and `samePerson` are as above. Names and dates appear only with `identifiers`.
        """
        check_writable(path)
        createSignals = []
        for scan in otherScans:
            createSignals.append((yield from _prepareSignal(result, scan, samePerson)))
        createChange = None
        if earlier:
            createChange = yield from self._prepareChange(result, earlier, samePerson)
        createVisit = yield from _prepareVisit(result)

        def writeDocument(progress: ProgressReporter) -> Path:
            from waveletshape.workflows.patient_report import write_report

            change = createChange(progress.select_range(0, 0.5)) if createChange else None
            visit = change.visits[-1] if change else createVisit()
            signals = [
                createSignal(visit, signalProgress)
                for createSignal, signalProgress in progress.select_range(0.5, 0.8).split_over(
                    createSignals
                )
            ]
            progress.update(0.8, "Drawing the report")
            write_report(change or visit, path, norms, signals, identifiers=identifiers)
            return Path(path)

        return (yield from runInThread(writeDocument, 0.5 if earlier else 0, 1))

    def _prepareChange(
        self, result: Result, earlier: Sequence[Result | Node], samePerson: bool
    ) -> ProgressGenerator[Callable[[ProgressReporter], Change]]:
        """Read the scene, and return the function that measures the change in a worker thread."""
        factories = []
        for item in earlier:
            other = yield from scaleProgress(self._findOrSegment(item, result), 0, 0.5)
            if other.volumeNode == result.volumeNode:
                raise InputError("The earlier scan is this scan: choose another visit's.")
            factories.append((yield from _prepareVisit(other)))
        factories.append((yield from _prepareVisit(result)))

        def createChange(progress: ProgressReporter) -> Change:
            progress.update(0, "Comparing the scans")
            visits = [createVisit() for createVisit in factories]
            return waveletshape.measure_change(
                visits, same_person=samePerson, progress=lambda p: progress.update(*p)
            )

        return createChange

    def _findOrSegment(self, item: Result | Node, like: Result) -> ProgressGenerator[Result]:
        """Return `item`, or its newest or a new result of the model that made `like`."""
        if isinstance(item, Result):
            return item
        model = like.structure, like.modelDigest
        for other in reversed(Result.listAll()):
            if other.volumeNode == item and (other.structure, other.modelDigest) == model:
                return other
        for name, path in self.library.list_models().items():
            if hash_file(path) == like.modelDigest:
                other = yield from self.segment.steps(item, name)
                self.show(like)
                return other
        raise InputError(
            f"The model of {like.segmentationNode.GetName()} is not in the library: "
            "segment both scans with one model."
        )


def _prepareVisit(result: Result) -> ProgressGenerator[Callable[[], Visit]]:
    """Read `result`, and return the function that makes its visit in a worker thread."""
    requireNode(result.segmentationNode, "vtkMRMLSegmentationNode", "result")
    image = yield from scaleProgress(copyVolumeFromNode(result.volumeNode), 0, 0)
    requireNode(result.segmentationNode, "vtkMRMLSegmentationNode", "result")
    cells = readPatientCells(result.volumeNode)
    arguments = result.toSegmentation(image), result.modelName, result.modelDigest, cells
    decisions = {
        s.structureId: _DECISIONS[s.status] for s in result.sides if s.status in _DECISIONS
    }

    def createVisit() -> Visit:
        from waveletshape.workflows.visits import create_visit

        return replace(create_visit(*arguments), decisions=decisions)

    return createVisit


def _prepareSignal(
    result: Result, scan: Node, samePerson: bool
) -> ProgressGenerator[Callable[[Visit, ProgressReporter], Signal]]:
    """Read `scan`, and return the function that measures a visit in it, in a worker thread."""
    if scan == result.volumeNode:
        raise InputError("That is the segmented scan: choose another contrast of its visit.")
    image = yield from scaleProgress(copyVolumeFromNode(scan), 0, 0)

    def createSignal(visit: Visit, progress: ProgressReporter) -> Signal:
        from waveletshape.workflows.signal import measure_other_scan

        return measure_other_scan(visit, image, same_person=samePerson, progress=progress)

    return createSignal
