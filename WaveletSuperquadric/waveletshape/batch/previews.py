"""The picture of a scan in which nothing was found, which has no case directory to hold it."""

from ..image.volume import Volume
from ..io.atomic import write_atomically
from ..reports.review_page import get_preview_path
from ..reports.slice_snapshot import draw_scan
from ..serialization.run_records import hash_files
from .case_directory import CaseDirectory
from .store import Transaction


def stage_preview(directory: CaseDirectory, image: Volume) -> Transaction:
    """Return the transaction that stores a picture of `image`, the failed case of `directory`."""
    path = get_preview_path(directory.path)
    with write_atomically(directory.staging / path.name) as temporary_path:
        draw_scan(image).save(temporary_path, quality=50)
    return Transaction(directory.staging, path.parent, hash_files(path.parent, [path.name]))
