"""The container of models, cases and findings: a zip of JSON and .npy arrays, with no pickle."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..io.atomic import PathLike, write_atomically
from ..io.validation import MAX_FILE_BYTES, Record


def write_archive(
    path: PathLike, records: Mapping[str, Record], arrays: Mapping[str, Array]
) -> None:
    """Write `records` and `arrays`, by name, to `path`. Equal content gives equal bytes."""
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, record in records.items():
            with archive.open(f"{name}.json", "w") as member:
                member.write(json.dumps(record).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


class Archive(zipfile.ZipFile):
    """An archive open for reading; index it for an array. Use it inside `open_validated`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if sum(member.file_size for member in self.infolist()) > MAX_FILE_BYTES:
            self.close()
            raise ValueError(f"it unpacks to over {MAX_FILE_BYTES >> 20} MB")

    def read_record(self, name: str) -> Any:
        """Return the JSON member called `name`."""
        return json.loads(self.read(self._require_member(f"{name}.json")))

    def __getitem__(self, name: str) -> Array:
        with self.open(self._require_member(f"{name}.npy")) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    def _require_member(self, name: str) -> str:
        if name not in self.namelist():
            raise KeyError(name)
        return name
