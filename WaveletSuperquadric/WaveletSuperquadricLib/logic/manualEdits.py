"""A structure's voxels as the user left them, stored on the result's segmentation node."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache

from waveletshape.core.arrays import Array
from waveletshape.image.volume import Volume
from waveletshape.io.validation import translate_errors
from waveletshape.measurement.subregions import Subregions
from waveletshape.shape.shape import Shape
from waveletshape.workflows.correct import as_points
from waveletshape.workflows.edited_masks import Refit, refit_shape

from ..mrml.nodes import Node, getAttributeName, readText, writeText
from .resultRecord import decodeLabels, decodeSubregions, encodeLabels, encodeSubregions

_KEY_PREFIX = "Edit-"


@dataclass(frozen=True, eq=False)
class ManualEdit:
    """A `mask` in the frame of the result's shapes. An empty one removes the structure.

    The boundary points `absorbedPoints` (n, 3) are older, so their effect is already in the mask.
    `subregions` replace the automatic ones, if the parts were edited too.
    """

    mask: Volume
    absorbedPoints: Array
    subregions: Subregions | None = None

    @property
    def isEmpty(self) -> bool:
        return not self.mask.voxels.any()


def encodeEdit(edit: ManualEdit) -> str:
    """Return `edit` as JSON."""
    record = {
        "mask": encodeLabels(edit.mask),
        "points": edit.absorbedPoints.tolist(),
        "parts": encodeSubregions(edit.subregions),
    }
    return json.dumps(record)


@lru_cache(maxsize=64)
def decodeEdit(text: str) -> ManualEdit:
    """Invert `encodeEdit` for `text`. The same text gives the same object, for `refitSurface`."""
    record = json.loads(text)
    labels = decodeLabels(record["mask"])
    mask = replace(labels, voxels=labels.voxels > 0)
    return ManualEdit(mask, as_points(record["points"]), decodeSubregions(record["parts"]))


@lru_cache(maxsize=64)
def refitSurface(automaticShape: Shape, edit: ManualEdit) -> Refit:
    """Fit `automaticShape` to `edit`. Being repeatable, the fit is not stored in the history."""
    if edit.isEmpty:
        return Refit(automaticShape, follows_mask=False)
    return refit_shape(automaticShape, edit.mask)


def storeEdit(node: Node, text: str) -> str:
    """Store the encoded edit `text` on `node`, and return its key."""
    writeText(node, key := _KEY_PREFIX + computeDigest(text), text)
    return key


def readEdit(node: Node, key: str) -> ManualEdit:
    """Return the edit that is stored on `node` under `key`."""
    with translate_errors(node.GetName(), "result"):
        return decodeEdit(readText(node, key))


def removeEdits(node: Node, retainedKeys: Collection[str]) -> None:
    """Remove from `node` all edits but those with `retainedKeys`."""
    retainedNames = set(map(getAttributeName, retainedKeys))
    for name in node.GetAttributeNames():
        if name.startswith(getAttributeName(_KEY_PREFIX)) and name not in retainedNames:
            node.RemoveAttribute(name)


def computeDigest(value: object) -> str:
    """Return a short digest of the JSON of `value`."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
