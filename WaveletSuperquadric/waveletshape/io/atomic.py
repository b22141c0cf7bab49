"""Atomic file writes, and the guards against overwriting a user's files."""

import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError, OutputError

type PathLike = str | os.PathLike[str]

BACKUP_DIRECTORY = "previous"


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the file name of `path`, and rename it to `path` on success.

    After a failure, any earlier file at `path` is unchanged.
    """
    with _create_temporary_path(Path(path)) as temporary_path:
        yield temporary_path
        temporary_path.replace(path)


def check_writable(path: PathLike) -> None:
    """Raise `OutputError` if `path` cannot be written. Call it before a long computation."""
    with _create_temporary_path(Path(path)) as temporary_path:
        temporary_path.touch()


def protect_inputs(input_paths: Iterable[Path | None], output_paths: Iterable[Path]) -> None:
    """Raise `InputError` if one of `output_paths` resolves to one of `input_paths`.

    None in `input_paths` is ignored. The error names the input as it was given.
    """
    resolved_outputs = {path.resolve() for path in output_paths}
    for path in input_paths:
        if path is not None and path.resolve() in resolved_outputs:
            raise InputError(
                f"A result would replace the input {path}: choose another output directory."
            )


def refuse_existing(paths: Iterable[Path]) -> None:
    """Raise `InputError` if one of the output `paths` exists."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists: choose another name, or use --overwrite.")


def write_json(content: object, path: Path) -> None:
    """Write `content` to `path` as JSON, atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1), encoding="utf-8")


def get_backup_directory(directory: Path) -> Path:
    """Return the first unused one of `previous/1`, `previous/2` and so on in `directory`."""
    paths = (directory / BACKUP_DIRECTORY / str(number) for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Translate an `OSError` in the block to a one-line `OutputError` that names `path`."""
    try:
        yield
    except OSError as error:
        cause = error.__cause__ if isinstance(error, OutputError) else error
        if not isinstance(cause, OSError):
            raise
        raise OutputError(
            f"Cannot write {path}: {cause.strerror or cause}. "
            "Choose a writable directory with free space, and close programs that use its files."
        ) from cause


@contextmanager
def _create_temporary_path(path: Path) -> Iterator[Path]:
    if path.is_dir():
        raise OutputError(f"Cannot write {path}: it is a directory. Choose another name.")
    # Not `tempfile`: on Windows its directories admit only their owner, and a file that is renamed
    # out of one keeps those permissions.
    directory = path.parent / f".writing-{uuid.uuid4().hex[:8]}"
    with translate_write_errors(path):
        directory.mkdir(parents=True)
        try:
            yield directory / path.name
        finally:
            shutil.rmtree(directory, ignore_errors=True)
