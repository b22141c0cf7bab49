"""A trained model: a list of structures and their label table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.errors import InputError
from ..priors.shape_model import StatisticalShapeModel
from ..structures import LabelTable, StructureId, validate_unique
from .brain_predictor import BrainPredictor
from .brain_template import STRUCTURES
from .structure_model import NetworkCalibration, StructureModel


@dataclass(frozen=True, eq=False)
class Model:
    """The `structures` that are segmented together, with a label for each side of each.

    A `brain_predictor` predicts every structure; otherwise each has its own cascade.
    `paired`, `parts` and `shapes` describe a model of one structure.
    """

    name: str
    structures: tuple[StructureModel, ...]
    label_table: LabelTable
    credit: str = ""
    brain_predictor: BrainPredictor | None = None

    def __post_init__(self) -> None:
        structure_ids = _list_structure_ids(self.structures)
        validate_unique(structure_ids)
        if not structure_ids or set(structure_ids) != set(self.label_table):
            raise InputError(f"The model {self.name} needs one label for each structure and side.")
        for structure in self.structures:
            uses_network = isinstance(structure.predictor, NetworkCalibration)
            if uses_network != bool(self.brain_predictor) or (
                uses_network and structure.name not in STRUCTURES
            ):
                raise InputError(f"The model {self.name} cannot predict {structure.name}.")

    @classmethod
    def from_structures(
        cls, structures: Sequence[StructureModel], name: str = "", credit: str = ""
    ) -> Model:
        """Combine `structures` under the default label table, with a `credit`.

        `name` defaults to the first structure's.
        """
        label_table = LabelTable.from_structures(_list_structure_ids(structures))
        return cls(name or structures[0].name, tuple(structures), label_table, credit)

    def __repr__(self) -> str:
        return f"Model({self.name!r}: {', '.join(self.label_table.names)})"

    def get_structure(self, name: str | None = None) -> StructureModel:
        """Return the structure called `name`, or without a name the only one."""
        matches = [structure for structure in self.structures if name in (None, structure.name)]
        if len(matches) != 1:
            raise InputError(
                f"The model {self.name} has the structures {', '.join(self.label_table.names)}: "
                "choose one of them, or use a model of one structure."
            )
        return matches[0]

    @property
    def paired(self) -> bool:
        """Whether any structure has a left and a right side."""
        return any(structure.paired for structure in self.structures)

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the only structure's subregions."""
        return self.get_structure().subregion_names

    @property
    def shapes(self) -> StatisticalShapeModel:
        """The only structure's statistical shape model."""
        return self.get_structure().shape_model


def _list_structure_ids(structures: Sequence[StructureModel]) -> list[StructureId]:
    return [StructureId(item.name, side) for item in structures for side in item.sides]
