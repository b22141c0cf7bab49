"""Which scans are registered to each other, so that they may share their outlines."""

from ..mrml.nodes import Node

_REFERENCE_ROLE = "waveletShapeRegisteredTo"


def markRegistered(scan: Node, reference: Node) -> None:
    """Record that `scan`, as it now lies in the world, is registered to the scan `reference`."""
    scan.SetNodeReferenceID(_REFERENCE_ROLE, reference.GetID())


def areRegistered(first: Node, second: Node) -> bool:
    """Return whether the scans `first` and `second` are the same, or are registered.

    Slicer's registration modules name their fixed image on the transform that they write.
    """
    return first == second or second in _listReferences(first) or first in _listReferences(second)


def _listReferences(scan: Node) -> list[Node]:
    references, transform = [scan.GetNodeReference(_REFERENCE_ROLE)], scan.GetParentTransformNode()
    if transform and transform.GetNodeReference(transform.GetMovingNodeReferenceRole()) == scan:
        references.append(transform.GetNodeReference(transform.GetFixedNodeReferenceRole()))
    return references
