"""Writing a result's files into a staging directory, and saving a single result."""

from collections.abc import Mapping
from pathlib import Path

from ..core.arrays import Array
from ..io.atomic import write_atomically
from ..io.meshes import write_mesh
from ..io.volumes import write_volume
from ..reports.slice_snapshot import draw_outlines
from ..segmentation.result import Segmentation
from ..serialization.file_names import (
    FINDINGS_FILE,
    LABELS_FILE,
    SHAPE_FILE,
    SNAPSHOT_FILE,
    SUBREGIONS_FILE,
    SURFACE_FILE,
    THUMBNAIL_FILE,
    get_structure_files,
)
from ..serialization.findings import write_findings
from ..serialization.run_records import hash_arrays
from ..serialization.shapes import write_shape
from ..shape.shape import Shape
from .outputs import Origin, stage_outputs


def write_segmentation(
    result: Segmentation, directory: Path, automatic: Segmentation | None = None
) -> None:
    """Write the labels, snapshots, surfaces and shapes of `result` to `directory`.

    A corrected result comes with its `automatic` one. Nothing is written if every structure failed.
    """
    automatic = automatic or result
    if automatic.shapes_by_structure:
        write_findings(automatic.findings, automatic.label_table, directory / FINDINGS_FILE)
    for finding in result:
        names = get_structure_files(result.label_table.get_key(finding.structure_id))
        if finding.shape and finding.spread is not None:
            write_mesh(finding.shape.mesh, directory / names[0], {"spread_mm": finding.spread})
            write_shape(finding.shape, directory / names[1])
    if result.part_labels:
        write_volume(result.part_labels, directory / SUBREGIONS_FILE)
    if automatic.shapes_by_structure:
        write_volume(result.labels, directory / LABELS_FILE)
    if result.shapes_by_structure:
        snapshot = draw_outlines(result)
        with write_atomically(directory / SNAPSHOT_FILE) as temporary_path:
            snapshot.save(temporary_path, compress_level=1)
        with write_atomically(directory / THUMBNAIL_FILE) as temporary_path:
            snapshot.save(temporary_path, quality=50)


def save_segmentation(result: Segmentation, directory: Path, *, overwrite: bool = False) -> None:
    """Store `result` in `directory`, outside any run; `overwrite` is as for `stage_outputs`."""
    image_digest = hash_arrays(result.image.voxels, result.image.affine)
    origin = Origin(" ".join([image_digest, *map("-".join, result.shapes_by_structure)]))
    with stage_outputs(directory, {"segment": origin}, overwrite=overwrite) as staging:
        write_segmentation(result, staging)


def write_fit(
    shape: Shape, directory: Path, vertex_values: Mapping[str, Array] | None = None
) -> None:
    """Write `shape`, and its surface with named `vertex_values` (V,), to `directory`."""
    write_mesh(shape.mesh, directory / SURFACE_FILE, vertex_values)
    write_shape(shape, directory / SHAPE_FILE)
