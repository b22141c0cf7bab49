"""A scan's age, sex, date and identifiers: typed by the user, or from DICOM or BIDS."""

import json
from pathlib import Path

import slicer

from waveletshape.io.bids import read_bids_cells
from waveletshape.io.dicom.patients import read_header_cells
from waveletshape.io.validation import translate_errors

from ..mrml.nodes import Node, readText, writeRecord

_DETAILS_KEY = "Patient"
_PATIENT_AGE_TAG = "0010,1010"


def readPatientCells(scan: Node) -> dict[str, str]:
    """Return the cells of `scan`, as `create_visit` takes them. Typed ones prevail."""
    storageNode = scan.GetStorageNode()
    fileName = storageNode and storageNode.GetFileName()
    return {
        "id": scan.GetName(),
        **read_header_cells(lambda keyword: _getDicomAttribute(scan, keyword)),
        **(read_bids_cells(Path(fileName)) if fileName else {}),
        **_readTypedCells(scan),
    }


def storeTypedCells(scan: Node, cells: dict[str, str]) -> None:
    """Keep `cells` on `scan`, in the scene. An empty one restores that of DICOM or BIDS."""
    merged = _readTypedCells(scan) | cells
    writeRecord(scan, _DETAILS_KEY, {field: text for field, text in merged.items() if text})


def _readTypedCells(scan: Node) -> dict[str, str]:
    with translate_errors(scan.GetName(), "patient record"):
        record = json.loads(readText(scan, _DETAILS_KEY) or "{}")
        return {str(field): str(text) for field, text in record.items()}


def _getDicomAttribute(scan: Node, keyword: str) -> str:
    """Slicer copies a few attributes to the patient and the study; the age is in its database."""
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(slicer.mrmlScene)
    item = hierarchy.GetItemByDataNode(scan)
    while item and item != hierarchy.GetSceneItemID():
        if text := hierarchy.GetItemAttribute(item, f"DICOM.{keyword}"):
            return str(text)
        item = hierarchy.GetItemParent(item)
    database = getattr(slicer, "dicomDatabase", None)
    instanceIds = (scan.GetAttribute("DICOM.instanceUIDs") or "").split()
    if keyword == "PatientAge" and instanceIds and database and database.isOpen:
        return str(database.instanceValue(instanceIds[0], _PATIENT_AGE_TAG))
    return ""
