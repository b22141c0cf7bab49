"""The versioned JSON record of a result, which is stored on its segmentation node.

It has the `name` in the model, the `model`'s name in the library, its `model_digest`, `icv_mm3`,
the scan's `scan_name`, `size` and `grid`, `to_scan` (see `Result`), and a list of `structures`.
Each has `name`, `side`, `label`, `color`, `verdict`, `reason`, and unless it failed its `segment`
ID and `fingerprint`. The other keys are the undo history: see `correctionHistory`.
"""

import json
from functools import lru_cache

import numpy as np

from waveletshape.image.volume import Volume
from waveletshape.io.validation import Record, translate_errors, validate_array, validate_format
from waveletshape.measurement.subregions import Subregions
from waveletshape.segmentation.result import Finding, Segmentation
from waveletshape.serialization.shapes import decode_shape, encode_shape
from waveletshape.structures import Label, LabelTable, StructureId

FORMAT, VERSION = "waveletshape-result", 3


def createRecord(segmentation: Segmentation, name: str) -> Record:
    """Return the record of `segmentation` by the model `name`, before its segments are added."""
    entries = [
        _encodeLabel(finding.structure_id, segmentation.label_table)
        | {"verdict": finding.verdict, "reason": finding.reason}
        for finding in segmentation
    ]
    header = {"format": FORMAT, "version": VERSION, "name": name}
    grid = {"size": segmentation.image.voxels.shape, "grid": segmentation.image.affine.tolist()}
    return header | grid | {"icv_mm3": segmentation.icv_mm3, "structures": entries}


@lru_cache(maxsize=16)  # a refresh reads it several times for each structure
def parseRecord(text: str, nodeName: str) -> Record:
    """Return the shared record of the JSON `text`. Errors name the node `nodeName`.

    Version 1 becomes 2. Version 3 also needs the nodes: see `resultMigration`.
    """
    with translate_errors(nodeName, "result"):
        record = json.loads(text)
        validate_format(record, FORMAT, VERSION)
        return record if record["version"] > 1 else _migrateVersion1(record)


def _migrateVersion1(record: Record) -> Record:
    """Version 1 had one structure, with its entries by side and the default labels."""
    name, entriesBySide = record.pop("structure"), record.pop("sides")
    labelTable = LabelTable.from_structures(StructureId(name, side) for side in entriesBySide)
    entries = [
        _encodeLabel(structureId, labelTable)
        | {"fingerprint" if key == "mark" else key: value for key, value in entry.items()}
        for structureId, entry in zip(labelTable, entriesBySide.values(), strict=True)
    ]
    return record | {"version": 2, "name": name, "structures": entries}


def decodeLabelTable(record: Record, nodeName: str) -> LabelTable:
    """Return the labels of the structures in the `record` of the node `nodeName`, in its order."""
    with translate_errors(nodeName, "result"):
        return LabelTable(
            {
                StructureId(item["name"], item["side"]): Label(item["label"], tuple(item["color"]))
                for item in record["structures"]
            }
        )


def encodeFinding(finding: Finding) -> Record:
    """Return the shape, the uncertainty and the subregions of `finding` as plain data."""
    return {
        "shape": finding.shape and encode_shape(finding.shape, packed=True),
        "spread": None if finding.spread is None else finding.spread.round(3).tolist(),
        "spacing_range_mm": finding.spacing_range_mm,
        "parts": encodeSubregions(finding.subregions),
    }


def decodeFinding(record: Record, finding: Finding) -> Finding:
    """Return the ID and verdict of `finding` with what `encodeFinding` wrote to `record`."""
    shape, spread = decode_shape(record["shape"]), record["spread"]
    return Finding(
        finding.structure_id,
        finding.verdict,
        finding.reason,
        shape,
        spread and validate_array(spread, len(shape.vertices)),
        decodeSubregions(record["parts"]),
        spacing_range_mm=float(record["spacing_range_mm"]),
    )


def encodeSubregions(subregions: Subregions | None) -> Record | None:
    """Return `subregions` as plain data."""
    return {"names": subregions.names} | encodeLabels(subregions.labels) if subregions else None


def decodeSubregions(record: Record | None) -> Subregions | None:
    """Invert `encodeSubregions` for `record`."""
    return Subregions(tuple(record["names"]), decodeLabels(record)) if record else None


def encodeLabels(labels: Volume) -> Record:
    """Return the mask or label map `labels` as plain data, run-length encoded."""
    values = labels.voxels.ravel().astype(int)
    runStarts = np.flatnonzero(np.diff(values, prepend=-1))
    runs = [values[runStarts].tolist(), np.diff(runStarts, append=len(values)).tolist()]
    return {"affine": labels.affine.tolist(), "size": labels.voxels.shape, "runs": runs}


def decodeLabels(record: Record) -> Volume:
    """Invert `encodeLabels` for `record`."""
    runValues, runLengths = validate_array(record["runs"], 2, None, dtype=int)
    voxels = np.repeat(runValues, runLengths).reshape(record["size"])
    return Volume(voxels, validate_array(record["affine"], 4, 4))


def _encodeLabel(structureId: StructureId, labelTable: LabelTable) -> Record:
    value, color = labelTable[structureId]
    return {"name": structureId.name, "side": structureId.side, "label": value, "color": [*color]}
