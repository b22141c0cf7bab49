"""Converting whatever the API accepts for an image, a label or a model to that value."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from ..core.arrays import Array, to_floats_or_nan
from ..core.defaults import BRAIN_MODEL, SHIPPED_MODELS
from ..core.errors import InputError
from ..core.parsing import SegmentName, parse_labels
from ..geometry.curves import interpolate_spline
from ..geometry.mesh import Mesh
from ..image.volume import Volume
from ..io.atomic import PathLike
from ..io.dicom.files import is_dicom_source
from ..io.meshes import is_mesh_file, read_mesh
from ..io.nibabel_images import NibabelImage, from_nibabel
from ..io.points import is_points_file, read_point_lists
from ..io.segmentations import read_labels
from ..io.volumes import from_sitk, read_volume
from ..models.head_registration import HeadAtlas
from ..models.model import Model
from ..priors.shape_model import StatisticalShapeModel
from ..segmentation.segmenter import Segmenter
from ..serialization.models import read_head_atlas, read_model
from ..serialization.shapes import read_shape
from ..shape.shape import Shape

type ImageLike = PathLike | sitk.Image | NibabelImage | Volume | tuple[ArrayLike, ArrayLike]
type LabelsLike = int | str | Sequence[int | str] | None
type PathsLike = PathLike | Iterable[PathLike]
type ShapeModelLike = Model | StatisticalShapeModel | Sequence[Shape] | PathLike


def as_volume(
    source: ImageLike, name: str = "the image", series: str | int | None = None
) -> Volume:
    """Convert a path, a SimpleITK or nibabel image, or (voxels [i, j, k], affine to RAS mm).

    Error messages call a `source` without a path `name`. `series` selects a DICOM series.
    """
    if isinstance(source, Volume):
        return source.to_validated()
    if isinstance(source, sitk.Image):
        return from_sitk(source, name)
    if isinstance(source, NibabelImage):
        return from_nibabel(source, name)
    if isinstance(source, str | os.PathLike):
        return read_volume(source, series)
    if isinstance(source, tuple) and len(source) == 2:
        voxels, affine = np.asarray(source[0]), np.asarray(source[1], dtype=float)
        return Volume(voxels, affine, name).to_validated()
    raise InputError(
        f"Cannot use a {type(source).__name__} as {name}: "
        "give a path, a SimpleITK or nibabel image, or the pair (array, affine)."
    )


def is_dicom_input(source: ImageLike) -> bool:
    """Return whether `source` is the path of a DICOM directory, zip or file."""
    return isinstance(source, str | os.PathLike) and is_dicom_source(Path(source))


def as_labels(
    source: ImageLike, values: Sequence[int] | None, name: str = "the label map"
) -> Volume:
    """Convert `source` and `name` as `as_volume`; of a segmentation file, keep only `values`."""
    if isinstance(source, str | os.PathLike):
        return read_labels(source, values)
    return as_volume(source, name)


def as_volume_or_mesh(source: ImageLike | Mesh, values: Sequence[int] | None) -> Volume | Mesh:
    """Convert `source` to a mesh if it is one or a mesh file, else to a label map of `values`."""
    if isinstance(source, Mesh):
        return source
    if isinstance(source, str | os.PathLike) and is_mesh_file(source):
        return read_mesh(source)
    return as_labels(source, values)


def as_fit_source(
    source: ImageLike | Mesh | ArrayLike, values: Sequence[int] | None
) -> Volume | Mesh | list[Array]:
    """Convert `source` and `values` as `as_volume_or_mesh`, and also points and curves.

    Points give a mesh without faces, and closed curves a list of RAS points (n, 3).
    """
    if isinstance(source, str | os.PathLike) and is_points_file(source):
        point_lists = read_point_lists(source)
        if any(point_list.points.shape[1] != 3 for point_list in point_lists):
            raise InputError(f"{source} has only x and y: add the column z.")
        if len(point_lists) > 1 and {item.kind for item in point_lists} <= {"", "ClosedCurve"}:
            return read_curves([source])
        points = np.concatenate([np.empty((0, 3)), *(item.points for item in point_lists)])
        return Mesh.from_points(points, str(source))
    if isinstance(source, np.ndarray | list):
        return Mesh.from_points(to_floats_or_nan(source), "the point cloud")
    return as_volume_or_mesh(source, values)


def read_curves(sources: Iterable[PathLike | ArrayLike]) -> list[Array]:
    """Return closed curves (n, 3) from `sources`: their points, or files of one or more."""
    curves = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            curves.append(to_floats_or_nan(source))
            continue
        for point_list in read_point_lists(source):
            points = point_list.points
            is_spline = point_list.kind.endswith("Curve") and len(points) > 2
            if is_spline and np.isfinite(points).all():
                points = interpolate_spline(points, closed=True)
            curves.append(points)
    return curves


def as_label_values(label: LabelsLike) -> list[int] | None:
    """Convert `label`, which holds integers or segment names, to a list of label values."""
    if label is None:
        return None
    values: list[int] = []
    for item in label if isinstance(label, list | tuple | range | np.ndarray) else [label]:
        if isinstance(item, SegmentName):
            values.append(item)
        elif isinstance(item, str):
            is_list = item is label or item.isdecimal()
            values += parse_labels(item) if is_list else [SegmentName(item)]
        elif (number := to_floats_or_nan(item)).ndim == 0 and float(number).is_integer():
            values.append(int(number))
        else:
            raise InputError(f"The label {label!r} cannot be used: give whole numbers or names.")
    return values


def as_shape_model(source: ShapeModelLike) -> StatisticalShapeModel:
    """Return the statistics of `source`.

    It is a model, corresponding shapes, or a directory of accepted cases or of `fit --together`.
    """
    from .case_sets import CaseSet  # imports SciPy

    if isinstance(source, StatisticalShapeModel):
        return source
    if not isinstance(source, Model | str | os.PathLike):
        return StatisticalShapeModel.from_shapes(source)
    if isinstance(source, Model) or not Path(source).is_dir():
        return as_model(source).shapes
    if shapes := [read_shape(path) for path in sorted(Path(source).glob("*/shape.json"))]:
        return StatisticalShapeModel.from_shapes(shapes)
    if shape_model := CaseSet(Path(source)).build_shape_model():
        return shape_model
    raise InputError(f"{source} holds no shapes: give a model, or a directory of cases or fits.")


def as_model(source: Model | PathLike) -> Model:
    """Return `source` if it is a model, else the shipped model or the .wsm file that it names."""
    return source if isinstance(source, Model) else read_model(resolve_model_path(source))


def create_segmenter(model: Model | None, edges: bool) -> Segmenter:
    """Return the `Segmenter` of `model` and `edges`, with the shipped head atlas."""
    return Segmenter(model, edges, read_shipped_head_atlas)


@cache
def read_shipped_head_atlas() -> HeadAtlas:
    """Return the head atlas of the shipped `brain` model."""
    return read_head_atlas(SHIPPED_MODELS[BRAIN_MODEL])


def resolve_model_path(source: PathLike) -> Path:
    """Return the file of `source`, which is a shipped model's name or a path."""
    path = SHIPPED_MODELS.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(
            f"There is no model {source}: give a .wsm file, or {' or '.join(SHIPPED_MODELS)}."
        )
    return path


def as_paths(sources: PathsLike) -> list[Path]:
    """Convert `sources`, one path or several, to a list."""
    return list(map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources))
