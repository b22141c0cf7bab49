"""Label maps, and Slicer's segmentation files (.seg.nrrd) with named, layered segments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.parsing import SegmentName
from ..image.volume import Volume
from ..structures import LabelTable
from .atomic import PathLike
from .terminology import format_terminology_entry
from .volumes import from_sitk, read_nrrd, read_volume, to_sitk, write_text_header_image


class _Segment(NamedTuple):
    """A segment's header fields.

    Older files have no `label_value`: there a segment is all the nonzero voxels of its layer.
    """

    name: str
    layer_index: int
    label_value: str | None


def read_labels(path: PathLike, label_values: Sequence[int] | None) -> Volume:
    """Read the label map or segmentation file at `path`.

    From a segmentation, only the segments that `label_values` select are read, and they get those
    values. With no selection, all segments are read and numbered from 1.
    """
    if Path(path).suffix.lower() in (".nrrd", ".nhdr"):
        image = read_nrrd(path)
        if any(key.startswith("Segment") for key in image.GetMetaDataKeys()):
            return _extract_segments(image, label_values, str(path))
        labels = from_sitk(image, str(path))
    else:
        labels = read_volume(path)
    if names := [value for value in label_values or () if isinstance(value, SegmentName)]:
        raise InputError(f"{path} has no named segments, so no '{names[0]}': give label values.")
    return labels


def write_segments(labels: Volume, label_table: LabelTable, path: PathLike) -> None:
    """Write the structures of `label_table` in `labels` to the segmentation file `path`."""
    values = [label.value for label in label_table.values()]
    voxels = np.zeros_like(labels.voxels, np.uint8)
    is_labelled = labels.voxels != 0  # few are, and the steps below are slow on a whole head
    selected = labels.voxels.T[is_labelled.T]
    selected = np.where(np.isin(selected, values), selected, 0).astype(np.uint8)
    voxels.T[is_labelled.T] = selected
    image, counts = to_sitk(replace(labels, voxels=voxels)), np.bincount(selected, minlength=256)
    image.SetMetaData("Segmentation_ContainedRepresentationNames", "Binary labelmap|")
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    image.SetMetaData("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    present_labels = {key: label for key, label in label_table.items() if counts[label.value]}
    for index, (structure_id, label) in enumerate(present_labels.items()):
        for key, text in {
            "ID": f"Segment_{label.value}",
            "Name": structure_id.display_name,
            "Color": " ".join(f"{channel / 255:.6f}" for channel in label.color),
            "Layer": "0",
            "LabelValue": str(label.value),
            "Extent": " ".join(f"0 {length - 1}" for length in voxels.shape),
            "Tags": f"TerminologyEntry:{format_terminology_entry(structure_id)}|",
        }.items():
            image.SetMetaData(f"Segment{index}_{key}", text)
    write_text_header_image(image, path, ".nrrd")


def _extract_segments(
    image: sitk.Image, label_values: Sequence[int] | None, file_name: str
) -> Volume:
    segments = _parse_segments(image)
    if not segments or not sitk.GetArrayViewFromImage(image).any():
        raise InputError(
            f"{file_name} has no segment with any extent: draw one, and save it again."
        )
    if min(image.GetSize()[:3]) < 2:
        raise InputError(
            f"The segments of {file_name} lie in one slice: draw the structure on all its slices."
        )
    layers = [from_sitk(layer, file_name) for layer in _split_layers(image)]
    labels = np.zeros(layers[0].voxels.shape, np.int32)
    selection = [(value, _find_segment(segments, value, file_name)) for value in label_values or ()]
    for value, segment in selection or enumerate(segments, start=1):
        if not 0 <= segment.layer_index < len(layers):
            raise InputError(
                f"{file_name} lacks layer {segment.layer_index} of segment '{segment.name}': "
                "save it again from Slicer."
            )
        voxels = layers[segment.layer_index].voxels
        labels[voxels == int(segment.label_value) if segment.label_value else voxels != 0] = value
    # Slicer crops to the segments; without zero padding, their border voxels would be extrapolated.
    return replace(layers[0], voxels=labels).pad_edges(np.ones(3, int), "constant")


def _parse_segments(image: sitk.Image) -> list[_Segment]:
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return [
        _Segment(
            name,
            int(fields.get(f"{match[1]}_Layer") or match[2]),
            fields.get(f"{match[1]}_LabelValue"),
        )
        for key, name in fields.items()
        if (match := re.fullmatch(r"(Segment(\d+))_Name", key))
    ]


def _split_layers(image: sitk.Image) -> list[sitk.Image]:
    if image.GetDimension() == 4:
        return [image[:, :, :, index] for index in range(image.GetSize()[3])]
    if (component_count := image.GetNumberOfComponentsPerPixel()) > 1:
        return [sitk.VectorIndexSelectionCast(image, index) for index in range(component_count)]
    return [image]


def _find_segment(segments: list[_Segment], value: int, file_name: str) -> _Segment:
    if isinstance(value, SegmentName):
        matches = [segment for segment in segments if segment.name == str(value)]
        matches = matches or [segment for segment in segments if SegmentName(segment.name) == value]
    else:
        matches = [segment for segment in segments if int(segment.label_value or 1) == value]
    if len(matches) != 1:
        choices = ", ".join(f"'{segment.name}'" for segment in segments[:20])
        cause = "several segments" if matches else "no segment"
        raise InputError(f"{file_name} has {cause} '{value}': choose by name from {choices}.")
    return matches[0]
