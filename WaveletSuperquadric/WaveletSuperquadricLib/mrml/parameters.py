"""A panel's selections, stored in its module's parameter node."""

from .nodes import Node, getSingletonNode


class ModuleParameters:
    """Node references by role and strings by name; saved with the scene, cleared when it closes."""

    def __init__(self, moduleName: str) -> None:
        self._moduleName = moduleName

    def getNode(self, role: str) -> Node | None:
        """Return the node that is referenced under `role`, if any."""
        return self._parameterNode.GetNodeReference(role)

    def setNode(self, role: str, node: Node | None) -> None:
        """Reference `node` under `role`; None clears the reference."""
        self._parameterNode.SetNodeReferenceID(role, node and node.GetID())

    def getText(self, name: str) -> str:
        """Return the parameter `name`, or "" if it is not set."""
        return str(self._parameterNode.GetParameter(name))

    def setText(self, name: str, text: str) -> None:
        """Set the parameter `name` to `text`."""
        self._parameterNode.SetParameter(name, text)

    @property
    def _parameterNode(self) -> Node:
        return getSingletonNode("vtkMRMLScriptedModuleNode", self._moduleName)
