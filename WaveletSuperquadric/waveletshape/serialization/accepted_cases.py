"""Accepted-case files (.wsc): a training case and its fitted shape."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.errors import OutputError
from ..core.parsing import parse_label_value
from ..image.volume import Volume
from ..io.validation import open_validated, validate_array, validate_format
from ..shape.shape import Shape
from ..structures import Side
from ..training.cases import TrainingCase
from .archives import Archive, write_archive
from .label_tables import decode_side
from .shapes import decode_shape, encode_shape

FORMAT, VERSION = "waveletshape-case", 1
SUFFIX = ".wsc"


@dataclass(frozen=True, eq=False)
class AcceptedCase:
    """The header of a stored case; `number` gives the order of acceptance.

    `scan_digest` identifies the image, and `offset_mm` (3,) is the structure's position relative
    to the image's centre. Together they identify a structure that is accepted again.
    `head_position_mm` (3,) is its centroid in the head's template frame, if that is known.
    """

    path: Path
    number: int
    name: str
    side: Side
    scan_digest: str
    offset_mm: tuple[float, ...]
    volume_mm3: float
    head_position_mm: tuple[float, ...] = ()

    @property
    def shape(self) -> Shape:
        """The label's fit, in correspondence with the other cases of its set."""
        return _read_shape(self.path, _get_file_signature(self.path))

    def load_training_case(self) -> TrainingCase:
        """Read the case's voxels."""
        with open_validated(self.path, "case") as file, Archive(file) as archive:
            header = archive.read_record("case")
            crop, mask = (
                Volume(
                    validate_array(archive[key], None, None, None, dtype=dtype),
                    validate_array(header[f"{key}_affine"], 4, 4),
                    self.name,
                ).to_validated()
                for key, dtype in (("image", np.float32), ("mask", bool))
            )
            labels = None
            if header.get("has_labels"):
                voxels = validate_array(archive["labels"], *mask.voxels.shape, dtype=np.int32)
                labels = replace(mask, voxels=voxels)
            values = tuple(map(parse_label_value, header.get("values", ())))
            subject_id = str(header.get("person") or self.scan_digest)
            return TrainingCase(crop, mask, self.side, labels, self.name, subject_id, values)

    def delete_file(self) -> None:
        """Remove the case from its set."""
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise OutputError(f"Cannot remove {self.path}: {error.strerror}.") from error


def write_accepted_case(header: AcceptedCase, case: TrainingCase, shape: Shape) -> None:
    """Write `case` and its fitted `shape` to the path of `header`."""
    record = {
        "format": FORMAT,
        "version": VERSION,
        "number": header.number,
        "name": header.name,
        "side": header.side,
        "scan": header.scan_digest,
        "person": case.subject_id,
        "has_labels": case.labels is not None,
        "values": [*map(str, case.values)],
        "place": header.offset_mm,
        "volume_mm3": header.volume_mm3,
        "head_position_mm": header.head_position_mm,
        "image_affine": case.crop.affine.tolist(),
        "mask_affine": case.mask.affine.tolist(),
    }
    arrays = {"image": case.crop.voxels, "mask": case.mask.voxels}
    if case.labels:
        arrays["labels"] = case.labels.voxels
    write_archive(header.path, {"case": record, "shape": encode_shape(shape)}, arrays)


def read_accepted_case(path: Path) -> AcceptedCase:
    """Read the header of the case at `path`."""
    return _read_header(path, _get_file_signature(path))


def _get_file_signature(path: Path) -> tuple[int, ...]:
    """Return a cache key that changes whenever the file does."""
    with open_validated(path, "case"):
        status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino


@lru_cache(maxsize=8192)
def _read_header(path: Path, _signature: tuple[int, ...]) -> AcceptedCase:
    with open_validated(path, "case") as file, Archive(file) as archive:
        header = archive.read_record("case")
        validate_format(header, FORMAT, VERSION)
        position = header.get("head_position_mm")
        return AcceptedCase(
            path,
            int(header["number"]),
            str(header["name"]),
            decode_side(header["side"]),
            str(header["scan"]),
            tuple(validate_array(header["place"], 3)),
            float(header["volume_mm3"]),
            tuple(validate_array(position, 3)) if position else (),
        )


@lru_cache(maxsize=2048)
def _read_shape(path: Path, _signature: tuple[int, ...]) -> Shape:
    with open_validated(path, "case") as file, Archive(file) as archive:
        return decode_shape(archive.read_record("shape"))
