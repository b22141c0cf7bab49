"""What a DICOM header says about its patient and visit. Does not import pydicom."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from ...clinical.dates import DAYS_PER_YEAR
from ...clinical.demographics import MAX_AGE_YEARS, Demographics
from ...core.errors import InputError
from ...image.volume import Volume

IDENTIFIER_KEYWORDS = {"Name": "PatientName", "Patient ID": "PatientID", "Born": "PatientBirthDate"}


@dataclass(frozen=True, eq=False)
class DicomVolume(Volume):
    """A volume with the `cells` that `read_header_cells` gives for its header."""

    cells: Mapping[str, str] = field(default_factory=dict, repr=False)


def get_header_cells(image: Volume) -> Mapping[str, str]:
    """Return the cells of the DICOM header of `image`; none if it came from another format."""
    return image.cells if isinstance(image, DicomVolume) else {}


def read_header_cells(get_text: Callable[[str], str]) -> dict[str, str]:
    """Return the attributes that `get_text` gives by keyword, and that are not empty.

    The keys are header_age, header_sex, header_date, and the captions of `IDENTIFIER_KEYWORDS`.
    """
    study_date, birth_date = (_parse_date(get_text(k)) for k in ("StudyDate", "PatientBirthDate"))
    age = None
    with suppress(InputError):
        age = Demographics.from_values(get_text("PatientAge"), None).age or None
    if study_date and birth_date:
        exact_age = (study_date - birth_date).days / DAYS_PER_YEAR
        # Anonymisers replace the dates, and leave the age.
        is_consistent = 0 <= exact_age - age < 1 if age else birth_date.year > 1901
        age = exact_age if is_consistent and 0 < exact_age < MAX_AGE_YEARS else age
    cells = {caption: get_text(keyword) for caption, keyword in IDENTIFIER_KEYWORDS.items()} | {
        "Name": " ".join(get_text("PatientName").replace("^", " ").split()),
        "Born": str(birth_date or ""),
        "header_age": f"{int(10 * age) / 10:g}" if age else "",
        "header_sex": get_text("PatientSex"),
        "header_date": str(study_date or ""),
    }
    return {key: text for key, text in cells.items() if text}


def _parse_date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text.strip().replace(".", "-"))
    return None
