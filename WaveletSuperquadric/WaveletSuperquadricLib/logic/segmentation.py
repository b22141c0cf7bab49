"""Segmenting scans, and showing their results."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.core import defaults
from waveletshape.core.arrays import Array
from waveletshape.core.progress import Progress, ProgressReporter
from waveletshape.io.atomic import PathLike
from waveletshape.models.model import Model
from waveletshape.segmentation.result import Segmentation
from waveletshape.serialization.run_records import hash_file
from waveletshape.structures import DEFAULT_STRUCTURE_NAME, StructureKey
from waveletshape.workflows.library import Library
from waveletshape.workflows.segment import segment_images

from ..mrml import views
from ..mrml.nodes import Node, isInScene, requireNode
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread, scaleProgress
from ..mrml.transforms import getWorkingMatrix, requireUnmoved, toWorkingFrame
from ..mrml.volumes import copyVolumeFromNode
from . import caseReview
from .correcting import CorrectionLogic
from .result import Result
from .resultDisplay import hideUnattachedSurfaces
from .resultObserver import getResultObserver
from .surfacePreviews import previewIterates


class SegmentationLogic(CorrectionLogic):
    """The actions that make and show results."""

    library: Library

    @cancellableTask
    def segment(
        self,
        /,
        volumeNode: Node,
        model: Model | PathLike | None = defaults.MODEL,
        at: ArrayLike | None = None,
        side: str | None = None,
        **options: Any,
    ) -> ProgressGenerator[Result]:
        """Segment the scan `volumeNode` and show the result; if every structure fails, raise.

        `model`, `at`, `side` and `options` are as for `track`.
        """
        (result,) = yield from self.track.steps([volumeNode], model, at, side, **options)
        return result

    @cancellableTask
    def track(
        self,
        volumeNodes: Sequence[Node],
        model: Model | PathLike | None = defaults.MODEL,
        at: ArrayLike | None = None,
        side: str | None = None,
        *,
        box: ArrayLike | None = None,
        edges: bool = False,
        watch: bool = False,
    ) -> ProgressGenerator[list[Result]]:
        """Track the structures through the scans `volumeNodes`, and show the first result.

        `model` is a name from `models()`, a .wsm file, a `Model`, or None for edges alone. `at`,
        `side`, `box` and `edges` are as in `waveletshape.segment`. `watch` shows each iterate.
        """
        for node in volumeNodes or [None]:
            requireNode(node, "vtkMRMLScalarVolumeNode", "scan")
        firstNode, matrices = volumeNodes[0], [getWorkingMatrix(node) for node in volumeNodes]
        if at is not None:
            at = toWorkingFrame(np.reshape(at, (1, 3)), None, firstNode)[0]
        if box is not None:
            box = toWorkingFrame(np.reshape(box, (2, 3)), None, firstNode)
        images, library = [], self.library
        for copyTask in [copyVolumeFromNode(node) for node in volumeNodes]:
            yield Progress(0, "Reading the scan")
            images.append((yield from scaleProgress(copyTask, 0, 0)))

        def segmentImages(progress: ProgressReporter) -> tuple[list[Segmentation], str]:
            progress.update(0, "Reading the model")
            loaded = (
                model if model is None or isinstance(model, Model) else library.load_model(model)
            )
            segmentations = segment_images(
                images,
                loaded,
                seed_point=at,
                side=side,
                box=box,
                edges=edges,
                require_shape=True,
                progress=progress,
            )
            return segmentations, loaded.name if loaded else DEFAULT_STRUCTURE_NAME

        with previewIterates(firstNode, enabled=watch) as showShape:
            segmentations, name = yield from runInThread(
                segmentImages, 0.05, 0.95, onShape=showShape
            )
        provenance = {"model": "edges"} if model is None else {}
        if model is not None and not isinstance(model, Model):
            path = library.list_models().get(str(model))
            provenance["model"] = str(model) if path else Path(model).stem
            provenance["model_digest"] = hash_file(path or Path(model))
        with views.pauseRendering():  # every added node would render all views
            task = _addResults(segmentations, name, volumeNodes, matrices, provenance)
            results = yield from scaleProgress(task, 0.95, 1)
            if isInScene(results[0].segmentationNode):
                self.show(results[0])
        return results

    def results(self) -> list[Result]:
        """Return every result in the scene, oldest first and up to date."""
        self.synchronize()
        return Result.listAll()

    @views.pauseRendering()
    def show(self, target: Result | Node, key: StructureKey | None = None) -> None:
        """Show `target`, a result or a scan, in the views, and hide the results of other scans.

        For a result, the slices pass through the structure `key`, by default its first.
        """
        caseReview.closeCase()
        getResultObserver().synchronizeResults()
        if isinstance(target, Result):
            target.showInViews(key)
        else:
            views.showVolume(target, fit=True)
            hideUnattachedSurfaces()
        getResultObserver().synchronizeResults()


def _addResults(
    segmentations: Sequence[Segmentation],
    name: str,
    volumeNodes: Sequence[Node],
    matrices: Sequence[Array],
    provenance: dict[str, str],
) -> ProgressGenerator[list[Result]]:
    """Add all of `segmentations` or none. `matrices` are the scans' working frames at the start."""
    results: list[Result] = []
    try:
        for segmentation, node, matrix in zip(segmentations, volumeNodes, matrices, strict=True):
            requireUnmoved(node, matrix)
            results.append((yield from Result.addToScene(segmentation, name, node, **provenance)))
            yield Progress(1)  # adding and showing in one step would block the GUI too long
    except BaseException:
        for result in results:
            if isInScene(result.segmentationNode):
                result.removeFromScene()
        raise
    return results
