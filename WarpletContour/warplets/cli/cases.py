"""A command's inputs as cases, each with a subdirectory and a table row in the output."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from waveletshape.batch.outputs import Origin, stage_outputs
from waveletshape.batch.store import lock_directory
from waveletshape.cli.arguments import report_row_errors
from waveletshape.cli.progress_bar import show_progress_bar
from waveletshape.core.errors import InputError
from waveletshape.core.parsing import normalize_name
from waveletshape.core.progress import ProgressReporter
from waveletshape.io.atomic import protect_inputs
from waveletshape.io.case_ids import escape_undecodable
from waveletshape.io.cases import sanitize_name
from waveletshape.io.notes import NOTE_COLUMN
from waveletshape.io.validation import Record
from waveletshape.serialization.results_table import ResultsTable
from waveletshape.serialization.run_records import hash_arrays

from ..applications.surface import SurfaceAnalysis
from ..contour import Contour
from ..io.contours import list_contour_loaders, read_contours
from ..reports.result_files import POINT_TABLE_NAMES


class CaseInput[T](NamedTuple):
    """The file `path` of a case, and the function that loads its value."""

    path: Path
    load: Callable[[], T]


def read_all_contours(paths: Sequence[Path], options: Namespace) -> list[Contour]:
    """Read every contour in `paths`, with the input `options`."""
    return [
        contour
        for path in paths
        for contour in read_contours(path, options.closed, options.slice, options.label)
    ]


def collect_contour_loaders(options: Namespace) -> dict[str, CaseInput[Contour]]:
    """Return a loader, by case id, for each contour in the inputs of `options`.

    An unreadable file gets one loader, which raises its error.
    """
    loaders = [
        (case_id, CaseInput(path, load))
        for path in options.inputs
        for case_id, load in list_contour_loaders(
            path, options.closed, options.slice, options.label
        )
    ]
    return map_by_case_id(loaders)


def map_by_case_id[T](cases: Sequence[tuple[str, T]]) -> dict[str, T]:
    """Convert (id, value) pairs `cases` to a dict; reject two ids with one directory name."""
    cases = [(escape_undecodable(case_id).strip() or "_", value) for case_id, value in cases]
    directory_names: set[str] = set()
    for case_id, _ in cases:
        if (directory_name := normalize_name(sanitize_name(case_id))) in directory_names:
            raise InputError(
                f"Two inputs would have the same output directory, '{case_id}': rename one."
            )
        directory_names.add(directory_name)
    return dict(cases)


def write_cases[T: (Contour, SurfaceAnalysis)](
    loaders: Mapping[str, CaseInput[T]],
    write_result: Callable[[T, Path], Record],
    options: Namespace,
    table_name: str,
    columns: Sequence[str],
) -> int:
    """Call `write_result` with the value and directory of each of `loaders`; return the status.

    The `columns` of its summary, or its error, are printed and entered in the table `table_name`,
    in the output directory of `options`. A failed case does not stop the others.
    """
    from waveletshape.batch.case_loop import run_cases  # unused by train and search

    directories = {case_id: options.out / sanitize_name(case_id) for case_id in loaders}
    protect_input_tables(options, directories.values())

    def write_case(case_id: str, progress: ProgressReporter) -> list[Record]:
        progress.update(0)
        value = loaders[case_id].load()
        vertices = value.vertices if isinstance(value, Contour) else value.shape.vertices
        origins = {
            options.command: Origin(hash_arrays(vertices), str(loaders[case_id].path.resolve()))
        }
        with stage_outputs(directories[case_id], origins, overwrite=options.overwrite) as staging:
            summary = write_result(value, staging)
        row = {column: summary[column] for column in columns}
        return [
            row | {NOTE_COLUMN: value.note} if isinstance(value, Contour) and value.note else row
        ]

    with lock_directory(options.out), show_progress_bar() as progress:
        table = ResultsTable(options.out / table_name, ("id", *columns, "error"))
        case_ids = {case_id: case_id for case_id in loaders}
        rows = run_cases(case_ids, write_case, table, progress=progress)
    for row in rows:
        if "error" not in row:
            print(format_summary(str(row["id"]), {column: row[column] for column in columns}))
    exit_status = report_row_errors(rows, "warplets")
    print(f"Wrote {table.path}")
    return exit_status


def protect_input_tables(options: Namespace, directories: Iterable[Path]) -> None:
    """Raise `InputError` if a table written to `directories` is an input file of `options`."""
    input_paths = *options.inputs, *getattr(options, "reference", ())
    output_paths = (directory / name for directory in directories for name in POINT_TABLE_NAMES)
    protect_inputs(input_paths, output_paths)


def format_summary(label: str, values: Mapping[str, object]) -> str:
    """Return one line with `label` and the named `values`."""
    texts = (
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )
    return f"{label}: {', '.join(texts)}"
