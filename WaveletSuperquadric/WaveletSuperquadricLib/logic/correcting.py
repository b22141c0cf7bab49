"""The actions that correct a result."""

from numpy.typing import ArrayLike

from waveletshape.structures import StructureKey

from ..mrml.nodes import requireNode
from ..mrml.tasks import ProgressGenerator, cancellableTask, runToCompletion
from .corrections import Corrections
from .result import Result
from .resultObserver import getResultObserver


class CorrectionLogic:
    """Boundary points and edits of a result's segments share one undo history."""

    def correct(
        self, result: Result, points: ArrayLike, structure: StructureKey | None = None
    ) -> None:
        """Add boundary `points`, (3,) or (n, 3), to `result`.

        They correct the `structure`, or by default the surface that is nearest to each.
        """
        applyPendingEdits(result).addPoints(points, structure)

    def undo(self, result: Result) -> None:
        """Undo the last change to the boundary points or the voxels of `result`."""
        applyPendingEdits(result).undoStep()

    def redo(self, result: Result) -> None:
        """Redo the last undone change to `result`."""
        applyPendingEdits(result).redoStep()

    def reset(self, result: Result) -> None:
        """Restore the automatic `result`; this can be undone."""
        applyPendingEdits(result).resetResult()

    @cancellableTask
    def synchronize(self) -> ProgressGenerator[None]:
        """Update every result after changes to its nodes, as the panel does by itself."""
        getResultObserver().synchronizeResults()
        for result in Result.listAll():
            yield from Corrections(result).applyEdits()
        getResultObserver().synchronizeResults()


def applyPendingEdits(result: Result) -> Corrections:
    """Bring `result` up to date, and return its corrections. Raise if it was removed."""
    runToCompletion((corrections := Corrections(result)).applyEdits())
    requireNode(result.segmentationNode, "vtkMRMLSegmentationNode", "result")
    return corrections
