"""Comparing the shapes of a cohort, and showing the maps and modes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from waveletshape.core.errors import InputError
from waveletshape.geometry.mesh import Mesh
from waveletshape.io.atomic import PathLike
from waveletshape.statistics.maps import SIGNIFICANCE_LEVEL, ShapeMap
from waveletshape.statistics.modes import ShapeModes
from waveletshape.statistics.study import Study
from waveletshape.workflows.cohorts import compare_cohort
from waveletshape.workflows.export import Export, export_directory

from ..mrml import views
from ..mrml.nodes import Node, addNode, readText
from ..mrml.surfaces import (
    DIVERGING_NODE_ID,
    createPolyDataWithNormals,
    setMesh,
    setScalarOverlay,
    showColorBar,
)
from ..mrml.tasks import ProgressGenerator, cancellableTask, runInThread, scaleProgress
from .cohorts import CohortLogic
from .result import Result


def listMapKinds(shapeMap: ShapeMap) -> list[str]:
    """Return the kinds of `GroupStudyLogic.showMap` that `shapeMap` has."""
    pNames = [name for name in ("p_tfce", "p_fwe", "p_fdr") if name in shapeMap.arrays]
    return ["effect", "significant", *pNames] if pNames else ["effect"]


class GroupStudyLogic(CohortLogic):
    """The actions of a group analysis, which runs in a subprocess, on all cores."""

    @cancellableTask
    def compare(
        self, /, inputs: PathLike | Iterable[PathLike], out: PathLike, **options: Any
    ) -> ProgressGenerator[Study]:
        """Store all corrections, then run `waveletshape.compare` of `inputs`, `out`, `options`."""
        yield from scaleProgress(self.storeCases.steps(), 0, 0)
        return (
            yield from runInThread(
                lambda progress: compare_cohort(inputs, out, progress=progress, **options)
            )
        )

    @cancellableTask
    def exportDirectory(
        self, source: PathLike, out: PathLike, formats: str | Iterable[str], overwrite: bool = False
    ) -> ProgressGenerator[Export]:
        """Store all corrections, then run `waveletshape.export` with these arguments.

        `source` is a directory of results or a study, and `out` gets it in `formats`; `overwrite`
        replaces edited files there.
        """
        yield from scaleProgress(self.storeCases.steps(), 0, 0)
        return (
            yield from runInThread(
                lambda progress: export_directory(
                    Path(source), Path(out), formats, overwrite=overwrite, progress=progress
                )
            )
        )

    def showMap(self, shapeMap: ShapeMap, kind: str = "effect") -> Node:
        """Colour the mean shape by `shapeMap`, and return its model node.

        `kind` is "effect", "significant" (the effect where it is significant), or one of the p
        values "p_tfce", "p_fwe" and "p_fdr".
        """
        if kind not in listMapKinds(shapeMap):
            raise InputError(f"{shapeMap.name} has no map of the kind '{kind}': use 'effect'.")
        node, p = _showCohortMesh(shapeMap.surface), shapeMap.corrected_p
        if kind.startswith("p_"):
            values = -np.log10(shapeMap.arrays[kind].clip(1e-30))
            setScalarOverlay(node, f"minus_log10_{kind}", values, (0, 3))
            showColorBar(node, "-log10 p")
        else:
            isShown = kind == "effect" or p is None or p <= SIGNIFICANCE_LEVEL
            values, limit = shapeMap.effect * isShown, float(np.abs(shapeMap.effect).max())
            setScalarOverlay(node, "effect_mm", values, (-limit, limit), DIVERGING_NODE_ID)
            showColorBar(node, shapeMap.unit, "%.2g")
        return node

    def showModes(self, modes: ShapeModes, scores: Sequence[float] = ()) -> Node:
        """Show the mean shape displaced along the first `modes` by `scores` standard deviations."""
        node = _showCohortMesh(modes.create_mesh(scores))
        node.GetDisplayNode().SetScalarVisibility(False)
        if legendNode := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node):
            legendNode.SetVisibility(False)
        return node


def _showCohortMesh(mesh: Mesh) -> Node:
    """Show `mesh` in the single cohort model node. It belongs to no scan, so it is 3D only."""
    modelNodes = slicer.util.getNodesByClass("vtkMRMLModelNode")
    node = next((modelNode for modelNode in modelNodes if readText(modelNode, "Study")), None)
    if isNew := node is None:
        node = addNode("vtkMRMLModelNode", "Cohort shape", Study="1")
    setMesh(node, createPolyDataWithNormals(mesh))
    node.CreateDefaultDisplayNodes()
    if isNew or not node.GetDisplayVisibility():
        node.GetDisplayNode().SetColor(0.85, 0.85, 0.85)
        Result.hideAll()
        node.SetDisplayVisibility(True)
        views.fitCamerasTo(mesh.vertices)
    return node
