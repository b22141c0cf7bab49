"""What is recorded about a scan beside its result: its type, and its subject's age and sex."""

from dataclasses import replace

from ..clinical.demographics import COLUMN_PATTERNS
from ..clinical.scan_type import ScanType
from ..image.volume import Volume
from ..io.bids import read_bids_cells
from ..io.cases import Case
from ..io.dicom.patients import get_header_cells
from ..io.validation import Record
from ..models.head_pose import HeadPose, can_show_head, estimate_head_pose
from ..segmentation.result import Segmentation
from ..serialization.columns import SCAN_COLUMNS
from .inputs import read_shipped_head_atlas


def find_head(image: Volume, best_fit: HeadPose | None = None) -> HeadPose | None:
    """Return the pose of the head in `image`, if it shows one. `best_fit` saves the search."""
    if not best_fit and can_show_head(image):
        best_fit = estimate_head_pose(read_shipped_head_atlas(), image.to_canonical())
    return best_fit if best_fit and best_fit.has_brain else None


def build_scan_cells(result: Segmentation) -> Record:
    """Return the cells of `SCAN_COLUMNS` for the scan of `result`."""
    image = result.image
    scan_type = ScanType.from_image(image, find_head(image, result.head))
    cells = {"scan_contrast": scan_type.contrast, "voxel_size_mm": scan_type.voxel_size}
    return cells | {c: text for c, text in get_header_cells(image).items() if c in SCAN_COLUMNS}


def add_bids_demographics(case: Case) -> Case:
    """Return `case` with the age, sex and date of its BIDS data set, if it was given as a file."""
    if case.columns or not case.image:
        return case
    columns = [
        (column, cell)
        for column, cell in read_bids_cells(case.image).items()
        if any(pattern.fullmatch(column) for pattern in COLUMN_PATTERNS.values())
    ]
    return replace(case, columns=tuple(columns))
