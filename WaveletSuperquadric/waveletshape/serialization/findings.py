"""Findings files (.wsr): a case's automatic result, from which its corrections start."""

import numpy as np

from ..core.arrays import Array
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..io.validation import Record, open_validated, validate_array, validate_format, validate_range
from ..measurement.subregions import Subregions
from ..segmentation.quality import QC_STATUSES
from ..segmentation.result import Finding, Segmentation
from ..structures import DEFAULT_STRUCTURE_NAME, LabelTable
from .archives import Archive, write_archive
from .label_tables import (
    decode_label_table,
    decode_structure_id,
    encode_label_table,
    encode_structure_id,
    infer_label_table,
)
from .shapes import decode_shape, encode_shape

FORMAT, VERSION = "waveletshape-findings", 2


def write_findings(result: Segmentation, path: PathLike) -> None:
    """Write `result`, without its image, to `path`."""
    label_table = result.label_table
    records: list[Record] = []
    arrays: dict[str, Array] = {}
    for finding in result:
        key = label_table.get_key(finding.structure_id)
        record = encode_structure_id(finding.structure_id)
        record |= {"verdict": finding.verdict, "reason": finding.reason}
        if finding.shape and finding.spread is not None:
            record["shape"] = encode_shape(finding.shape, packed=True)
            record["slab"] = finding.spacing_range_mm
            arrays[f"{key}/spread"] = finding.spread.astype(np.float32)
        if subregions := finding.subregions:
            record |= {"parts": subregions.names, "affine": subregions.labels.affine.tolist()}
            arrays[f"{key}/zones"] = subregions.labels.voxels
        records.append(record)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "labels": encode_label_table(label_table),
        "icv_mm3": result.icv_mm3,
        "structures": records,
    }
    write_archive(path, {"findings": header}, arrays)


def read_findings(
    path: PathLike, default_name: str = DEFAULT_STRUCTURE_NAME
) -> tuple[tuple[Finding, ...], LabelTable]:
    """Read the findings and the label table at `path`.

    Version 1 stores no structure name, so its structure is called `default_name`.
    """
    with open_validated(path, "findings") as file, Archive(file) as archive:
        header = _read_header(archive, default_name)
        label_table = decode_label_table(header["labels"])
        findings = (_decode_finding(item, label_table, archive) for item in header["structures"])
        return tuple(findings), label_table


def read_segmentation(path: PathLike, image: Volume, default_name: str) -> Segmentation:
    """Read the result for `image` at `path`; `default_name` is as for `read_findings`."""
    with open_validated(path, "findings") as file, Archive(file) as archive:
        icv_mm3 = _read_header(archive, default_name).get("icv_mm3")
        icv_mm3 = None if icv_mm3 is None else validate_range(icv_mm3, 0, 1e8)
    return Segmentation(image, *read_findings(path, default_name), icv_mm3)


def read_label_table(path: PathLike, default_name: str = DEFAULT_STRUCTURE_NAME) -> LabelTable:
    """Read only the label table at `path`; `default_name` is as for `read_findings`."""
    with open_validated(path, "findings") as file, Archive(file) as archive:
        return decode_label_table(_read_header(archive, default_name)["labels"])


def _read_header(archive: Archive, default_name: str) -> Record:
    header = archive.read_record("findings")
    validate_format(header, FORMAT, VERSION)
    return _migrate_version_1(header, default_name) if header["version"] == 1 else header


def _migrate_version_1(header: Record, name: str) -> Record:
    sides = header["sides"]
    return {
        "labels": encode_label_table(infer_label_table(name, sides)),
        "structures": [item | {"structure": name, "side": side} for side, item in sides.items()],
    }


def _decode_finding(record: Record, label_table: LabelTable, archive: Archive) -> Finding:
    structure_id = decode_structure_id(record)
    if structure_id not in label_table:
        raise ValueError(f"{structure_id.display_name} has no label")
    status, reason = QC_STATUSES[QC_STATUSES.index(record["verdict"])], str(record["reason"])
    if "shape" not in record:
        return Finding(structure_id, status, reason)
    key, shape, subregions = label_table.get_key(structure_id), decode_shape(record["shape"]), None
    if "parts" in record:
        voxels = validate_array(archive[f"{key}/zones"], None, None, None, dtype=np.uint8)
        labels = Volume(voxels, validate_array(record["affine"], 4, 4))
        subregions = Subregions(tuple(record["parts"]), labels)
    return Finding(
        structure_id,
        status,
        reason,
        shape,
        validate_array(archive[f"{key}/spread"], len(shape.vertices)),
        subregions,
        spacing_range_mm=validate_range(record.get("slab", 0), 0, 1e3),
    )
