"""The cases of a results directory in review order, with the decisions on them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from waveletshape.reports.review_page import get_case_state, sort_by_review_priority
from waveletshape.serialization.result_rows import RESULTS_FILE, open_segmentation_table
from waveletshape.serialization.results_table import TableRow
from waveletshape.serialization.review_decisions import (
    REVIEW_FILE,
    get_decision,
    read_reviewed_rows,
)


class CohortQueue:
    """The `caseIds` of `directory`, and their `rowsById`. `version` changes with its files.

    `pendingDecisions` say which cases to reject or accept, until that has been written.
    """

    def __init__(self) -> None:
        self.directory: Path | None = None
        self.version: object = None
        self.caseIds: list[str] = []
        self.rowsById: dict[str, Sequence[TableRow]] = {}
        self.pendingDecisions: dict[tuple[Path, str], str] = {}

    def reloadTable(self, directory: Path | None, *, reorder: bool = False) -> None:
        """Read the table of `directory`, if it has changed.

        Unless `reorder` is set, the same cases keep their order, and so the user their position.
        """
        paths = [directory / name for name in (RESULTS_FILE, REVIEW_FILE)] if directory else []
        version = [(path, path.stat().st_mtime_ns) for path in paths if path.is_file()]
        if version == self.version and not reorder:
            return
        previousIds = self.caseIds if directory == self.directory and not reorder else []
        self.directory, self.version, self.caseIds, self.rowsById = directory, version, [], {}
        if directory and paths[0].is_file():
            table = open_segmentation_table(directory)
            self.rowsById = dict(read_reviewed_rows(table))
            isSame = set(previousIds) == set(table.ids)
            self.caseIds = previousIds if isSame else sort_by_review_priority(table)

    def getState(self, caseId: str) -> str:
        """Return the decision on all of `caseId`, or else its state on the review page."""
        rows = self.rowsById[caseId]
        if self.directory and (decision := self.pendingDecisions.get((self.directory, caseId))):
            return decision
        decisions = {get_decision(row) for row in rows if row.get("verdict") != "failed"}
        return "accepted" if decisions == {"accepted"} else get_case_state(rows)

    def getNeighbor(self, caseId: str, offset: int) -> str | None:
        """Return the case at `offset` from `caseId`, if there is one."""
        index = self.caseIds.index(caseId) + offset
        return self.caseIds[index] if 0 <= index < len(self.caseIds) else None

    def findFirstUndecided(self) -> str | None:
        """Return the first case that is neither accepted nor rejected, or else the first."""
        undecided = (c for c in self.caseIds if self.getState(c) not in ("accepted", "rejected"))
        return next(undecided, next(iter(self.caseIds), None))
