"""Studies of a cohort's contours, and their maps on the mean outline."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import slicer

import warplets
from warplets.applications.groups import ContourEffect, ContourStudy
from warplets.reports.colors import create_effect_scale
from waveletshape.core.errors import InputError
from waveletshape.io.atomic import PathLike
from waveletshape.statistics.linear_model import SIGNIFICANCE_LEVEL
from WaveletSuperquadricLib.mrml import views
from WaveletSuperquadricLib.mrml.nodes import Node, addNode, readText
from WaveletSuperquadricLib.mrml.surfaces import showColorBar
from WaveletSuperquadricLib.mrml.tasks import ProgressGenerator, cancellableTask, runInThread

from .curves import extractContour
from .overlays import createRibbon, updateOverlay

_MEAN_OUTLINE_KEY = "MeanOutline"  # saved scenes store this string
_LINE_WIDTH_PIXELS = 6


class ContourGroupLogic:
    """The actions of a study of contours."""

    @cancellableTask
    def groups(
        self, /, sources: PathLike | Iterable[Node], **options: Any
    ) -> ProgressGenerator[ContourStudy]:
        """Run `warplets.groups` with `options` on `sources`: a file, or curves named by case id."""
        if isinstance(sources, str | os.PathLike):
            cases: Any = sources
        else:
            cases = {}
            for node in list[Node](sources):
                if node.GetName() in cases:
                    raise InputError(f"Two curves have the name {node.GetName()}: rename one.")
                cases[node.GetName()] = extractContour(node)
        return runInThread(
            lambda progress: warplets.groups(cases, progress=progress.callback, **options)
        )

    def showGroupMap(self, effect: ContourEffect, onlySignificant: bool = False) -> Node:
        """Colour the mean outline by `effect`, and return its model node.

        With `onlySignificant`, it is white elsewhere.
        """
        modelNodes = slicer.util.getNodesByClass("vtkMRMLModelNode")
        node = next((item for item in modelNodes if readText(item, _MEAN_OUTLINE_KEY)), None)
        node = node or addNode("vtkMRMLModelNode", "Mean outline", **{_MEAN_OUTLINE_KEY: "1"})
        mean, scale = effect.population.mean, create_effect_scale(effect.effect, effect.unit)
        mesh = createRibbon(mean, effect.population.centres, mean.closed)
        values = effect.effect * (not onlySignificant or effect.corrected_p <= SIGNIFICANCE_LEVEL)
        updateOverlay(node, node, mesh, values.repeat(2), scale, _LINE_WIDTH_PIXELS)
        node.SetDisplayVisibility(True)
        showColorBar(node, effect.unit, "%.2g")
        views.fitViewsTo([mesh.vertices])
        return node
