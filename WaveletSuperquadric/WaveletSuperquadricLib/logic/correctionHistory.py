"""The undo history of a result's boundary points and manual edits.

Slicer's scene undo is off, so the history is stored in the result's record. Each of these keys has
an item for every state: "points"; "grips" (vertex indices); "targets" (indices into the record's
structures, or -1); "edits" (keys of `manualEdits` by such an index); and "digests" (of all the
segments). "step" is the index of the current state.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from waveletshape.io.validation import Record, translate_errors
from waveletshape.workflows.correct import BoundaryPoints

from .manualEdits import removeEdits

if TYPE_CHECKING:
    from .result import Result

_MAX_STATE_COUNT = 100
_POINT_KEYS = ("points", "grips", "targets")
# An empty index list means all -1.
_DEFAULT_STATE: Record = {"points": [], "grips": [], "targets": [], "edits": {}, "digests": ""}


@dataclass(frozen=True)
class CorrectionHistory:
    """The history of `result`. Here `BoundaryPoints.shape_indices` index `Result.sides`."""

    result: Result

    @property
    def currentPoints(self) -> BoundaryPoints:
        """The points of the current state, in the frame of the result's shapes."""
        with translate_errors(self.result.segmentationNode.GetName(), "result"):
            return BoundaryPoints.from_lists(*map(self._readCurrent, _POINT_KEYS))

    @property
    def currentEditKeys(self) -> dict[int, str]:
        """The key of each edited side's `ManualEdit` in the current state, by its index."""
        with translate_errors(self.result.segmentationNode.GetName(), "result"):
            return {int(index): key for index, key in self._readCurrent("edits").items()}

    def canMove(self, offset: int) -> bool:
        """Return whether there is a state at `offset` from the current one."""
        return 0 <= self._step + offset < len(self._readStates("points"))

    def moveBy(self, offset: int) -> None:
        """Make the state at `offset` the current one."""
        self.result.updateRecord(step=self._step + offset)

    def findOffset(self, digest: str) -> int | None:
        """Return the offset of the nearest other state whose segments had that `digest`, if any."""
        offsets = [i - self._step for i, d in enumerate(self._readStates("digests")) if d == digest]
        return min(filter(None, offsets), key=abs, default=None)

    def storeDigest(self, digest: str) -> None:
        """Record the `digest` of the segments in the current state."""
        digests = [*self._readStates("digests")]
        digests[self._step] = digest
        self.result.updateRecord(digests=digests)

    def pushState(self, points: BoundaryPoints, editKeys: Mapping[int, str]) -> None:
        """Make `points` and `editKeys` the current state, and discard any later ones."""
        arrays = points.positions, points.vertex_indices, points.shape_indices
        state = {key: array.tolist() for key, array in zip(_POINT_KEYS, arrays, strict=True)}
        states = {
            key: [*self._readStates(key)[: self._step + 1], value][-_MAX_STATE_COUNT:]
            for key, value in (_DEFAULT_STATE | state | {"edits": dict(editKeys)}).items()
        }
        self.result.updateRecord(**states, step=len(states["points"]) - 1)
        retainedKeys = {key for keys in states["edits"] for key in keys.values()}
        removeEdits(self.result.segmentationNode, retainedKeys)

    @property
    def _step(self) -> int:
        return int(self.result.record.get("step", 0))

    def _readStates(self, key: str) -> list[Any]:
        record = self.result.record
        return record.get(key) or [_DEFAULT_STATE[key]] * len(record.get("points", [[]]))

    def _readCurrent(self, key: str) -> Any:
        return self._readStates(key)[self._step]
