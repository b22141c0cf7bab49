"""The command `fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core import defaults
from .arguments import Command, add_inputs_and_output, add_label_option, report_row_errors
from .options import add_basis_options, add_batch_options, create_batch
from .progress_bar import show_progress_bar


def _add_fit_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(
        parser, "label maps, meshes, point clouds, directories, or tables of id,label"
    )
    add_batch_options(parser)
    add_label_option(parser)
    add_basis_options(parser, defaults.FIT_GRID)
    parser.add_argument(
        "--levels", type=int, metavar="N", help="wavelet levels; 0 is the superquadric alone"
    )
    parser.add_argument(
        "--no-bending", dest="bending", action="store_false", help="keep the superquadric straight"
    )
    parser.add_argument(
        "--uncertainty",
        action="store_true",
        help="add standard deviations and a 90%% volume interval",
    )
    parser.add_argument("--watch", action="store_true", help="also write each step's surface")
    parser.add_argument("--samples", type=int, metavar="N", help="also write N posterior samples")
    parser.add_argument("--degree", type=float, default=4, help="of their prior (default: 4)")
    parser.add_argument("--like", type=Path, metavar="IMAGE", help="also write labels on its grid")
    grouping = parser.add_mutually_exclusive_group()
    grouping.add_argument(
        "--contours", action="store_true", help="the inputs are closed contours of one structure"
    )
    grouping.add_argument(
        "--together",
        action="store_true",
        help="fit the inputs as one class, so that their vertices correspond",
    )


def _run_fit(options: Namespace) -> int:
    from ..io.discovery import discover_cases
    from ..workflows.fit import FitSettings
    from ..workflows.fit_batch import FitJob, fit_cases

    job = FitJob(
        FitSettings(options.levels, options.bending, options.grid, options.wavelet),
        options.label,
        contour_paths=tuple(path.absolute() for path in options.inputs if options.contours),
        reference_image=options.like and options.like.absolute(),
        sample_count=options.samples or (0 if options.uncertainty else None),
        degree=options.degree,
        watch=options.watch,
    )
    cases = discover_cases(options.inputs, "label", options.out)[: 1 if options.contours else None]
    with show_progress_bar() as progress:
        batch = create_batch(options)
        rows = fit_cases(cases, job, batch, together=options.together, progress=progress)
    for row in rows:
        if "error" not in row:
            dice = f", Dice {row['dice']:.3f}" if "dice" in row else ""
            print(f"{row['id']}: {row['volume_mm3']:g} mm3, {row['rms_mm']:g} mm RMS{dice}")
    print(f"Wrote {options.out / 'fits.csv'}")
    return report_row_errors(rows)


COMMANDS = {
    "fit": Command(
        "Fit the shape model to label maps, meshes, points or contours.", _add_fit_options, _run_fit
    )
}
