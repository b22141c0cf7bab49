"""Anatomical structures: their identifiers, label values, colours and standard codes."""

from __future__ import annotations

import colorsys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .core.errors import InputError

type Side = Literal["left", "right", "unpaired"]
type Color = tuple[int, int, int]
type StructureKey = str | tuple[str, str]
"""A (name, side) pair, or a side or a name that matches exactly one structure."""

SIDES: tuple[Side, ...] = ("left", "right", "unpaired")
DEFAULT_STRUCTURE_NAME = "structure"
MAX_LABEL_VALUE = 255

# SNOMED CT code and meaning, by lower-case structure name.
SNOMED_CODES = {
    "accumbens": ("427667007", "Nucleus accumbens"),
    "amygdala": ("4958002", "Amygdala"),
    "brain stem": ("119238007", "Brain stem"),
    "caudate": ("11000004", "Caudate nucleus"),
    "caudate nucleus": ("11000004", "Caudate nucleus"),
    "globus pallidus": ("14738005", "Globus pallidus"),
    "hippocampus": ("5366008", "Hippocampus"),
    "lateral ventricle": ("66720007", "Lateral ventricle"),
    "left ventricle": ("87878005", "Left ventricle"),
    "pallidum": ("14738005", "Globus pallidus"),
    "putamen": ("89278009", "Putamen"),
    "thalamus": ("42695009", "Thalamus"),
}
_FIRST_COLORS: tuple[Color, ...] = ((255, 194, 10), (64, 190, 255))
_GOLDEN_RATIO_CONJUGATE = 0.618034


class StructureId(NamedTuple):
    """The key of every result: a structure's `name` and its `side`."""

    name: str
    side: Side

    @property
    def display_name(self) -> str:
        """For example "Left hippocampus"."""
        text = self.name if self.side == "unpaired" else f"{self.side} {self.name}"
        return text[:1].upper() + text[1:]


class Label(NamedTuple):
    """A structure's `value` in label maps, and its RGB `color` (0 to 255)."""

    value: int
    color: Color


@dataclass(frozen=True)
class LabelTable(Mapping[StructureId, Label]):
    """The label of each structure that a model can segment, in the model's order."""

    labels: Mapping[StructureId, Label]

    def __post_init__(self) -> None:
        values = [label.value for label in self.values()]
        if len(set(values)) < len(values) or not all(0 < v <= MAX_LABEL_VALUE for v in values):
            raise InputError(
                f"The label values {values} must be distinct integers from 1 to {MAX_LABEL_VALUE}."
            )

    @classmethod
    def from_structures(cls, structure_ids: Iterable[StructureId]) -> LabelTable:
        """Return the default table of the names in `structure_ids`.

        The n-th name has the value 2n - 1 if it is left or unpaired, and 2n if it is right.
        """
        structure_ids = list(structure_ids)
        validate_unique(structure_ids)
        names = list(dict.fromkeys(structure_id.name for structure_id in structure_ids))
        labels = {}
        for structure_id in structure_ids:
            value = 2 * names.index(structure_id.name) + 1 + (structure_id.side == "right")
            labels[structure_id] = Label(value, get_default_color(value))
        return cls(labels)

    def __getitem__(self, structure_id: StructureId) -> Label:
        return self.labels[structure_id]

    def __iter__(self) -> Iterator[StructureId]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> tuple[str, ...]:
        """The distinct structure names."""
        return tuple(dict.fromkeys(structure_id.name for structure_id in self))

    def get_key(self, structure_id: StructureId) -> str:
        """Return the shortest text that identifies `structure_id` here, for file names and roles.

        With one structure name that is the side; with several, for example "caudate-left".
        """
        return structure_id.side if len(self.names) == 1 else "-".join(structure_id)


def get_default_color(label_value: int) -> Color:
    """Return a colour for `label_value` that differs clearly from those of nearby values."""
    if label_value <= len(_FIRST_COLORS):
        return _FIRST_COLORS[label_value - 1]
    red, green, blue = colorsys.hsv_to_rgb(label_value * _GOLDEN_RATIO_CONJUGATE % 1, 0.7, 255)
    return round(red), round(green), round(blue)


def get_opposite_side(side: str | None) -> Side:
    """Return the side of a mirror label, given the `side` of the main label."""
    if side not in SIDES[:2]:
        raise InputError("A mirror label needs a side: specify which side the main label shows.")
    return "right" if side == "left" else "left"


def resolve_structure_key(key: StructureKey, structure_ids: Iterable[StructureId]) -> StructureId:
    """Return the one of `structure_ids` that `key` matches; raise `KeyError` unless it is one."""
    structure_ids = list(structure_ids)
    matches = [candidate for candidate in structure_ids if key in (candidate, candidate.side)]
    matches = matches or [candidate for candidate in structure_ids if key == candidate.name]
    if len(matches) != 1:
        choices = ", ".join(str(tuple(candidate)) for candidate in matches or structure_ids)
        raise KeyError(f"{key!r} matches {len(matches)} structures: use one of {choices}.")
    return matches[0]


def validate_unique(structure_ids: Iterable[StructureId]) -> None:
    """Raise `InputError` if one of `structure_ids` occurs twice."""
    for structure_id, count in Counter(structure_ids).items():
        if count > 1:
            raise InputError(
                f"{structure_id.display_name} occurs {count} times: give each its own name."
            )
