"""Storing a set of files that has no run record, such as a study or figures, with a manifest."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..io.atomic import translate_write_errors, write_json
from ..io.validation import open_validated, validate_format
from ..serialization.file_names import MANIFEST_FILE
from ..serialization.run_records import hash_file, hash_files
from .store import (
    Transaction,
    get_staging_directory,
    list_staged_files,
    lock_directory,
    refuse_files,
    validate_relative_path,
)

FORMAT, VERSION = "waveletshape-manifest", 1


class Origin(NamedTuple):
    """What an output is a result of: the `digest` of its input, and that file's path `source`.

    A new output replaces one of the same digest. Any other that differs from it moves to a backup
    directory; if its source differs too, it is another case's, and that needs `overwrite`.
    """

    digest: str = ""
    source: str = ""


class _Entry(NamedTuple):
    origin: Origin
    file_digests: dict[str, str]


@contextmanager
def stage_outputs(
    directory: Path,
    origins: Mapping[str, Origin],
    *,
    overwrite: bool = False,
    unrecorded_names: Collection[str] = (),
) -> Iterator[Path]:
    """Provide a staging directory, and move all its files to `directory`, or after an error none.

    `origins` names the outputs. A file belongs to the one that is named as its subdirectory, or
    else to the first. The earlier files of those outputs are superseded, and other outputs stay.
    A file in the way that is edited or the user's own is refused, or with `overwrite` moved to a
    backup directory. `unrecorded_names` were written without a manifest, and need no `overwrite`.
    """
    with lock_directory(directory):
        previous_entries = _read_manifest(directory)
        with translate_write_errors(directory):
            yield (staging := get_staging_directory(directory))
        entries = {key: _Entry(origin, {}) for key, origin in origins.items()}
        staged_digests = hash_files(staging, list_staged_files(staging))
        for name, digest in staged_digests.items():
            key = next((key for key in entries if name.startswith(f"{key}/")), next(iter(entries)))
            entries[key].file_digests[name] = digest
        current_digests = hash_files(directory, staged_digests)
        unchanged = dict(current_digests.items() & staged_digests.items())
        if not overwrite:
            changed_names = current_digests.keys() - unchanged.keys() - set(unrecorded_names)
            validate_replaceable(directory, changed_names)
        superseded = dict(unchanged)
        for key, previous in previous_entries.items():
            if key in entries or previous.file_digests.keys() & staged_digests.keys():
                superseded |= _supersede_entry(directory, previous, entries.get(key), overwrite)
            else:
                entries[key] = previous
        if not staged_digests:
            return
        _write_manifest(entries, staging)
        superseded |= hash_files(directory, [MANIFEST_FILE])
        Transaction(staging, directory, superseded).commit()


def validate_replaceable(directory: Path, names: Iterable[str]) -> None:
    """Raise `InputError` if one of `names` exists in `directory`, and is not as it was written."""
    entries = _read_manifest(directory).values()
    recorded = {item for entry in entries for item in entry.file_digests.items()}
    paths = {name: directory / name for name in sorted(names) if (directory / name).is_file()}
    foreign_names = [
        name for name, path in paths.items() if (name, hash_file(path)) not in recorded
    ]
    refuse_files(directory, foreign_names, "--overwrite")


def _supersede_entry(
    directory: Path, previous: _Entry, entry: _Entry | None, overwrite: bool
) -> dict[str, str]:
    """Return the files of `previous` as `Transaction.superseded`, for its successor `entry`."""
    if entry and entry.file_digests == previous.file_digests:
        return previous.file_digests
    if entry and entry.origin.digest and entry.origin.digest == previous.origin.digest:
        return previous.file_digests
    other_source, source = previous.origin.source, entry.origin.source if entry else ""
    if source and other_source not in ("", source) and not overwrite:
        raise InputError(
            f"{directory} holds the result for {other_source}, not {source}: rename the input, "
            "choose another output directory, or use --overwrite, which keeps a copy."
        )
    return dict.fromkeys(previous.file_digests, "")


def _read_manifest(directory: Path) -> dict[str, _Entry]:
    if not (directory / MANIFEST_FILE).is_file():
        return {}
    with open_validated(directory / MANIFEST_FILE, "manifest") as file:
        validate_format(content := json.loads(file.read_bytes()), FORMAT, VERSION)
        entries = {
            key: _Entry(Origin(item["digest"], item["source"]), dict(item["files"]))
            for key, item in content["outputs"].items()
        }
        for name in (name for entry in entries.values() for name in entry.file_digests):
            validate_relative_path(name)
        return entries


def _write_manifest(entries: Mapping[str, _Entry], directory: Path) -> None:
    outputs = {
        key: {"digest": origin.digest, "source": origin.source, "files": file_digests}
        for key, (origin, file_digests) in entries.items()
    }
    write_json(
        {"format": FORMAT, "version": VERSION, "outputs": outputs}, directory / MANIFEST_FILE
    )
