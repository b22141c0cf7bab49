"""The names of the files in a case's directory."""

from ..io.cases import sanitize_name
from ..structures import SIDES, LabelTable

LABELS_FILE, SUBREGIONS_FILE = "labels.nii.gz", "parts.nii.gz"
SNAPSHOT_FILE, THUMBNAIL_FILE = "outlines.png", "outlines.jpg"
FINDINGS_FILE, RUN_RECORD_FILE = "automatic.wsr", "run.json"
MANIFEST_FILE = ".waveletshape.json"
SURFACE_FILE, SHAPE_FILE = "surface.vtp", "shape.json"
SHARED_FILES = (LABELS_FILE, SUBREGIONS_FILE, SNAPSHOT_FILE, THUMBNAIL_FILE, FINDINGS_FILE)


def get_structure_files(key: str) -> tuple[str, str]:
    """Return the names of a structure's surface and shape, by its `LabelTable.get_key` `key`."""
    suffix = "" if key == "unpaired" else f"-{key}"
    return sanitize_name(f"surface{suffix}.vtp"), sanitize_name(f"shape{suffix}.json")


def list_segmentation_files(label_table: LabelTable) -> tuple[str, ...]:
    """Return every file name that a segmentation with `label_table` may write or supersede."""
    keys = dict.fromkeys([*SIDES, *map(label_table.get_key, label_table)])
    return *SHARED_FILES, *(name for key in keys for name in get_structure_files(key))
