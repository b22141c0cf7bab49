"""The scan and the result that are selected in the panel."""

from ..mrml.nodes import Node
from ..mrml.parameters import ModuleParameters
from .result import Result


class ScanParameters(ModuleParameters):
    """The parameters of the WaveletSuperquadric module.

    `modelName` is the chosen model, and `structureName` the structure selected in the table. They
    belong to no scene. `isDragging` is true while a boundary point is dragged.
    """

    def __init__(self, moduleName: str, modelName: str) -> None:
        super().__init__(moduleName)
        self.modelName, self.isDragging = modelName, False
        self.structureName: str | None = None

    @property
    def scan(self) -> Node | None:
        """The selected volume node."""
        return self.getNode("Scan")

    @property
    def result(self) -> Result | None:
        """The selected scan's selected result, or else its newest. A visible one prevails."""
        results, selected = reversed(self.listResults()), Result(self.getNode("Result"))
        return max(results, key=lambda result: (result.visible, result == selected), default=None)

    def listResults(self) -> list[Result]:
        """Return the selected scan's results; one whose scan was deleted belongs to no other."""
        return [result for result in Result.listAll() if result.volumeNode == self.scan]
