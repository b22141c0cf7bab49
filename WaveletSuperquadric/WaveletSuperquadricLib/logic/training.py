"""Sets of accepted cases, and the models that are trained on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from waveletshape.core.errors import InputError
from waveletshape.core.parsing import parse_label_value
from waveletshape.image.volume import Volume
from waveletshape.io.atomic import PathLike
from waveletshape.priors.prior import Prior
from waveletshape.structures import StructureKey
from waveletshape.workflows.case_sets import AcceptedCase
from waveletshape.workflows.library import Library
from waveletshape.workflows.train import (
    LabelSelection,
    TrainingSettings,
    Validation,
    accept_labels,
    cross_validate_model,
    import_cases,
    train_into_library,
)

from ..mrml import segments
from ..mrml.nodes import Node, readText
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread, scaleProgress
from ..mrml.transforms import applyAffine, getWorkingMatrix
from ..mrml.volumes import copyVolumeFromNode
from . import caseReview
from .correcting import applyPendingEdits
from .result import Result, ResultSide
from .resultPlacement import isAligned


class TrainingLogic:
    """The actions on the library of case sets and models."""

    library: Library

    @cancellableTask
    def accept(
        self, result: Result, setName: str, side: StructureKey | None = None
    ) -> ProgressGenerator[list[AcceptedCase]]:
        """Add the current segments of `result` to the set `setName`.

        `side` selects some: a side, a structure's name, or a (name, side) pair. A set trains one
        structure, so the selected segments must have one name.
        """
        applyPendingEdits(result)
        resultSides, cases = _selectSides(result, side), []
        nodes, count = (result.volumeNode, result.segmentationNode), len(resultSides)
        for index, resultSide in enumerate(resultSides):
            task = self.acceptSegment.steps(*nodes, resultSide.segmentId, setName, resultSide.side)
            cases.append((yield from scaleProgress(task, index / count, (index + 1) / count)))
        return cases

    @cancellableTask
    def acceptSegment(
        self,
        volumeNode: Node,
        segmentationNode: Node,
        segment: str | None,
        setName: str,
        side: str | None = None,
    ) -> ProgressGenerator[AcceptedCase]:
        """Add any `segment` of `segmentationNode`, by name or ID, to the set `setName`.

        `volumeNode` is its scan. Give `side` for a paired structure.
        """
        caseSet, copyTask = self.library.get_case_set(setName), copyVolumeFromNode(volumeNode)
        if caseReview.isUnderReview(volumeNode):
            raise InputError(
                f"{volumeNode.GetName()} is a crop of a stored case: "
                "to change the case, accept its whole scan again."
            )
        segmentId, resultSide = segments.findSegment(segmentationNode, segment), None
        if readText(segmentationNode, "Result"):
            _requireResultOfScan(result := Result(segmentationNode), volumeNode)
            resultSide = next((s for s in result.sides if s.segmentId == segmentId), None)
        labels, values = segments.extractSegmentMask(segmentationNode, segmentId, volumeNode), None
        if resultSide:
            labels, values = _labelBySubregion(resultSide, labels, volumeNode)
        fingerprint = segments.readSegment(segmentationNode, segmentId).fingerprint
        image = yield from scaleProgress(copyTask, 0, 0)
        case = yield from runInThread(
            lambda progress: accept_labels(caseSet, image, labels, values, side, progress=progress)
        )
        if resultSide:
            resultSide.updateEntry(accepted=fingerprint)
        return case

    @cancellableTask
    def importCases(
        self,
        source: PathLike,
        setName: str,
        label: Sequence[int | str] | None = None,
        side: str | None = None,
        mirrorLabel: Sequence[int | str] | None = None,
    ) -> ProgressGenerator[list[AcceptedCase]]:
        """Add the labelled scans of the table or directory `source` to the set `setName`.

        `label`, `side` and `mirrorLabel` are as in `waveletshape.train`. After an error or a
        cancellation the cases so far remain, and importing again adds only the rest.
        """
        caseSet, labels = (
            self.library.get_case_set(setName),
            LabelSelection(label, side, mirrorLabel),
        )
        return (
            yield from runInThread(
                lambda progress: import_cases(caseSet, source, labels, progress=progress)
            )
        )

    def caseSets(self) -> list[str]:
        """Return the names of the library's sets."""
        return self.library.list_set_names()

    def cases(self, setName: str) -> list[AcceptedCase]:
        """Return the cases of the set `setName`."""
        return self.library.get_case_set(setName).list_cases()

    def shapePrior(self, setName: str) -> Prior | None:
        """Return the prior of the current cases of the set `setName`, or None if it is empty."""
        shapeModel = self.library.get_case_set(setName).build_shape_model()
        return shapeModel.prior if shapeModel else None

    def reviewCase(self, case: AcceptedCase) -> Node:
        """Replace the case under review by `case`, and return its segmentation node."""
        return caseReview.showCase(case)

    def removeCase(self, case: AcceptedCase) -> None:
        """Delete `case` from its set."""
        case.delete_file()

    @cancellableTask
    def train(self, setName: str, effort: float = 1.0, seed: int = 0) -> ProgressGenerator[str]:
        """Train a model on the set `setName`, store it in the library, and return its name.

        `effort` and `seed` are as in `waveletshape.train`.
        """
        library = self.library
        return runInThread(
            lambda progress: train_into_library(library, setName, effort, seed, progress=progress)
        )

    @cancellableTask
    def crossValidate(
        self, setName: str, folds: int | None = None, effort: float = 1.0, seed: int = 0
    ) -> ProgressGenerator[Validation]:
        """Cross-validate `train` of the set `setName`, with `effort` and `seed`.

        `folds` defaults to five, or to the number of subjects if that is smaller.
        """
        caseSet = self.library.get_case_set(setName)
        settings = TrainingSettings(effort=effort, seed=seed)
        return (
            yield from runInThread(
                lambda progress: cross_validate_model(caseSet, folds, settings, progress=progress)
            )
        )

    def models(self) -> list[str]:
        """Return the names of the shipped models and of the library's."""
        return list(self.library.list_models())

    def loadModel(self, path: PathLike) -> str:
        """Copy the .wsm file `path` into the library, and return its name there."""
        return self.library.add_model(path)

    def saveModel(self, name: str, path: PathLike) -> None:
        """Write the model `name`, one of `models()`, to the .wsm file `path`."""
        self.library.export_model(name, path)


def _selectSides(result: Result, key: StructureKey | None) -> list[ResultSide]:
    resultSides = [
        resultSide
        for resultSide in result.sides
        if resultSide.volumeMm3 and key in (None, resultSide.structureId, *resultSide.structureId)
    ]
    resultName = result.segmentationNode.GetName()
    if not resultSides:
        selection = "" if key is None else f" for side={key!r}"
        raise InputError(
            f"{resultName} has no segment to accept{selection}: segment the scan again."
        )
    if len(names := dict.fromkeys(resultSide.structure for resultSide in resultSides)) > 1:
        raise InputError(
            f"{resultName} has the structures {', '.join(names)}, and a set holds one: "
            "accept each by its name, into a separate set."
        )
    return resultSides


def _requireResultOfScan(result: Result, volumeNode: Node) -> None:
    name = result.segmentationNode.GetName()
    if result.volumeNode != volumeNode:
        raise InputError(
            f"{name} is not a result of {volumeNode.GetName()}: use the scan that was segmented."
        )
    applyPendingEdits(result)
    if not isAligned(result):
        raise InputError(f"The scan of {name} was resampled or replaced: segment it again.")


def _labelBySubregion(
    side: ResultSide, mask: Volume, scan: Node
) -> tuple[Volume, list[int] | None]:
    """Label `mask`, in the working frame of `scan`, by the subregions of `side`, if it has any.

    Returns the label map and the label values, which encode the subregions' names.
    """
    if not (subregions := side.subregions):
        return mask, None
    labelValues = [parse_label_value(name) for name in subregions.names]
    toShape = np.linalg.inv(getWorkingMatrix(scan) @ side.result.shapeToScan)
    points = applyAffine(toShape, mask.to_world(np.argwhere(mask.voxels)))
    voxels = np.zeros(mask.voxels.shape, np.int32)
    voxels[mask.voxels > 0] = np.take(labelValues, subregions.labels.sample_nearest(points))
    return replace(mask, voxels=voxels), labelValues
