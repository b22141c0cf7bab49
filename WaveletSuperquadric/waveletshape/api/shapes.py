"""Editing and describing shapes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.blas import limit_blas_threads
from ..core.progress import ProgressCallback, ProgressReporter
from ..geometry.mesh import Mesh
from ..measurement.fractal_degree import estimate_fractal_degree
from ..priors.shape_edit import ShapeEdit
from ..serialization.shapes import read_shape
from ..shape.shape import Shape
from ..workflows.inputs import ImageLike, LabelsLike, ShapeModelLike, as_shape_model

if TYPE_CHECKING:
    from ..measurement.classification import Classification


def explore(shape: Shape, **changes: Any) -> Shape:
    """Return `shape` with `changes`, the fields of `ShapeEdit`: fewer levels, or other values."""
    return ShapeEdit(**changes).apply_to(shape)


def degree(source: Shape | ShapeModelLike) -> float:
    """Estimate the fractal degree of `source`: one shape, or the variation within a class."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json":
        source = read_shape(source)
    return estimate_fractal_degree(source if isinstance(source, Shape) else as_shape_model(source))


@limit_blas_threads()
def classify(
    source: ImageLike | Mesh | Shape,
    classes: Mapping[str, ShapeModelLike],
    *,
    label: LabelsLike = None,
    progress: ProgressCallback | None = None,
) -> Classification:
    """Classify `source` among `classes` by shape and size alone, reporting to `progress`.

    It is a closed mesh, a shape, or the values `label` of a label map.
    """
    from ..workflows.classify import classify_shape

    return classify_shape(source, classes, label, progress=ProgressReporter(progress))
