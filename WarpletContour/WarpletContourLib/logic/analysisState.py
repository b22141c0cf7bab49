"""The inputs of a curve's analysis, stored on the curve node and saved with the scene."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer

from warplets.io.settings import decode_settings, encode_setting_changes, encode_settings
from warplets.io.spaces import decode_space
from warplets.method.analysis import Analysis
from warplets.method.space import ShapeSpace
from warplets.settings import DEFAULT_WORD_COUNT, Settings
from waveletshape.core.arrays import Array
from waveletshape.io.validation import Record, translate_errors, validate_format
from WaveletSuperquadricLib.mrml import markups
from WaveletSuperquadricLib.mrml.nodes import Node, readText, writeRecord
from WaveletSuperquadricLib.mrml.transforms import toWorkingFrame

from .curves import CURVE_CLASS, extractContour
from .ownership import OWNED_ATTRIBUTES, attachToOwner

# Saved scenes store these strings.
FORMAT, VERSION = "warplets-study", 1
ERROR_VIEW, SEARCH_VIEW, REFERENCE_VIEW, CODEBOOK_VIEW = "error", "similar", "departure", "words"
PICKED_PROTOTYPE = "picked"  # the segment nearest to the picked point's current position
OTHER_CURVES_ROLE = "warpletOthers"  # also searched, and included in the codebook
REFERENCE_CURVES_ROLE = "warpletReferences"
_PICK_ROLE = "warpletPick"
_RECORD_KEY = "Study"

PICK_COLOR = (90, 170, 255)


@dataclass(frozen=True)
class CurveAnalysisState:
    """The settings, view, shape space, picked point and related curves of `curveNode`."""

    curveNode: Node

    @classmethod
    def findAll(cls) -> list[CurveAnalysisState]:
        """Return the state of every curve in the scene that has a stored one."""
        curveNodes = slicer.util.getNodesByClass(CURVE_CLASS)
        return [cls(node) for node in curveNodes if readText(node, _RECORD_KEY)]

    @property
    def recordText(self) -> str:
        """The stored record as JSON, or "" if there is none."""
        return readText(self.curveNode, _RECORD_KEY)

    @property
    def record(self) -> Record:
        """The stored record, with defaults for missing keys."""
        defaults = {
            "format": FORMAT,
            "version": VERSION,
            "view": ERROR_VIEW,
            "words": DEFAULT_WORD_COUNT,
            "settings": encode_settings(Settings(modes=2)),
        }
        with translate_errors(self.curveNode.GetName(), "warplet analysis"):
            record: Record = defaults | json.loads(self.recordText or "{}")
            validate_format(record, FORMAT, VERSION)
            return record

    @property
    def space(self) -> ShapeSpace | None:
        """The trained shape space, if one is in use."""
        with translate_errors(self.curveNode.GetName(), "shape space"):
            return decode_space(spaceRecord) if (spaceRecord := self.record.get("space")) else None

    @property
    def pickNode(self) -> Node | None:
        """The point list that holds the picked point, if it exists."""
        return self.curveNode.GetNodeReference(_PICK_ROLE)

    @property
    def pickedPoint(self) -> Array | None:
        """The picked point (3,) in the curve's working frame, if it is defined."""
        points = markups.getDefinedPoints(self.pickNode) if self.pickNode else np.empty((0, 3))
        return toWorkingFrame(points, self.pickNode, self.curveNode)[0] if len(points) else None

    def getCurves(self, role: str) -> list[Node]:
        """Return the curves in `role`: `OTHER_CURVES_ROLE` or `REFERENCE_CURVES_ROLE`."""
        indices = range(self.curveNode.GetNumberOfNodeReferences(role))
        return list(filter(None, (self.curveNode.GetNthNodeReference(role, i) for i in indices)))

    def setCurves(self, role: str, curveNodes: Sequence[Node]) -> None:
        """Replace the curves in `role` by `curveNodes`, excluding this curve."""
        self.curveNode.RemoveNodeReferenceIDs(role)
        for node in curveNodes:
            if node != self.curveNode:
                self.curveNode.AddNodeReferenceID(role, node.GetID())

    def isDependentOn(self, node: Node) -> bool:
        """Return whether `node` is the curve, its picked point or a related curve."""
        return node in (
            self.curveNode,
            self.pickNode,
            *self.getCurves(OTHER_CURVES_ROLE),
            *self.getCurves(REFERENCE_CURVES_ROLE),
        )

    def ensurePickNode(self) -> Node:
        """Return the point list for the picked point; add it if it does not exist."""
        if not self.pickNode:
            name = f"{self.curveNode.GetName()} picked point"
            color = [channel / 255 for channel in PICK_COLOR]
            node = markups.addPointList(name, color, self.curveNode, **OWNED_ATTRIBUTES)
            node.GetDisplayNode().SetGlyphScale(3)
            node.SetMaximumNumberOfControlPoints(1)
            attachToOwner(node, self.curveNode, _PICK_ROLE)
        return self.pickNode

    def storeRecord(self, record: Record) -> None:
        """Replace the stored record by `record`."""
        writeRecord(self.curveNode, _RECORD_KEY, record)

    def updateRecord(self, changes: Record) -> None:
        """Store the record with `changes`, which are keyed as in saved scenes."""
        self.storeRecord(self.record | changes)

    def updateSettings(self, **changes: Any) -> None:
        """Store `changes` to fields of `Settings`. They are validated by the next analysis."""
        if "points" in changes:  # a stored length would override them
            changes.setdefault("length", None)
        self.updateRecord({"settings": self.record["settings"] | encode_setting_changes(changes)})

    def computeAnalysis(self) -> Analysis:
        """Analyse the curve with the stored settings and shape space."""
        contour, storedSettings = extractContour(self.curveNode), self.record["settings"]
        usesPick = storedSettings["prototype"] == PICKED_PROTOTYPE
        settings = decode_settings(storedSettings | ({"prototype": "mean"} if usesPick else {}))
        analysis = Analysis.from_contour(contour, settings, self.space)
        if usesPick and not analysis.uses_trained_space and (point := self.pickedPoint) is not None:
            index = analysis.find_nearest_segment(contour.to_plane(point))
            return Analysis.from_contour(contour, replace(settings, prototype=index))
        return analysis
