"""Test doubles of the CTK and qMRML widgets that the panels use, limited to their real API."""

import slicer
from PyQt5.QtCore import QObject, pyqtProperty, pyqtSignal
from PyQt5.QtWidgets import QGroupBox, QWidget


def create_property(value_type, name, default, signal=None):
    """Return a Qt property `name` that stores its value, and emits `signal` if given."""

    def set_value(self, value):
        self.__dict__[f"_{name}"] = value
        if signal:
            getattr(self, signal).emit(value)

    return pyqtProperty(value_type, lambda self: self.__dict__.get(f"_{name}", default), set_value)


class ctkCollapsibleButton(QWidget):
    contentsCollapsed = pyqtSignal(bool)
    text = create_property(str, "text", "")
    collapsed = create_property(bool, "collapsed", False, "contentsCollapsed")


class ctkCollapsibleGroupBox(QGroupBox):
    collapsed = create_property(bool, "collapsed", False)


class ctkSliderWidget(QWidget):
    valueChanged = pyqtSignal(float)
    minimum = create_property(float, "minimum", 0.0)
    maximum = create_property(float, "maximum", 99.0)
    decimals = create_property(int, "decimals", 2)
    singleStep = create_property(float, "singleStep", 1.0)
    suffix = create_property(str, "suffix", "")
    _value = 0.0

    def _set_value(self, value):
        value = round(min(max(value, self.minimum), self.maximum), self.decimals)
        if value != self._value:
            self._value = value
            self.valueChanged.emit(value)

    value = pyqtProperty(float, lambda self: self._value, _set_value)


class qMRMLSortFilterProxyModel(QObject):
    modelReset = pyqtSignal("QStringList")
    hiddenNodeIDs = create_property("QStringList", "hiddenNodeIDs", [], "modelReset")


class qMRMLNodeComboBox(QWidget):
    """Like Slicer's, it selects the first matching node when it has none, unless `noneEnabled`."""

    currentNodeIDChanged = pyqtSignal(str)
    nodeTypes = create_property("QStringList", "nodeTypes", [])
    showChildNodeTypes = create_property(bool, "showChildNodeTypes", True)
    addEnabled = create_property(bool, "addEnabled", True)
    removeEnabled = create_property(bool, "removeEnabled", True)
    noneEnabled = create_property(bool, "noneEnabled", False)
    noneDisplay = create_property(str, "noneDisplay", "None")
    _current = None

    def __init__(self):
        super().__init__()
        self._filter = qMRMLSortFilterProxyModel()
        self._filter.modelReset.connect(lambda _: self.setCurrentNode(self._current))

    def sortFilterProxyModel(self):
        return self._filter

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, lambda *_: self.setCurrentNode(self._current))
        self.setCurrentNode(None)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        candidates = [
            candidate
            for node_type in self.nodeTypes
            for candidate in slicer.util.getNodesByClass(node_type, self._scene)
            if not candidate.GetHideFromEditors()
            and candidate.GetID() not in self._filter.hiddenNodeIDs
            and (self.showChildNodeTypes or candidate.GetClassName() == node_type)
        ]
        if node not in candidates:
            node = None if self.noneEnabled else next(iter(candidates), None)
        if node is not self._current:
            self._current = node
            self.currentNodeIDChanged.emit(node.GetID() if node else "")
