"""Whether two registered scans show the same person."""

from ..core.errors import InputError
from .scan_type import ScanType

_MIN_AGREEMENT, _MIN_AGREEMENT_ACROSS_CONTRASTS = 0.55, 0.42


def validate_same_person(edge_agreement: float, first: ScanType, second: ScanType) -> None:
    """Raise `InputError` if scans of the types `first` and `second` have a low `edge_agreement`."""
    is_alike = first.weighting == second.weighting
    limit = _MIN_AGREEMENT if is_alike else _MIN_AGREEMENT_ACROSS_CONTRASTS
    if edge_agreement < limit:
        raise InputError(
            f"The scans seem to be of different people: their anatomy agrees by "
            f"{edge_agreement:.2f}, and one person's by {limit} or more. Check the files; after "
            "surgery or with a very poor scan, use the option 'same person'."
        )
