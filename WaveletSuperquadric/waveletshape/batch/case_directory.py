"""One case's directory: what has become of its files, and the transaction that updates them."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from PIL import Image

from .. import __version__
from ..core.errors import InputError
from ..core.progress import ProgressReporter
from ..io.cases import Case
from ..io.meshes import read_mesh
from ..io.validation import Record
from ..io.volumes import read_volume
from ..serialization.file_names import LABELS_FILE, RUN_RECORD_FILE, SUBREGIONS_FILE
from ..serialization.run_records import (
    RunRecord,
    hash_files,
    hash_source_file,
    write_run_record,
)
from ..serialization.shapes import read_shape
from .store import Transaction, get_staging_directory, list_staged_files, refuse_files

EDITABLE_FILES = (LABELS_FILE, SUBREGIONS_FILE)


class CaseUpdate(NamedTuple):
    """A case's table `rows` once `transaction`, if there is one, is committed.

    `failures` are the rows of what failed in this run, and keeps its earlier result. `record`
    is the record that `transaction` stores.
    """

    rows: list[Record]
    transaction: Transaction | None = None
    failures: Sequence[Record] = ()
    record: RunRecord | None = None


class Job(Protocol):
    """What to do with each case. It is sent to other processes, so it holds only plain values."""

    @property
    def file_names(self) -> tuple[str, ...]:
        """Every file that it may write in a case's directory."""

    @property
    def shared_inputs(self) -> tuple[Path, ...]:
        """The files that it reads for every case."""

    def get_source(self, case: Case) -> Path:
        """Return the input file of `case`."""

    def get_settings(self, case: Case) -> Record:
        """Return all that the result of `case` depends on, besides its source."""

    def read_source(self, case: Case) -> tuple[Any, str]:
        """Return the value of the source of `case`, and its digest."""

    def find_other_structure(self, case: Case, record: RunRecord) -> str:
        """Return what `record` is a result for, if that is not the structure of `case`, or ""."""

    def update_case(self, run: CaseRun, progress: ProgressReporter) -> CaseUpdate:
        """Stage whatever the case of `run` lacks, reporting to `progress`."""

    def build_failure_rows(self, case: Case, reason: str) -> list[Record]:
        """Return the table rows of a `case` that failed for `reason`."""


@dataclass(frozen=True)
class CaseDirectory:
    """The directory `path` of a case, and its `record`, if it has one."""

    path: Path
    record: RunRecord | None

    @cached_property
    def staging(self) -> Path:
        """Where to write its new files."""
        return get_staging_directory(self.path.parent)

    @cached_property
    def damaged_files(self) -> list[str]:
        """The recorded files that are missing, or changed and no longer readable."""
        modified_files = self.record.list_modified_files(self.path) if self.record else []
        return [name for name in modified_files if not _is_readable(self.path / name)]

    @cached_property
    def label_digests(self) -> dict[str, str]:
        """The current digest of each label map."""
        return hash_files(self.path, EDITABLE_FILES)

    @property
    def has_new_edits(self) -> bool:
        """Whether the bytes of a label map have changed since it was written or last measured."""
        recorded = (self.record.file_digests | self.record.measured_digests) if self.record else {}
        return any(
            recorded.get(name, digest if name == SUBREGIONS_FILE else "") != digest
            and name not in self.damaged_files
            for name, digest in self.label_digests.items()
        )

    def refuse_foreign_files(self, case_id: str) -> None:
        """Raise `InputError` if a staged file of `case_id` would displace one of the user's own."""
        recorded = self.record.file_digests if self.record else {}
        staged = hash_files(self.staging, set(list_staged_files(self.staging)) - recorded.keys())
        names = [
            name for name, digest in hash_files(self.path, staged).items() if digest != staged[name]
        ]
        refuse_files(Path(self.path.name), sorted(names), f"--redo {case_id}")

    def stage_record(
        self, record: RunRecord, *, retained: Collection[str] = (), keep_previous: bool = False
    ) -> CaseUpdate:
        """Complete `record` with the staged files, and return the update that stores them.

        The `retained` files stay as they are, and the other recorded ones are superseded. With
        `keep_previous` those move to a backup directory, as edited files always do.
        """
        recorded = self.record.file_digests if self.record else {}
        for name in retained:
            (self.staging / name).unlink(missing_ok=True)
        staged = hash_files(self.staging, list_staged_files(self.staging))
        file_digests = {name: recorded[name] for name in retained if name in recorded} | staged
        write_run_record(replace(record, file_digests=file_digests), self.staging)
        superseded = {name: digest for name, digest in recorded.items() if name not in retained}
        superseded |= hash_files(self.path, [RUN_RECORD_FILE] if self.record else [])
        if keep_previous:
            superseded = dict.fromkeys(superseded, "")
        transaction = Transaction(self.staging, self.path, superseded)
        return CaseUpdate(record.rows, transaction, record=record)


@dataclass(frozen=True)
class CaseRun:
    """`job` at work on `cases`, which share one id, source and `directory`.

    With `overwrite` nothing is up to date. With `is_cache` no path is recorded, and no backup kept.
    """

    job: Job
    cases: Sequence[Case]
    directory: CaseDirectory
    overwrite: bool
    is_cache: bool

    @property
    def case_id(self) -> str:
        return self.cases[0].id

    @cached_property
    def source(self) -> tuple[Any, str]:
        """The decoded source and its digest."""
        _ = self._file_digest  # first, so that a change during the run shows in the next one
        return self.job.read_source(self.cases[0])

    @property
    def has_same_source(self) -> bool:
        """Whether the stored result was made from the source's current content."""
        record = self.directory.record
        return record is not None and record.source_digest == self.source[1]

    def get_settings(self, case: Case) -> Record:
        """Return the settings of `case`, as they are once stored."""
        settings = self.job.get_settings(case) | {"version": __version__}
        return dict(json.loads(json.dumps(settings)))

    def list_outdated_cases(self) -> list[Case]:
        """Return those of `cases` whose stored result is missing, damaged or outdated."""
        record = self.directory.record
        if self.overwrite or not record or self.directory.damaged_files:
            return list(self.cases)
        stored_settings = [request.settings for request in record.requests]
        outdated = [case for case in self.cases if self.get_settings(case) not in stored_settings]
        has_same_bytes = self._file_digest and self._file_digest == record.source_file_digest
        is_same = (has_same_bytes and not outdated) or self.has_same_source
        return outdated if is_same else list(self.cases)

    def record_source(self, record: RunRecord) -> RunRecord:
        """Return `record` with the case's id, and with where its source now is."""
        record = replace(record, case_id=self.case_id, source_file_digest=self._file_digest)
        if self.is_cache:
            return replace(record, source="", relative_source="")
        source, relative_source = str(self.job.get_source(self.cases[0])), ""
        with suppress(ValueError):  # on Windows, it may be on another drive
            relative_source = os.path.relpath(source, self.directory.path)
        return replace(record, source=source, relative_source=relative_source)

    def keep_result(self, record: RunRecord) -> CaseUpdate:
        """Return the update that stores `record`, if it has changed, and no other file."""
        if (record := self.record_source(record)) == self.directory.record:
            return CaseUpdate(record.rows)
        return self.directory.stage_record(record, retained=record.file_digests)

    @cached_property
    def _file_digest(self) -> str:
        # The digest of a source that consists of several files is that of its content alone.
        path = self.job.get_source(self.cases[0])
        return "" if path in self.job.shared_inputs else hash_source_file(path)


def _is_readable(path: Path) -> bool:
    readers: dict[str, Callable[[Path], object]] = {
        ".gz": read_volume,
        ".vtp": read_mesh,
        ".json": read_shape,
        ".png": _load_snapshot,
        ".jpg": _load_snapshot,
    }
    try:
        readers[path.suffix](path)
    except (KeyError, InputError, OSError):
        return False
    return True


def _load_snapshot(path: Path) -> None:
    with Image.open(path) as snapshot:
        snapshot.load()
