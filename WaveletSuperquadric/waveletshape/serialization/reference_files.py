"""Which reference applies: one that is given, one that a directory keeps, or a shipped one."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.defaults import DATA_DIRECTORY, SHIPPED_MODELS
from ..core.errors import InputError
from ..io.atomic import PathLike, write_atomically
from ..io.notes import log_note

if TYPE_CHECKING:
    from ..clinical.reference import Reference

SHIPPED_REFERENCES = {name: DATA_DIRECTORY / f"{name}-norms.json" for name in SHIPPED_MODELS}
STORED_REFERENCE_FILE = ".norms.json"


def load_reference(source: PathLike) -> Reference:
    """Read `source`: a reference file, or a shipped model's name."""
    path = SHIPPED_REFERENCES.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(
            f"There is no reference {source}: give a file from 'norms', "
            f"or {' or '.join(SHIPPED_REFERENCES)}."
        )
    status = path.stat()
    return _read_cached_reference(path.absolute(), (status.st_mtime_ns, status.st_size))


def find_shipped_reference(model_digest: str) -> Reference | None:
    """Return the shipped reference of the model with `model_digest`, if there is one."""
    references = map(load_reference, SHIPPED_REFERENCES)
    return next((item for item in references if item.model_digest == model_digest), None)


def find_reference(output_directory: Path, model_digest: str) -> Reference | None:
    """Return the reference that `output_directory` keeps, or else the one for `model_digest`."""
    path = output_directory / STORED_REFERENCE_FILE
    return load_reference(path) if path.is_file() else find_shipped_reference(model_digest)


def select_reference(output_directory: Path, source: PathLike | None, model_digest: str) -> None:
    """Make `output_directory` keep the reference `source`; with None, check the one that it keeps.

    A note says if that is not for the model with `model_digest`. Hold the directory's lock.
    """
    path = output_directory / STORED_REFERENCE_FILE
    if source is None and not path.is_file():
        return
    reference = load_reference(path if source is None else source)
    if reference.model_digest != model_digest:
        log_note(reference.name, "This reference is for another model, so it gives no percentiles.")
    if str(source) in SHIPPED_REFERENCES and reference.model_digest == model_digest:
        path.unlink(missing_ok=True)  # so that a later release's reference applies
    elif source is not None:
        with write_atomically(path) as temporary_path:
            content = SHIPPED_REFERENCES.get(str(source), Path(source)).read_bytes()
            temporary_path.write_bytes(content)


@lru_cache(maxsize=8)
def _read_cached_reference(path: Path, _file_version: tuple[int, int]) -> Reference:
    from .references import read_reference  # imports SciPy

    return read_reference(path)
