"""MRML nodes in general: creation, JSON attributes, and subject hierarchy folders."""

import json
from collections.abc import Iterable
from typing import Any

import slicer

from waveletshape.core.errors import InputError

type Node = Any  # an MRML node; Slicer's wrappers have no type annotations

_TEXT_CACHE_SIZE = 512
_textsByAttribute: dict[tuple[int, str], tuple[tuple[int, int], str]] = {}


def addNode(className: str, name: str, parent: Node | None = None, **attributes: str) -> Node:
    """Add a node of `className`, with a unique form of `name`, under the transform of `parent`.

    `attributes` are set first, so that observers of the scene can already read them.
    """
    node = slicer.mrmlScene.CreateNodeByClass(className)
    node.UnRegister(None)  # Python holds the only reference now
    isTaken = slicer.mrmlScene.GetFirstNodeByName(name)
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name) if isTaken else name)
    for key, value in attributes.items():
        node.SetAttribute(getAttributeName(key), value)
    slicer.mrmlScene.AddNode(node)
    if parent is not None:
        node.SetAndObserveTransformNodeID(parent.GetTransformNodeID())
    return node


def getSingletonNode(className: str, tag: str) -> Node:
    """Return the singleton of `className` with `tag`; add it if it does not exist."""
    if (node := slicer.mrmlScene.GetSingletonNode(tag, className)) is None:
        node = getattr(slicer, className)()
        node.SetName(tag)
        node.SetSingletonTag(tag)
        node = slicer.mrmlScene.AddNode(node)
    return node


def getAttributeName(key: str) -> str:
    """Return the name of this extension's node attribute `key`."""
    return f"WaveletShape.{key}"


def readText(node: Node, key: str) -> str:
    """Return the attribute `key` of `node`, or "" if it is not set.

    An unchanged node gives the same object, since copying and hashing an encoded shape is slow.
    """
    version = node.GetMTime(), node.GetModifiedEventPending()  # no two nodes share a VTK time
    cachedVersion, cachedText = _textsByAttribute.get((id(node), key), (None, ""))
    if version == cachedVersion:
        return cachedText
    if len(_textsByAttribute) >= _TEXT_CACHE_SIZE:
        _textsByAttribute.clear()
    text = node.GetAttribute(getAttributeName(key)) or ""
    text = cachedText if text == cachedText else text
    _textsByAttribute[id(node), key] = version, text
    return text


def writeText(node: Node, key: str, text: str) -> None:
    """Set the attribute `key` of `node` to `text`."""
    if text != readText(node, key):
        node.SetAttribute(getAttributeName(key), text)


def writeRecord(node: Node, key: str, record: object) -> None:
    """Store `record` as JSON in the attribute `key` of `node`.

    A saved scene keeps attributes exactly, unlike table columns. numpy scalars, which users pass
    in settings, are stored as plain numbers.
    """
    text = json.dumps(record, default=lambda scalar: scalar.item())
    node.SetAttribute(getAttributeName(key), text)


def isInScene(node: Node | None) -> bool:
    """Return whether `node` exists and has not been removed."""
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def requireNode(node: Node | None, className: str, description: str) -> None:
    """Raise `InputError` unless `node` is a `className` in the scene; `description` names it."""
    if not hasattr(node, "IsA") or not isInScene(node):
        raise InputError(f"The {description} is not in the scene: choose or load one.")
    if node is not None and not node.IsA(className):
        raise InputError(f"{node.GetName()} is not a {description}: choose a {className}.")


def groupInFolder(nodes: Iterable[Node], name: str, sibling: Node) -> None:
    """Move `nodes` to a new subject hierarchy folder called `name`, beside `sibling`."""
    hierarchy = _getSubjectHierarchy()
    folderItem = hierarchy.CreateFolderItem(_getParentItem(sibling), name)
    for node in nodes:
        hierarchy.CreateItem(folderItem, node)


def moveFolderBeside(node: Node, sibling: Node) -> None:
    """Move the folder of `node`, if it has its name and does not contain `sibling`, beside that."""
    hierarchy, targetItem = _getSubjectHierarchy(), _getParentItem(sibling)
    folderItem, ancestor = _getParentItem(node), targetItem
    while ancestor not in (folderItem, hierarchy.GetSceneItemID()):
        ancestor = hierarchy.GetItemParent(ancestor)
    isOwnFolder = ancestor != folderItem and hierarchy.GetItemName(folderItem) == node.GetName()
    if isOwnFolder and hierarchy.GetItemParent(folderItem) != targetItem:
        hierarchy.SetItemParent(folderItem, targetItem, False)


def renameFolder(node: Node, oldName: str, newName: str) -> None:
    """Rename the folder of `node` to `newName`, if it is called `oldName`."""
    hierarchy, folderItem = _getSubjectHierarchy(), _getParentItem(node)
    if hierarchy.GetItemName(folderItem) == oldName:
        hierarchy.SetItemName(folderItem, newName)


def removeNode(node: Node) -> None:
    """Remove `node` with its colour bar, which Slicer would leave in the scene."""
    if node.IsA("vtkMRMLModelNode") and node.GetScene():
        for legendNode in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"):
            if node.HasDisplayNodeID(legendNode.GetID()):
                slicer.mrmlScene.RemoveNode(legendNode)
    slicer.mrmlScene.RemoveNode(node)


def removeWithFolder(nodes: Iterable[Node]) -> None:
    """Remove `nodes`, and any plain subject hierarchy folder that this leaves empty."""
    hierarchy, folderItems = _getSubjectHierarchy(), set()
    for node in list(nodes):
        if item := hierarchy.GetItemByDataNode(node):
            folderItems.add(hierarchy.GetItemParent(item))
            hierarchy.RemoveItem(item, False)
        removeNode(node)
    for item in folderItems - {hierarchy.GetSceneItemID()}:
        if hierarchy.GetItemLevel(item) == "Folder" and not hierarchy.GetNumberOfItemChildren(item):
            hierarchy.RemoveItem(item)


def moveToSameFolder(node: Node, sibling: Node) -> None:
    """Move `node` to the subject hierarchy folder of `sibling`."""
    hierarchy = _getSubjectHierarchy()
    if item := hierarchy.GetItemByDataNode(sibling):
        hierarchy.CreateItem(hierarchy.GetItemParent(item), node)


def _getParentItem(node: Node) -> int:
    hierarchy = _getSubjectHierarchy()
    item = hierarchy.GetItemByDataNode(node)
    return int(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID())


def _getSubjectHierarchy() -> Node:
    return slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)
