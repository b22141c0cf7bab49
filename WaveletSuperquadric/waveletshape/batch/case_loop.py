"""The loop over cases that only add rows to a table, and the wording of a case's failure."""

from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor

from ..core.errors import WaveletShapeError
from ..core.progress import NO_PROGRESS, ProgressReporter
from ..io.validation import Record
from ..serialization.results_table import ResultsTable, TableRow, is_failed
from .store import lock_directory
from .workers import IN_PROCESS, Workers

KEPT_NOTE = "The earlier result is kept."


def run_cases[T](
    items: Mapping[str, T],
    task: Callable[[T, ProgressReporter], list[Record]],
    table: ResultsTable,
    *,
    workers: Workers = IN_PROCESS,
    progress: ProgressReporter = NO_PROGRESS,
) -> list[TableRow]:
    """Run `task` on `items`, by case id, on `workers`; enter the rows in `table`, and return them.

    A case that raises does not stop the others. It gets a row with its `error`, which does not
    replace an earlier result in the table. Reports to `progress`.
    """
    reported_rows: dict[str, list[TableRow]] = {}

    def enter_outcome(case_id: str, outcome: list[Record] | Exception) -> None:
        if isinstance(outcome, Exception):
            error = describe_error(outcome)
            if not all(map(is_failed, table.get_rows(case_id))):
                reported_rows[case_id] = [{"id": case_id, "error": f"{error} {KEPT_NOTE}"}]
                return
            outcome = [{"error": error}]
        table.set_rows(case_id, outcome)

    with lock_directory(table.path.parent), table:
        table.set_order(items)
        workers.run_tasks(task, items, enter_outcome, progress=progress)
    return [row for key in items for row in reported_rows.get(key) or table.get_rows(key)]


def describe_error(error: Exception) -> str:
    """Return one line for the user about `error`, which a case raised."""
    if isinstance(error, WaveletShapeError):
        return str(error)
    if isinstance(error, BrokenExecutor | MemoryError):
        return "Its process was killed or ran out of memory: try fewer workers."
    return f"Unexpected error ({type(error).__name__}: {error}): please report it."
