"""Validating a label map against the label values that select a structure in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .soft_masks import is_continuous, threshold_soft_mask
from .volume import Volume

_CONTEXT_VOXELS = 3  # around a structure, for the ramps of interpolation
_MAX_LISTED_VALUES = 20


def crop_to_labels(
    labels: Volume, values: Sequence[int] | None, *, allow_absent: bool = False
) -> Volume:
    """Return the whole-numbered label map around the `values` (None: all but 0) of `labels`.

    It has canonical axes. A soft mask is thresholded, and the `note` says so. Raises `InputError`
    for a scan, for a selected background, and for a value that is absent; with `allow_absent`,
    only if all are.
    """
    labels = labels.to_canonical()
    if labels.voxels.dtype.kind == "f":
        labels = replace(labels, voxels=np.nan_to_num(labels.voxels, posinf=0, neginf=0))
    box = find_foreground_box(select_voxels(labels.voxels, values), _CONTEXT_VOXELS)
    cropped = labels.crop_to_box(box)
    if is_continuous(cropped.voxels):
        mask, threshold = threshold_soft_mask(labels, values)
        mask = mask.crop_to_box(find_foreground_box(mask.voxels, _CONTEXT_VOXELS))
        note = f"Its values are continuous: thresholded at {threshold:.4g}, half of their range."
        voxels = mask.voxels * np.uint8(values[0] if values else 1)
        return append_note(replace(mask, voxels=voxels), note)
    cropped = replace(cropped, voxels=_round_voxels(cropped.voxels))
    selected = select_voxels(cropped.voxels, values)
    absent_values = list_absent_values(cropped, values or ())
    if not selected.any() or (absent_values and not allow_absent):
        raise InputError(_describe_absent_values(labels, absent_values))
    _validate_background(cropped, selected, is_default=not values)
    if absent_values:
        return append_note(cropped, f"It has no label {' or '.join(map(str, absent_values))}.")
    return cropped


def select_voxels(voxels: Array, values: Sequence[int] | None) -> Array:
    """Return where the rounded `voxels` have one of `values` (None: any but 0)."""
    voxels = _round_voxels(voxels)
    return np.isin(voxels, np.array(values)) if values else voxels != 0


def list_absent_values(labels: Volume, values: Sequence[int]) -> list[int]:
    """Return those of `values` that no rounded voxel of `labels` has."""
    voxels = _round_voxels(labels.voxels)
    return [value for value in values if not (voxels == int(value)).any()]


def find_foreground_box(mask: Array, margin_voxels: int = 0) -> tuple[slice, ...]:
    """Return the index box around `mask` (I, J, K), plus `margin_voxels`; all, if it is empty."""
    profiles: list[Array] = [np.asarray(mask.any(axes)) for axes in ((1, 2), (0, 2), (0, 1))]
    return tuple(
        slice(max(p.argmax() - margin_voxels, 0), len(p) - p[::-1].argmax() + margin_voxels)
        for p in profiles
    )


def append_note(volume: Volume, note: str) -> Volume:
    """Return `volume` with the sentence `note` after its own note."""
    return replace(volume, note=f"{volume.note} {note}".strip())


def _round_voxels(voxels: Array) -> Array:
    return np.rint(voxels) if voxels.dtype.kind == "f" else voxels


def _validate_background(labels: Volume, selected: Array, *, is_default: bool) -> None:
    """Refuse a `selected` value that fills the image's edges.

    If the selection `is_default`, also refuse a box around other labels: a zero-padded background.
    A boolean volume is exempt: it is a segment, which Slicer crops to its bounding box.
    """
    if labels.voxels.dtype == bool:
        return
    box = find_foreground_box(selected)
    voxels, selected = labels.voxels[box], selected[box]
    edges = [np.moveaxis(voxels, axis, 0)[:, [0, 0, -1, -1], [0, -1, 0, -1]] for axis in range(3)]
    edge_values, counts = np.unique(np.concatenate(edges), return_counts=True)
    background = edge_values[counts.argmax()]
    is_other = voxels != background
    if counts.max() <= counts.sum() / 2 or not (selected & ~is_other).any():
        return
    is_enclosing = is_default and len(counts) == 1 and (is_other & selected).any()
    if voxels.shape == labels.voxels.shape or is_enclosing:
        choices = np.unique(voxels[is_other]).tolist()
        remedy = f"choose the structure's values from {_format_values(choices)}"
        raise InputError(
            f"The background of {labels.name} is {background:g}, which is selected as a label: "
            f"{remedy if choices else 'give a label map that marks the structure'}."
        )


def _describe_absent_values(labels: Volume, absent_values: Sequence[int]) -> str:
    available = [value for value in np.unique(_round_voxels(labels.voxels)).tolist() if value]
    if not available:
        return (
            f"{labels.name} is empty (every voxel is 0): give a label map that marks the structure."
        )
    absent_text = " or ".join(map(str, absent_values))
    return f"{labels.name} has no label {absent_text}: choose from {_format_values(available)}."


def _format_values(values: Sequence[float]) -> str:
    text = ", ".join(str(int(value)) for value in values[:_MAX_LISTED_VALUES])
    return f"{text}, ..." if len(values) > _MAX_LISTED_VALUES else text
