"""The command `compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..reports.figure_formats import DEFAULT_FIGURE_FORMAT, FIGURE_FORMATS
from .arguments import Command, add_inputs_and_output, report_failures
from .design_options import add_design_options, get_design_options
from .options import (
    add_batch_options,
    add_label_selection_options,
    create_batch,
)
from .progress_bar import show_progress_bar


def _add_compare_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(parser, "the directory from 'segment'; or label maps, as for 'fit'")
    add_label_selection_options(parser)
    parser.add_argument("--structure", metavar="NAME,...", help="of the results (default: all)")
    parser.add_argument(
        "--review", type=Path, metavar="CSV", help="decisions that the review page has saved"
    )
    add_design_options(parser)
    parser.add_argument(
        "--against", default="", metavar="ID", help="map --patient against this, or 'other-side'"
    )
    parser.add_argument(
        "--figures",
        type=str.lower,
        choices=FIGURE_FORMATS,
        default=DEFAULT_FIGURE_FORMAT,
        help="the format of the figures, besides PNG (default: %(default)s)",
    )
    add_batch_options(parser)


def _run_compare(options: Namespace) -> int:
    from ..statistics.options import AnalysisOptions
    from ..workflows.compare import compare_cases
    from ..workflows.compare_inputs import Cohort
    from ..workflows.study_files import REPORT_FILE

    analysis_options = AnalysisOptions(**get_design_options(options), against=options.against)
    cohort = Cohort(
        options.inputs,
        options.table,
        options.label,
        options.side,
        options.mirror_label,
        options.structure,
        options.review,
    )
    with show_progress_bar() as progress:
        study = compare_cases(
            cohort,
            analysis_options,
            create_batch(options),
            figure_format=options.figures,
            progress=progress,
        )
    print(*study.description, sep="\n")
    for effect in study.volumes:
        print(f"{effect.location} volume, {effect.summary}".strip())
    for name, shape_map in study.maps.items():
        print(name + shape_map.summary.removeprefix(shape_map.name))
    print(f"Wrote {options.out / REPORT_FILE}")
    return report_failures(f"{item.name} is left out. {item.reason}" for item in study.exclusions)


COMMANDS = {
    "compare": Command(
        "Test a cohort's volumes and shapes, and write a report.",
        _add_compare_options,
        _run_compare,
    )
}
