"""The only way that files enter an output directory: under its lock, in transactions.

A transaction's files are first written to a staging directory. Its journal then commits it, and
renames apply it. The next holder of the lock finishes one that was interrupted.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError, OutputError
from ..io.atomic import get_backup_directory, translate_write_errors, write_json
from ..io.validation import open_validated
from ..serialization.file_names import MANIFEST_FILE, RUN_RECORD_FILE
from ..serialization.run_records import hash_file

_LOCK_FILE, _STAGING_DIRECTORY, _JOURNAL_FILE = ".waveletshape.lock", ".staging", ".journal"
_UNSUPPORTED_LOCK_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)

_held_locks: set[tuple[int, Path]] = set()


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Be the only writer of `directory`, or raise `OutputError`. A thread may nest the calls.

    The operating system releases the lock when the process ends, however it ends. A directory
    that is created here is removed again if it stays empty.
    """
    if (key := (threading.get_ident(), directory.resolve())) in _held_locks:
        yield
        return
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    with translate_write_errors(directory):
        descriptor = _acquire_lock(directory)
    _held_locks.add(key)
    try:
        for journal_path in directory.glob(f"{_STAGING_DIRECTORY}/*/{_JOURNAL_FILE}"):
            _apply_journal(journal_path.parent)
        yield
    finally:
        _held_locks.remove(key)
        for staging in directory.glob(f"{_STAGING_DIRECTORY}/*/"):
            if not (staging / _JOURNAL_FILE).exists():
                shutil.rmtree(staging, ignore_errors=True)
        _release_lock(directory, descriptor)
        for path in (directory / _STAGING_DIRECTORY, *created_directories):
            with suppress(OSError):
                path.rmdir()


def get_staging_directory(locked_directory: Path) -> Path:
    """Return a new path in `locked_directory` for the files of one transaction."""
    return locked_directory / _STAGING_DIRECTORY / uuid.uuid4().hex[:12]


def list_staged_files(staging: Path) -> list[str]:
    """Return the files under `staging`, as relative paths with forward slashes."""
    paths = (path for path in staging.rglob("*") if path.is_file())
    return sorted(path.relative_to(staging).as_posix() for path in paths)


def refuse_files(directory: Path, names: list[str], remedy: str) -> None:
    """Raise `InputError` if there are `names`: the user's files in `directory`, with a `remedy`."""
    if names:
        raise InputError(
            f"{directory / names[0]} was not written by this command, or has been edited: "
            f"move it, choose another output directory, or use {remedy}, which keeps a copy."
        )


@dataclass(frozen=True)
class Transaction:
    """Moves the files of `staging` into `directory`, and removes the `superseded` ones.

    `superseded` maps names to the digests that they were written with. Only a file that still has
    its digest is discarded. Any other that is superseded or in the way, and so every one whose
    digest is given as "", is moved to a backup directory.
    """

    staging: Path
    directory: Path
    superseded: Mapping[str, str]

    def commit(self) -> None:
        """Apply the transaction. The caller holds the lock that `staging` is under."""
        journal = {
            "directory": self.directory.relative_to(self.staging.parents[1]).as_posix(),
            "backup": get_backup_directory(self.directory).relative_to(self.directory).as_posix(),
            "staged": list_staged_files(self.staging),
            "superseded": dict(self.superseded),
        }
        write_json(journal, self.staging / _JOURNAL_FILE)
        _apply_journal(self.staging)


def _apply_journal(staging: Path) -> None:
    """Apply what is left of the transaction in `staging`. Each step may be repeated."""
    with open_validated(staging / _JOURNAL_FILE, "journal") as file:
        journal = json.loads(file.read_bytes())
        superseded, staged_names = dict(journal["superseded"]), set(journal["staged"])
        for name in (journal["directory"], journal["backup"], *superseded, *staged_names):
            validate_relative_path(name)
    directory = staging.parents[1] / journal["directory"]
    # The record goes last, so that it never lists a file that is still to come.
    names = sorted({*superseded, *staged_names}, key=(RUN_RECORD_FILE, MANIFEST_FILE).__contains__)
    with translate_write_errors(directory):
        for name in names:
            target, is_staged = directory / name, name in staged_names
            if is_staged and not (staging / name).exists():
                continue
            if target.exists() and (target.is_dir() or hash_file(target) != superseded.get(name)):
                _move_file(target, directory / journal["backup"] / name)
            if is_staged:
                _move_file(staging / name, target)
            else:
                target.unlink(missing_ok=True)
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):
                        (directory / parent).rmdir()
        (staging / _JOURNAL_FILE).unlink()
    shutil.rmtree(staging, ignore_errors=True)


def validate_relative_path(name: str) -> None:
    """Raise `ValueError` if the stored path `name` could lead outside its directory."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError("it lists a file outside its directory")


def _move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _acquire_lock(directory: Path) -> int:
    """Return the descriptor of the locked lock file of `directory`."""
    while True:
        directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(directory / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _lock_file(descriptor)
        except OSError as error:
            # Some cluster file systems have no locks, and would otherwise be unusable.
            if error.errno not in _UNSUPPORTED_LOCK_ERRORS:
                os.close(descriptor)
                raise OutputError(
                    f"Another run is writing to {directory}: wait for it to end, "
                    "or choose another output directory."
                ) from None
        # The previous holder may have removed this file since it was opened.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), (directory / _LOCK_FILE).stat()):
                return descriptor
        os.close(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _lock_file(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release_lock(directory: Path, descriptor: int) -> None:
        with suppress(OSError):
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)
        with suppress(OSError):  # fails, as it should, if the next writer has opened it
            (directory / _LOCK_FILE).unlink()

else:
    import fcntl

    def _lock_file(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release_lock(directory: Path, descriptor: int) -> None:
        with suppress(OSError):
            (directory / _LOCK_FILE).unlink()
        os.close(descriptor)
