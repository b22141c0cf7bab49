"""The public functions. A contour is a `Contour`, a file, or points (n, 2) or RAS (n, 3).

Where a function takes several contours, a file contributes all of its contours.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from waveletshape.batch.outputs import Origin, stage_outputs
from waveletshape.core.errors import InputError
from waveletshape.core.progress import ProgressCallback, ProgressReporter
from waveletshape.geometry.mesh import Mesh
from waveletshape.io.atomic import PathLike
from waveletshape.serialization.shapes import read_shape
from waveletshape.shape.shape import Shape

from . import settings
from .applications.codebook import Codebook, Folds
from .applications.reference_distance import map_reference_distance
from .applications.search import Matches, find_similar
from .applications.segment_windows import ContourMap
from .applications.surface import SurfaceAnalysis
from .contour import Contour
from .io.contours import AXIAL_PLANE, ContourLoader, Plane, read_contours, slice_contours
from .io.spaces import read_space, write_space
from .method.analysis import Analysis
from .method.pyramid import PyramidLevel, build_pyramid
from .method.space import ShapeSpace
from .reports import result_files
from .settings import Settings

if TYPE_CHECKING:
    from waveletshape.workflows.inputs import ImageLike

    from .applications.groups import ContourStudy

type ContourLike = Contour | PathLike | ArrayLike
type Contours = ContourLike | Iterable[ContourLike]


def contours(
    source: ContourLike | ImageLike | Mesh | Shape,
    *,
    closed: bool | None = None,
    plane: Plane = AXIAL_PLANE,
    label: int | Sequence[int] | None = None,
) -> list[Contour]:
    """Return the contours of `source`: points, a file, or a label map, mesh or shape in `plane`.

    `plane` is (point, normal) in RAS; if the point is None, the structure's centre is used. `label`
    selects the values of a label map. If `closed` is None, points whose ends meet are closed.
    """
    label_values = _as_label_values(label)
    if isinstance(source, Contour):
        return [source]
    if isinstance(source, str | os.PathLike):
        return read_contours(source, closed, plane, label_values)
    if isinstance(source, np.ndarray | list) or (isinstance(source, tuple) and len(source) > 2):
        return [Contour.from_points(source, closed)]
    from waveletshape.workflows.inputs import as_volume_or_mesh

    solid = source.mesh if isinstance(source, Shape) else as_volume_or_mesh(source, label_values)
    return slice_contours(solid, plane, label_values, "outline")


def analyze(
    contour: ContourLike, *, space: ShapeSpace | PathLike | None = None, **options: Any
) -> Analysis:
    """Register the segments of `contour`, compute their modes, and reconstruct it from them.

    `options` are the fields of `Settings`. A trained `space`, or its file, fixes all but `modes`.
    """
    trained_space = read_space(space) if isinstance(space, str | os.PathLike) else space
    return Analysis.from_contour(
        _as_contour(contour), validate_options(trained_space, options), trained_space
    )


def train(sources: Contours, **options: Any) -> ShapeSpace:
    """Train one shape space on the contours `sources`. `options` are the fields of `Settings`."""
    return ShapeSpace.from_contours(_as_contour_list(sources), Settings(**options))


def load_space(path: PathLike) -> ShapeSpace:
    """Read the shape space that `save` wrote to `path`."""
    return read_space(path)


def pyramid(contour: ContourLike, **options: Any) -> list[PyramidLevel]:
    """Fit `contour` with segments from 4 times to 1/4 of the set length, each to the residual.

    `options` are the fields of `Settings`.
    """
    return build_pyramid(_as_contour(contour), Settings(**options))


def search(
    contour: ContourLike,
    at: ArrayLike,
    among: Contours | None = None,
    *,
    length: float | None = None,
    terms: int = settings.DEFAULT_SEARCH_TERM_COUNT,
    count: int = 5,
    mirrored: bool = True,
) -> Matches:
    """Find the `count` segments most similar to that of `contour` nearest to the point `at`.

    The contours `among` are searched, or by default `contour`. Segments are `length` mm long (by
    default 1/16 of `contour`) and have `terms` terms. If `mirrored`, reflections also match.
    """
    query_contour = _as_contour(contour)
    targets = [query_contour] if among is None else _as_contour_list(among)
    return find_similar(query_contour, at, targets, length, terms, count, mirrored)


def compare(
    contour: ContourLike,
    references: Contours,
    *,
    length: float | None = None,
    terms: int = settings.DEFAULT_SEARCH_TERM_COUNT,
    mirrored: bool = True,
) -> ContourMap:
    """Map the distance in mm from each segment of `contour` to the most similar in `references`.

    A reference identical to `contour` is ignored. `length`, `terms` and `mirrored` are as in
    `search`.
    """
    query_contour = _as_contour(contour)
    other_contours = [
        reference
        for reference in _as_contour_list(references)
        if not reference.is_identical_to(query_contour)
    ]
    return map_reference_distance(query_contour, other_contours, length, terms, mirrored)


def codebook(
    sources: Contours,
    *,
    words: int = settings.DEFAULT_WORD_COUNT,
    length: float | None = None,
    terms: int = settings.DEFAULT_CODEBOOK_TERM_COUNT,
    seed: int = 0,
) -> Codebook:
    """Cluster the folds of the contours `sources` into `words` codewords, from a random `seed`.

    Folds are `length` mm long (by default 1/16 of the median contour) and have `terms` terms. The
    result's `assign` labels the folds of any contour.
    """
    return Codebook.from_contours(_as_contour_list(sources), words, length, terms, seed)


def groups(
    sources: PathLike | Iterable[PathLike] | Mapping[str, ContourLike],
    *,
    table: PathLike | None = None,
    length: float | None = None,
    terms: int = Settings.terms,
    closed: bool | None = None,
    plane: Plane = AXIAL_PLANE,
    label: int | Sequence[int] | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> ContourStudy:
    """Test where along the contours `sources`, files or contours by case id, the cases differ.

    `table` and `options`, such as `test="group"`, are those of `waveletshape.compare`. Segments
    are `length` mm long (by default 1/16 of the median contour) and have `terms` terms. `closed`,
    `plane` and `label` are as in `contours`. Reports to `progress`.
    """
    from waveletshape.statistics.options import AnalysisOptions

    from .applications.groups import ContourStudy
    from .io.cohorts import list_cohort_loaders, select_contours

    table_path, group_settings = (
        Path(table) if table else None,
        Settings(length=length, terms=terms),
    )
    analysis_options = AnalysisOptions(**options)
    if isinstance(sources, Mapping):
        load = partial(_as_contour, closed=closed, plane=plane, label=label)
        loaders: dict[str, ContourLoader] = {
            str(key): partial(load, item) for key, item in sources.items()
        }
    else:
        paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("sources must be files, or a dict of contours by case id.")
        label_values = _as_label_values(label)
        loaders = list_cohort_loaders([*map(Path, paths)], table_path, closed, plane, label_values)
    cohort = select_contours(loaders, table_path, analysis_options)
    return ContourStudy.from_contours(
        cohort.contours,
        cohort.question,
        group_settings,
        cohort.exclusions,
        progress=ProgressReporter(progress),
    )


def analyze_surface(
    shape: Shape | PathLike,
    *,
    patch: int = settings.DEFAULT_PATCH_SIZE,
    terms: int = settings.DEFAULT_PATCH_TERM_COUNT,
    modes: int | None = None,
) -> SurfaceAnalysis:
    """Compute the surface warplets of a `shape` from `waveletshape`, or of its file.

    A patch spans `patch` grid steps and has `terms` terms per axis. The reconstruction uses `modes`
    modes, by default all.
    """
    fitted_shape = shape if isinstance(shape, Shape) else read_shape(shape)
    return SurfaceAnalysis.from_shape(fitted_shape, patch, terms, modes)


def save(
    value: ShapeSpace
    | Analysis
    | Matches
    | ContourMap
    | Codebook
    | Folds
    | SurfaceAnalysis
    | ContourStudy,
    path: PathLike,
    *,
    overwrite: bool = False,
) -> None:
    """Write `value` to `path`: a JSON file for a shape space, a directory for any other result.

    There an earlier result of that type moves to a backup directory, and so do edited files and the
    user's own with `overwrite`; without it, those raise `InputError`.
    """
    if isinstance(value, ShapeSpace):
        write_space(value, Path(path))
        return
    writers: dict[type, tuple[str, Any]] = {
        Analysis: ("analyze", result_files.write_analysis),
        Matches: ("search", result_files.write_matches),
        ContourMap: ("compare", result_files.write_reference_distance),
        Codebook: ("words", result_files.write_codebook),
        Folds: ("codebook", result_files.write_folds),
        SurfaceAnalysis: ("surface", result_files.write_surface),
    }
    if type(value) not in writers:
        from .applications.groups import ContourStudy  # imports SciPy
        from .reports.group_files import write_contour_study

        if not isinstance(value, ContourStudy):
            raise InputError(f"value must be a result of warplets; got a {type(value).__name__}.")
        write_contour_study(value, Path(path), overwrite=overwrite)
        return
    output_name, write_result = writers[type(value)]
    with stage_outputs(Path(path), {output_name: Origin()}, overwrite=overwrite) as staging:
        write_result(value, staging)


def validate_options(space: ShapeSpace | None, options: Mapping[str, Any]) -> Settings:
    """Return the `Settings` of `options`, which may contain only modes if there is a `space`."""
    if space and (fixed_names := sorted(options.keys() - {"modes"})):
        raise InputError(
            f"The shape space fixes every setting but modes: omit {', '.join(fixed_names)}."
        )
    return Settings(**options)


def _as_label_values(label: int | Sequence[int] | None) -> list[int] | None:
    # A segment's name is an int, which an array of integers would strip of its text.
    return None if label is None else np.atleast_1d(np.asarray(label, object)).tolist()


def _as_contour(source: ContourLike, **options: Any) -> Contour:
    contour_list = contours(source, **options)
    if len(contour_list) > 1:
        raise InputError(
            f"The input has {len(contour_list)} contours: pass one element of `contours(...)`."
        )
    return contour_list[0]


def _as_contour_list(sources: Any) -> list[Contour]:
    """Return all contours of `sources`, with a number appended to each duplicate name."""
    if isinstance(sources, Contour | str | os.PathLike):
        return contours(sources)
    items = list(sources)
    if items and np.ndim(items[0]) == 1:  # the points of a single contour
        return contours(items)
    contour_list = [contour for item in items for contour in contours(item)]
    names = [contour.name for contour in contour_list]
    return [
        contour
        if names.count(contour.name) == 1
        else replace(contour, name=f"{contour.name} {number}")
        for number, contour in enumerate(contour_list, start=1)
    ]
