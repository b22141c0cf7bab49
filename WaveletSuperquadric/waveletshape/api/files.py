"""Reading and writing files."""

from __future__ import annotations

from pathlib import Path

from ..batch.case_files import save_segmentation
from ..core import defaults
from ..core.errors import InputError
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..io.meshes import WRITABLE_MESH_SUFFIXES, write_mesh
from ..io.segmentations import write_segments
from ..io.volumes import write_volume
from ..models.model import Model
from ..segmentation.result import Segmentation
from ..serialization.models import write_model
from ..serialization.shapes import read_shape, write_shape
from ..shape.shape import Shape
from ..workflows.inputs import as_model


def sample_head() -> Path:
    """Return the path of the sample scan, Colin27."""
    return defaults.SAMPLE_HEAD


def load_model(source: PathLike = defaults.MODEL) -> Model:
    """Read `source`: a .wsm file, or a shipped model's name."""
    return as_model(source)


def load_shape(path: PathLike) -> Shape:
    """Read the shape file `path`, as `segment` and `fit` write it."""
    return read_shape(path)


def save(
    value: Model | Shape | Segmentation | Volume, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write `value` to `path`.

    A model takes .wsm, a shape .json or a mesh file, a volume an image file, and a result
    .seg.nrrd or a directory. There another scan's result moves to a backup directory, and so do
    edited files and the user's own with `overwrite`; without it, those raise `InputError`.
    """
    match value, Path(path).suffix.lower():
        case Segmentation() as result, _ if str(path).lower().endswith(".seg.nrrd"):
            write_segments(result.labels, result.label_table, path)
        case Segmentation() as result, _:
            save_segmentation(result, Path(path), overwrite=overwrite)
        case Volume() as volume, _:
            write_volume(volume, path)
        case Model() as model, ".wsm":
            write_model(model, path)
        case Shape() as shape, ".json":
            write_shape(shape, path)
        case Shape() as shape, suffix if suffix in WRITABLE_MESH_SUFFIXES:
            write_mesh(shape.mesh, path)
        case _:
            raise InputError(
                f"Cannot save a {type(value).__name__} as {path}: "
                f"a model takes .wsm, and a shape .json, {', '.join(WRITABLE_MESH_SUFFIXES)}."
            )
