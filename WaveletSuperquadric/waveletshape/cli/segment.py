"""The commands `demo`, `segment`, `accept` and `track`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import defaults
from .arguments import (
    Command,
    add_inputs_and_output,
    add_overwrite_option,
    parse_numbers,
    report_failures,
)
from .options import (
    add_batch_options,
    add_model_option,
    add_norms_option,
    add_redo_options,
    add_series_option,
    add_structure_option,
    create_batch,
)
from .progress_bar import show_progress_bar

if TYPE_CHECKING:
    from ..serialization.results_table import TableRow

_MAX_NOTE_COUNT = 10


def _add_demo_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("waveletshape-demo"),
        metavar="DIR",
        help="output directory (default: %(default)s)",
    )
    parser.set_defaults(inputs=[defaults.SAMPLE_HEAD], model=None, edges=False, redo=[], norms=None)
    add_overwrite_option(parser)
    parser.set_defaults(box=None, at=None, side=None, series=None, workers=1, scheduler=None)


def _run_demo(options: Namespace) -> int:
    from ..io.cases import get_file_id
    from ..serialization.file_names import SNAPSHOT_FILE

    exit_status = _run_segment(options)
    print(f"See the outlines in {options.out / get_file_id(defaults.SAMPLE_HEAD) / SNAPSHOT_FILE}")
    return exit_status


def _add_segment_options(parser: ArgumentParser) -> None:
    _add_scan_options(parser)
    add_norms_option(parser)
    add_batch_options(parser)


def _add_track_options(parser: ArgumentParser) -> None:
    _add_scan_options(parser)
    add_redo_options(parser)
    parser.set_defaults(workers=1, scheduler=None)


def _add_scan_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(parser, "images, directories, BIDS data sets, or tables of id,image")
    add_model_option(parser)
    parser.add_argument(
        "--edges",
        action="store_true",
        help="follow image edges: untrained, or under --model's prior",
    )
    parser.add_argument(
        "--box",
        type=lambda text: parse_numbers(text, [6], "two corners, such as -40,-40,-30,-15,0,5"),
        metavar="R,A,S,R,A,S",
        help="around the structure, for --edges without a model",
    )
    parser.add_argument(
        "--at",
        type=lambda text: parse_numbers(text, [3], "three numbers, such as -25,-20,-15"),
        metavar="R,A,S",
        help="a seed point in or near the structure, in mm; write it as --at=-25,-20,-15",
    )
    parser.add_argument(
        "--side",
        type=str.lower,
        choices=("left", "right", "both"),
        help="default: both, or with a seed point the side that is there",
    )
    add_series_option(parser)


def _run_segment(options: Namespace) -> int:
    from ..io.discovery import discover_cases
    from ..workflows.segment_batch import SegmentJob, segment_cases, track_cases

    model = options.model or (None if options.edges else defaults.MODEL)
    job = SegmentJob.from_model(model, options.edges)
    cases = [
        replace(
            case,
            side=case.side or options.side,
            seed_point=case.seed_point or options.at,
            box=options.box,
        )
        for case in discover_cases(
            options.inputs,
            "image",
            options.out,
            series=options.series,
            scan_suffixes=job.scan_suffixes,
        )
    ]
    batch = create_batch(options)
    with show_progress_bar() as progress:
        if options.command == "track":
            rows = track_cases(cases, job, batch, progress=progress)
        else:
            rows = segment_cases(cases, job, batch, norms=options.norms, progress=progress)
    return _report_rows(rows, options.out)


def _report_rows(rows: Sequence[TableRow], output_directory: Path) -> int:
    from ..reports.review_page import REVIEW_PAGE_FILE, get_case_state, get_row_names
    from ..serialization.result_rows import RESULTS_FILE

    failures: dict[tuple[object, object], list[str]] = {}
    for case_id, group in groupby(rows, key=lambda row: row["id"]):
        case_rows = list(group)
        for name, row in zip(get_row_names(case_rows), case_rows, strict=True):
            if row["verdict"] == "failed" and row.get("corrected"):
                print(f"{case_id} {name}: {row['reason']}")
            elif row["verdict"] == "failed":
                failures.setdefault((case_id, row["reason"]), []).append(name)
            else:
                state = get_case_state([row])
                reason = f". {row['reason']}" if state == "review" else ""
                score = f" (percentile {row['percentile']})" if "percentile" in row else ""
                print(f"{case_id} {name}: {row['volume_mm3']:.0f} mm3{score}, {state}{reason}")
    _report_percentiles(rows)
    if corrected_ids := dict.fromkeys(str(row["id"]) for row in rows if row.get("corrected")):
        print(f"Kept as corrected by hand (--redo ID redoes one): {', '.join(corrected_ids)}")
    print(f"Wrote {output_directory / RESULTS_FILE} and {output_directory / REVIEW_PAGE_FILE}")
    return report_failures(
        f"{case_id} {' and '.join(names)}: {reason}"
        for (case_id, reason), names in failures.items()
    )


def _report_percentiles(rows: Sequence[TableRow]) -> None:
    from ..serialization.columns import PERCENTILE_NOTE_COLUMN, REFERENCE_COLUMN

    if reference := next(filter(None, (row.get(REFERENCE_COLUMN) for row in rows)), None):
        print(f"Percentiles are against {reference}")
    notes = {
        row["id"]: row[PERCENTILE_NOTE_COLUMN] for row in rows if row.get(PERCENTILE_NOTE_COLUMN)
    }
    for note, count in Counter(notes.values()).most_common(_MAX_NOTE_COUNT):
        case_id = next(key for key in notes if notes[key] == note)
        print(f"Percentiles of {case_id}{f' and {count - 1} more' if count > 1 else ''}: {note}")


def _add_accept_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the directory from 'segment'")
    parser.add_argument("ids", nargs="+", metavar="ID", help="the cases that you have reviewed")
    parser.add_argument("--side", type=str.lower, choices=("left", "right"), help="default: all")
    add_structure_option(parser)
    parser.add_argument("--reject", action="store_true", help="leave them out of statistics")


def _run_accept(options: Namespace) -> int:
    from ..workflows.stored_results import accept_results

    selection = options.ids, options.side, options.structure
    outcome = "is rejected." if options.reject else "is accepted."
    for row in accept_results(options.results, *selection, reject=options.reject):
        print(*filter(None, (row["id"], row["side"], row.get("structure"), outcome)))
    return 0


COMMANDS = {
    "demo": Command("Segment both hippocampi in the sample head.", _add_demo_options, _run_demo),
    "segment": Command(
        "Segment a model's structures in scans.", _add_segment_options, _run_segment
    ),
    "accept": Command("Accept reviewed results as they are.", _add_accept_options, _run_accept),
    "track": Command("Track them through a sequence of scans.", _add_track_options, _run_segment),
}
