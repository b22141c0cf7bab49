"""A user's directory of case sets and trained models."""

from __future__ import annotations

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..core.defaults import SHIPPED_MODELS
from ..core.errors import InputError
from ..core.parsing import normalize_name
from ..io.atomic import PathLike, write_atomically
from ..io.cases import sanitize_name
from ..models.model import Model
from ..serialization.models import read_model, write_model
from .case_sets import SUFFIX, CaseSet

_MAX_NAME_LENGTH = 80


@dataclass(frozen=True)
class Library:
    """`directory/cases/<set>/` holds each case set, and `directory/models/` the models."""

    directory: Path

    def list_set_names(self) -> list[str]:
        """Return the names of the sets that have cases."""
        return sorted({path.parent.name for path in self.directory.glob(f"cases/*/*{SUFFIX}")})

    def get_case_set(self, name: str) -> CaseSet:
        """Return the set called `name`, in any letter case; an empty one if there is none."""
        name = sanitize_name(name.strip())
        if not 0 < len(name) <= _MAX_NAME_LENGTH:
            raise InputError(
                f"Give the set of cases a name of up to {_MAX_NAME_LENGTH} characters."
            )
        existing = {normalize_name(set_name): set_name for set_name in self.list_set_names()}
        return CaseSet(self.directory / "cases" / existing.get(normalize_name(name), name))

    def list_models(self) -> dict[str, Path]:
        """Return the files of the shipped models, then of the user's, by name."""
        paths = sorted(self.directory.glob("models/[!.]*.wsm"))
        return SHIPPED_MODELS | {
            f"{path.stem} (yours)" if path.stem in SHIPPED_MODELS else path.stem: path
            for path in paths
        }

    def get_model_path(self, name: str) -> Path:
        """Return the file of the model called `name`."""
        if name not in (models := self.list_models()):
            raise InputError(f"There is no model '{name}': choose from {', '.join(models)}.")
        return models[name]

    def load_model(self, source: PathLike) -> Model:
        """Read `source`, which is a model's name here or a .wsm file."""
        is_file = str(source) not in self.list_models() and Path(source).suffix.lower() == ".wsm"
        return read_model(source if is_file else self.get_model_path(str(source)))

    def add_model(self, source: PathLike) -> str:
        """Copy the model file `source` in, and return its name here. No other model is replaced."""
        read_model(source)
        content, stem = Path(source).read_bytes(), sanitize_name(Path(source).stem)
        existing = {normalize_name(name): (name, path) for name, path in self.list_models().items()}
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem} {number}"
            if normalize_name(name) not in existing:
                break
            existing_name, existing_path = existing[normalize_name(name)]
            if existing_path.read_bytes() == content:
                return existing_name
        with write_atomically(self.directory / "models" / f"{name}.wsm") as temporary_path:
            temporary_path.write_bytes(content)
        return name

    def store_model(self, model: Model, name: str) -> str:
        """Add `model` as `name`, or with a number if that is taken, and return the name used."""
        with tempfile.TemporaryDirectory() as temporary_directory:
            write_model(model, path := Path(temporary_directory, f"{name}.wsm"))
            return self.add_model(path)

    def export_model(self, name: str, target: PathLike) -> None:
        """Copy the model called `name` to the file `target`."""
        content = self.get_model_path(name).read_bytes()
        with write_atomically(target) as temporary_path:
            temporary_path.write_bytes(content)
