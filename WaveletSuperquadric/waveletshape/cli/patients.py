"""The commands `norms`, `change`, `signal` and `report`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from ..core import defaults
from .arguments import (
    Command,
    add_inputs_and_output,
    add_overwrite_option,
    create_suffix_parser,
    print_error,
    report_failures,
)
from .options import (
    add_batch_options,
    add_model_option,
    add_norms_option,
    add_series_option,
    create_batch,
)
from .progress_bar import show_progress_bar


def _add_output_file(parser: ArgumentParser, suffix: str) -> None:
    path_type, metavar = create_suffix_parser(suffix), f"FILE{suffix}"
    parser.add_argument("--out", type=path_type, required=True, metavar=metavar, help="output file")
    add_overwrite_option(parser, "replace that file")


def _check_output_file(options: Namespace) -> None:
    from ..io.atomic import check_writable, refuse_existing

    refuse_existing([] if options.overwrite else [options.out])
    check_writable(options.out)


def _add_same_person_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--same-person", action="store_true", help="go on although the scans' anatomy differs"
    )


def _add_norms_options(parser: ArgumentParser) -> None:
    help_text = "the directory from 'segment', of healthy controls with age and sex"
    parser.add_argument("results", type=Path, metavar="RESULTS_DIR", help=help_text)
    _add_output_file(parser, ".json")
    parser.add_argument("--name", default="", help="what percentiles call this reference")
    parser.add_argument("--credit", default="", help="a credit or licence to keep in the file")


def _run_norms(options: Namespace) -> int:
    from ..serialization.references import write_reference
    from ..workflows.norms import fit_norms

    _check_output_file(options)
    with show_progress_bar() as progress:
        fitted = fit_norms(options.results, options.name, options.credit, progress=progress)
    write_reference(fitted.reference, options.out)
    for case_id, reason in fitted.left_out.items():
        print_error("waveletshape", f"{case_id} is left out. {reason}")
    for warning in fitted.warnings:
        print_error("waveletshape", warning)
    print(f"Wrote {options.out}. {fitted.reference.describe_controls()}")
    return 0


def _add_change_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(parser, "one person's scans in order, or a table of id,image,person,date")
    add_model_option(parser)
    add_series_option(parser)
    add_norms_option(parser)
    _add_same_person_option(parser)
    add_batch_options(parser)


def _run_change(options: Namespace) -> int:
    from ..clinical.change import merge_notes
    from ..serialization.changes import CHANGE_TABLE_FILE
    from ..workflows.change import ChangeOptions, measure_changes

    model = options.model or defaults.MODEL
    settings = ChangeOptions(model, options.series, options.norms, options.same_person)
    with show_progress_bar() as progress:
        rows = measure_changes(options.inputs, settings, create_batch(options), progress)
    has_several_people, failures = len({row["person"] for row in rows}) > 1, []
    for person, group in groupby(rows, key=itemgetter("person")):
        prefix, person_rows = f"{person}: " * has_several_people, list(group)
        measured_rows = [row for row in person_rows if "change_percent" in row]
        for row in measured_rows:
            rate = f" ({row['annual_percent']:+.1f}% a year)" if "annual_percent" in row else ""
            amount = f"{row['change_percent']:+.1f}%{rate}"
            print(f"{prefix}{_get_row_name(row)} {amount}. {row['statement']}")
        if note := merge_notes(row["note"] for row in measured_rows):
            print(f"{prefix}{note}")
        if note := merge_notes(row["note"] for row in person_rows if row not in measured_rows):
            failures.append(f"{prefix}{note}")
    print(f"Wrote {options.out / CHANGE_TABLE_FILE}")
    return report_failures(failures)


def _get_row_name(row: Mapping[str, object]) -> str:
    return f"{row['side']} {row['structure']}".removeprefix("unpaired ")


def _add_signal_options(parser: ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE_DIR", help="a case from 'segment'")
    add_inputs_and_output(parser, "other scans of that visit, such as a FLAIR or a T2")
    add_series_option(parser)
    _add_same_person_option(parser)
    add_overwrite_option(parser)


def _run_signal(options: Namespace) -> int:
    from ..workflows.signal import SIGNAL_TABLE_FILE, write_signals
    from ..workflows.visits import read_visit

    with show_progress_bar() as progress:
        rows = write_signals(
            read_visit(options.case),
            options.inputs,
            options.out,
            series=options.series,
            same_person=options.same_person,
            overwrite=options.overwrite,
            progress=progress,
        )
    for row in rows:
        name = _get_row_name(row)
        text = f"{row['normalized']:.2f} of white matter" if "normalized" in row else row["signal"]
        ratio = row.get("left_right_ratio") if row["side"] == "left" else None
        print(f"{row['scan']} {name}: {text}{f', {ratio:.2f} of the right' if ratio else ''}")
    print(f"Wrote {options.out / SIGNAL_TABLE_FILE}")
    return 0


def _add_report_options(parser: ArgumentParser) -> None:
    help_text = "a case's directory from 'segment', or the directory from 'change'"
    parser.add_argument("source", type=Path, metavar="CASE_OR_CHANGE_DIR", help=help_text)
    _add_output_file(parser, ".pdf")
    add_norms_option(parser)
    parser.add_argument("--age", metavar="YEARS", help="in place of a case's own")
    parser.add_argument("--sex", metavar="F|M", help="in place of a case's own")
    parser.add_argument(
        "--signal",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="SCAN",
        help="up to two other contrasts of the last visit, to show and measure",
    )
    add_series_option(parser)
    _add_same_person_option(parser)
    parser.add_argument("--identifiers", action="store_true", help="show names, ids and dates")


def _run_report(options: Namespace) -> int:
    from ..clinical.visit import Visit
    from ..reports.patient.content import validate_signal_count
    from ..workflows.patient_report import read_report_source, write_report
    from ..workflows.signal import measure_other_scan

    _check_output_file(options)
    validate_signal_count(len(options.signal))
    cells = {name: value for name in ("age", "sex") if (value := getattr(options, name))}
    source, stored_norms = read_report_source(options.source, cells)
    visit = source if isinstance(source, Visit) else source.visits[-1]
    signals = [
        measure_other_scan(visit, path, series=options.series, same_person=options.same_person)
        for path in options.signal
    ]
    norms = options.norms or stored_norms
    write_report(source, options.out, norms, signals, identifiers=options.identifiers)
    print(f"Wrote {options.out}")
    return 0


COMMANDS = {
    "norms": Command(
        "Fit a reference for percentiles to controls.", _add_norms_options, _run_norms
    ),
    "change": Command("Measure the change between visits.", _add_change_options, _run_change),
    "signal": Command("Measure a case in its other contrasts.", _add_signal_options, _run_signal),
    "report": Command("Write a PDF on one patient.", _add_report_options, _run_report),
}
