"""Standard terminology (SNOMED CT) for segments, in Slicer's serialised form."""

from ..structures import SNOMED_CODES, StructureId

SIDE_CODES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right"}
_TYPE_CONTEXT = "Segmentation category and type - DICOM master list"
_REGION_CONTEXT = "Anatomic codes - DICOM master list"
_ANATOMY_CODE, _TISSUE_CODE = "SCT^123037004^Anatomical Structure", "SCT^85756007^Tissue"
_NO_CODE = "^^"


def format_terminology_entry(structure_id: StructureId) -> str:
    """Return the entry for `structure_id`; a name without a code is plain tissue."""
    if code := SNOMED_CODES.get(structure_id.name.casefold()):
        side_code = SIDE_CODES.get(structure_id.side, _NO_CODE)
        codes = _ANATOMY_CODE, "^".join(["SCT", *code]), side_code
    else:
        codes = _TISSUE_CODE, _TISSUE_CODE, _NO_CODE
    return "~".join([_TYPE_CONTEXT, *codes, _REGION_CONTEXT, _NO_CODE, _NO_CODE])
