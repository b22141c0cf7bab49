"""Reading the scan of a stored result, with the voxels and the grid that it was segmented on."""

from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..image.volume import Volume
from ..io.legacy_volumes import read_legacy_volume
from ..io.notes import log_note
from ..io.volumes import read_volume
from ..serialization.run_records import RunRecord, hash_arrays

_LEGACY_VERSIONS = ("0.2.0", "0.3.0")


def read_stored_scan(path: Path, record: RunRecord) -> Volume:
    """Return the scan at `path` as it was read for `record`; raise `InputError` if it changed."""
    try:
        image = read_volume(path, record.settings.get("series"))
        if not _has_recorded_digest(image, record):
            raise InputError(f"{image.name} has changed since it was segmented: run it again.")
    except InputError:
        if not (legacy_image := find_legacy_scan(path, record)):
            raise
        log_note(
            path,
            f"It is decoded as by version {record.settings['version']}, which may have misread "
            "its intensities or geometry: segment it again.",
        )
        return legacy_image
    return image


def find_legacy_scan(path: Path, record: RunRecord) -> Volume | None:
    """Return the scan at `path` as an earlier version decoded it for `record`, or else None."""
    if record.settings.get("version") in _LEGACY_VERSIONS:
        with suppress(InputError):
            if _has_recorded_digest(image := read_legacy_volume(path), record):
                return image
    return None


def _has_recorded_digest(image: Volume, record: RunRecord) -> bool:
    return hash_arrays(image.voxels, image.affine) == record.source_digest
