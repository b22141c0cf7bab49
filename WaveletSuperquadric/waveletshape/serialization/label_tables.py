"""Structure identifiers and label tables as plain data, for every stored format."""

from collections.abc import Iterable

from ..io.validation import Record, validate_range
from ..structures import MAX_LABEL_VALUE, SIDES, Label, LabelTable, Side, StructureId


def decode_side(value: object) -> Side:
    """Return the stored `value` as a side; raise `ValueError` if it is none."""
    for side in SIDES:
        if value == side:
            return side
    raise ValueError(f"{value!r:.40} is not a side")


def encode_structure_id(structure_id: StructureId) -> Record:
    """Return `structure_id` as plain data."""
    return {"structure": structure_id.name, "side": structure_id.side}


def decode_structure_id(record: Record) -> StructureId:
    """Invert `encode_structure_id`; `record` may have further keys."""
    return StructureId(str(record["structure"]), decode_side(record["side"]))


def encode_label_table(label_table: LabelTable) -> list[Record]:
    """Return `label_table` as plain data."""
    return [
        encode_structure_id(structure_id) | {"value": label.value, "color": list(label.color)}
        for structure_id, label in label_table.items()
    ]


def decode_label_table(records: Iterable[Record]) -> LabelTable:
    """Invert `encode_label_table` for `records`. Call it inside `translate_errors`."""
    labels = {}
    for record in records:
        red, green, blue = (int(validate_range(channel, 0, 255)) for channel in record["color"])
        value = int(validate_range(record["value"], 1, MAX_LABEL_VALUE))
        labels[decode_structure_id(record)] = Label(value, (red, green, blue))
    return LabelTable(labels)


def infer_label_table(name: str, sides: Iterable[str]) -> LabelTable:
    """Return the table that a version 1 result implies, from its structure `name` and `sides`."""
    all_sides = SIDES[2:] if "unpaired" in sides else SIDES[:2]
    return LabelTable.from_structures(StructureId(name, side) for side in all_sides)
