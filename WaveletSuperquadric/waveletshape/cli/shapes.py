"""The commands that study fitted shapes: `explore`, `degree`, `classify` and `figures`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from .arguments import (
    Command,
    add_inputs_and_output,
    add_label_option,
    add_overwrite_option,
    parse_numbers,
    report_row_errors,
)
from .progress_bar import show_progress_bar

_CLASSES_HELP = "models, or directories of accepted cases or from 'fit --together'"


def _add_explore_options(parser: ArgumentParser) -> None:
    parser.add_argument("shape", type=Path, metavar="SHAPE.json")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--levels", type=float, help="wavelet levels to keep, such as 2.5")
    for name, metavar in (("axes", "A1,A2,A3"), ("exponents", "E1,E2"), ("bend", "KX,KY")):
        parser.add_argument(
            f"--{name}",
            type=partial(parse_numbers, counts=[metavar.count(",") + 1], example=metavar),
            metavar=metavar,
        )
    parser.add_argument(
        "--coefficient",
        dest="coefficients",
        type=partial(parse_numbers, counts=[4], example="an index and three values"),
        action="append",
        default=[],
        metavar="N,X,Y,Z",
        help="replace coefficient N, counted from the coarsest",
    )
    parser.add_argument(
        "--roughness", type=float, default=0, metavar="MM", help="RMS of a fractal to add"
    )
    parser.add_argument("--degree", type=float, default=3, help="of that fractal (default: 3)")
    parser.add_argument("--seed", type=int, default=0)
    add_overwrite_option(parser, "move an earlier shape in DIR to previous/")


def _run_explore(options: Namespace) -> int:
    from .. import api
    from ..batch.case_files import write_fit
    from ..batch.outputs import Origin, stage_outputs
    from ..io.atomic import protect_inputs, refuse_existing
    from ..priors.shape_edit import compute_rms_difference, count_parameters
    from ..serialization.file_names import SHAPE_FILE, SURFACE_FILE

    shape = api.load_shape(options.shape)
    protect_inputs([options.shape], [options.out / SHAPE_FILE])
    if not options.overwrite:
        refuse_existing([options.out / SHAPE_FILE, options.out / SURFACE_FILE])
    edited = api.explore(
        shape,
        levels=options.levels,
        axes=options.axes,
        exponents=options.exponents,
        bend=options.bend,
        coefficients={int(index): values for index, *values in options.coefficients},
        roughness=options.roughness,
        degree=options.degree,
        seed=options.seed,
    )
    with stage_outputs(options.out, {"explore": Origin()}, overwrite=options.overwrite) as staging:
        write_fit(edited, staging)
    difference_mm = compute_rms_difference(shape, edited)
    print(f"{count_parameters(edited)} parameters, {difference_mm:.3g} mm RMS away")
    return 0


def _add_degree_options(parser: ArgumentParser) -> None:
    inputs_help = f"shape files, or {_CLASSES_HELP}"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=inputs_help)


def _run_degree(options: Namespace) -> int:
    from .. import api

    for source in options.inputs:
        print(f"{source}: {api.degree(source):.2f}")
    return 0


def _add_classify_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(parser, "label maps, closed meshes, or a table of id,label")
    parser.add_argument("--classes", nargs="+", required=True, metavar="CLASS", help=_CLASSES_HELP)
    add_label_option(parser)


def _run_classify(options: Namespace) -> int:
    from ..io.discovery import discover_cases
    from ..workflows.classify import classify_cases

    classes = {Path(source).resolve().stem: source for source in options.classes}
    if len(classes) < len(options.classes):
        raise InputError("Two classes have the same name: rename one.")
    cases = discover_cases(options.inputs, "label", options.out)
    with show_progress_bar() as progress:
        rows = classify_cases(cases, classes, options.label, options.out, progress=progress)
    class_texts = {row["id"]: "none of the classes" for row in rows if "error" not in row}
    class_texts |= {
        row["id"]: f"{row['class']} ({row['probability']:.0%})" for row in rows if row.get("chosen")
    }
    for case_id, text in class_texts.items():
        print(f"{case_id}: {text}")
    return report_row_errors(rows)


def _add_figures_options(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_overwrite_option(parser)


def _run_figures(options: Namespace) -> int:
    from ..batch.outputs import Origin, stage_outputs
    from ..reports.paper_figures import write_figures

    with (
        show_progress_bar() as progress,
        stage_outputs(options.out, {"figures": Origin()}, overwrite=options.overwrite) as staging,
    ):
        paths = write_figures(staging, progress=progress)
    print("Wrote", *(options.out / path.name for path in paths))
    return 0


COMMANDS = {
    "explore": Command("Simplify, edit or roughen a shape.", _add_explore_options, _run_explore),
    "degree": Command(
        "Estimate the fractal degree of shapes or classes.", _add_degree_options, _run_degree
    ),
    "classify": Command("Assign each shape to a class.", _add_classify_options, _run_classify),
    "figures": Command(
        "Draw our versions of the paper's figures.", _add_figures_options, _run_figures
    ),
}
