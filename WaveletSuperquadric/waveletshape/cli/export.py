"""The command `export`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from ..io.export_names import EXPORT_FORMATS
from .arguments import Command, add_overwrite_option, report_failures
from .progress_bar import show_progress_bar


def _add_export_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="the directory from 'segment' or 'compare'"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="output directory")
    parser.add_argument(
        "--format",
        action="append",
        required=True,
        metavar="NAME,...",
        help=f"any of {', '.join(EXPORT_FORMATS)}",
    )
    add_overwrite_option(parser)


def _run_export(options: Namespace) -> int:
    from ..workflows.export import EXPORTS_FILE, export_directory

    with show_progress_bar() as progress:
        export = export_directory(
            options.source,
            options.out,
            options.format,
            overwrite=options.overwrite,
            progress=progress,
        )
    print(f"Wrote {len(export.paths)} files to {options.out}")
    if counts := Counter(str(row["state"]) for row in export.rows):
        states = ", ".join(f"{count} {state}" for state, count in counts.items())
        print(f"{options.out / EXPORTS_FILE} lists the results: {states}.")
    messages = (f"{row['id']}: {row['error']}" for row in export.rows if row["error"])
    return report_failures(dict.fromkeys(messages))


COMMANDS = {
    "export": Command(
        "Write results or maps in other programs' formats.", _add_export_options, _run_export
    )
}
