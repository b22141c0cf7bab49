"""Each command's options and handler. Handlers import lazily, so `--help` needs no numpy."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from waveletshape.cli.arguments import (
    Command,
    add_inputs_and_output,
    add_overwrite_option,
    create_suffix_parser,
    parse_numbers,
)
from waveletshape.core.errors import InputError

from .. import settings
from .options import (
    CONTOURS_HELP,
    add_matching_options,
    add_settings_options,
    get_specified_settings,
)

if TYPE_CHECKING:
    from waveletshape.io.validation import Record

    from ..contour import Contour


def _add_inputs_and_directory(parser: ArgumentParser, inputs_help: str) -> None:
    add_inputs_and_output(parser, inputs_help)
    add_overwrite_option(parser)


def _add_analyze_options(parser: ArgumentParser) -> None:
    _add_inputs_and_directory(parser, CONTOURS_HELP)
    add_settings_options(parser)
    parser.add_argument("--space", type=Path, metavar="FILE", help="a shape space from 'train'")


def _run_analyze(options: Namespace) -> int:
    from .. import api
    from ..reports.result_files import write_analysis
    from .cases import collect_contour_loaders, write_cases

    specified_settings = get_specified_settings(options)
    space = options.space and api.load_space(options.space)
    api.validate_options(space, specified_settings)

    def write_result(contour: Contour, directory: Path) -> Record:
        return write_analysis(api.analyze(contour, space=space, **specified_settings), directory)

    loaders = collect_contour_loaders(options)
    columns = ("rms_mm", "max_error_mm", "length_mm", "closed", "crosses_itself")
    return write_cases(loaders, write_result, options, "contours.csv", columns)


def _add_train_options(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help=CONTOURS_HELP)
    parser.add_argument(
        "--out", type=create_suffix_parser(".json"), required=True, metavar="FILE.json"
    )
    add_overwrite_option(parser, "replace the file if it exists")
    add_settings_options(parser)


def _run_train(options: Namespace) -> int:
    from waveletshape.io.atomic import protect_inputs, refuse_existing

    from .. import api
    from .cases import read_all_contours

    protect_inputs(options.inputs, [options.out])
    if not options.overwrite:
        refuse_existing([options.out])
    contours = read_all_contours(options.inputs, options)
    space = api.train(contours, **get_specified_settings(options))
    api.save(space, options.out)
    print(f"Wrote {options.out}, from {space.segment_count} segments of {len(contours)} contours.")
    return 0


def _add_search_options(parser: ArgumentParser) -> None:
    _add_inputs_and_directory(parser, "the contour with the query point, then any others to search")
    parser.add_argument(
        "--at",
        type=lambda text: parse_numbers(text, [2, 3], "a point, such as -25,10,30"),
        required=True,
        metavar="R,A,S",
        help="the query point, as --at=-25,10,30; X,Y for a table with only x and y",
    )
    parser.add_argument("--count", type=int, default=5, help="number of hits (default: 5)")
    add_matching_options(parser, settings.DEFAULT_SEARCH_TERM_COUNT, has_mirror=True)


def _run_search(options: Namespace) -> int:
    from waveletshape.batch.outputs import Origin, stage_outputs

    from .. import api
    from ..reports.result_files import write_matches
    from .cases import collect_contour_loaders, format_summary, protect_input_tables

    protect_input_tables(options, [options.out])
    contours = [case.load() for case in collect_contour_loaders(options).values()]
    matches = api.search(
        contours[0],
        options.at,
        contours,
        length=options.length,
        terms=options.terms,
        count=options.count,
        mirrored=options.mirrored,
    )
    with stage_outputs(options.out, {"search": Origin()}, overwrite=options.overwrite) as staging:
        hits = write_matches(matches, staging)["hits"]
    for hit in hits:
        print(format_summary(f"{hit.pop('rank')}. {hit.pop('id')}", hit))
    print(f"Wrote {options.out / 'hits.csv'}")
    return 0


def _add_compare_options(parser: ArgumentParser) -> None:
    _add_inputs_and_directory(parser, CONTOURS_HELP)
    parser.add_argument("--reference", type=Path, nargs="+", required=True, metavar="FILE")
    add_matching_options(parser, settings.DEFAULT_SEARCH_TERM_COUNT, has_mirror=True)


def _run_compare(options: Namespace) -> int:
    from .. import api
    from ..applications.segment_windows import WINDOW_STEPS
    from ..reports.result_files import write_reference_distance
    from .cases import collect_contour_loaders, read_all_contours, write_cases

    settings.validate_segment(WINDOW_STEPS, options.terms)
    settings.validate_length(options.length)
    references = read_all_contours(options.reference, options)

    def write_result(contour: Contour, directory: Path) -> Record:
        distance_map = api.compare(
            contour,
            references,
            length=options.length,
            terms=options.terms,
            mirrored=options.mirrored,
        )
        return write_reference_distance(distance_map, directory)

    loaders = collect_contour_loaders(options)
    return write_cases(loaders, write_result, options, "departures.csv", ("max_mm", "mean_mm"))


def _add_codebook_options(parser: ArgumentParser) -> None:
    _add_inputs_and_directory(parser, CONTOURS_HELP)
    parser.add_argument(
        "--words", type=int, default=settings.DEFAULT_WORD_COUNT, help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    add_matching_options(parser, settings.DEFAULT_CODEBOOK_TERM_COUNT, has_mirror=False)


def _run_codebook(options: Namespace) -> int:
    from waveletshape.batch.outputs import Origin, stage_outputs
    from waveletshape.batch.store import lock_directory

    from .. import api
    from ..reports.result_files import write_folds, write_word_counts
    from .cases import collect_contour_loaders, write_cases

    loaders = collect_contour_loaders(options)
    contours = {case_id: case.load() for case_id, case in loaders.items()}
    codebook = api.codebook(
        contours.values(),
        words=options.words,
        length=options.length,
        terms=options.terms,
        seed=options.seed,
    )
    ratio = codebook.explained_variance_ratio
    print(f"{len(codebook.words)} words explain {ratio:.0%} of the folds' variance.")
    folds_by_id = {}
    for case_id, contour in contours.items():
        with suppress(InputError):  # it gets a row with this error
            folds_by_id[case_id] = codebook.assign(contour)

    def write_result(contour: Contour, directory: Path) -> Record:
        return write_folds(codebook.assign(contour), directory)

    with lock_directory(options.out):
        api.save(codebook, options.out, overwrite=options.overwrite)
        with stage_outputs(options.out, {"counts": Origin()}, overwrite=options.overwrite) as path:
            write_word_counts(folds_by_id, path)
        return write_cases(loaders, write_result, options, "fold-counts.csv", ("folds",))


def _add_surface_options(parser: ArgumentParser) -> None:
    _add_inputs_and_directory(parser, "shape files (.json) from 'waveletshape segment' or 'fit'")
    for flag, default, description in (
        ("--patch", settings.DEFAULT_PATCH_SIZE, "patch size in grid steps"),
        ("--terms", settings.DEFAULT_PATCH_TERM_COUNT, "polynomials per axis"),
        ("--modes", None, "modes in the reconstruction"),
    ):
        parser.add_argument(
            flag, type=int, default=default, help=f"{description} (default: {default or 'all'})"
        )


def _run_surface(options: Namespace) -> int:
    from waveletshape.io.cases import get_file_id

    from .. import api
    from ..reports.result_files import write_surface
    from .cases import CaseInput, map_by_case_id, write_cases

    settings.validate_segment(options.patch, options.terms, options.modes)
    analyze_file = partial(
        api.analyze_surface, patch=options.patch, terms=options.terms, modes=options.modes
    )
    # Every case's shape file has the same name, so the id includes its directory's name.
    loaders = map_by_case_id(
        [
            (
                f"{path.resolve().parent.name}-{get_file_id(path)}",
                CaseInput(path, partial(analyze_file, path)),
            )
            for path in options.inputs
        ]
    )
    columns = ("rms_mm", "max_error_mm", "patches")
    return write_cases(loaders, write_surface, options, "surfaces.csv", columns)


COMMANDS = {
    "analyze": Command(
        "Compute a contour's local modes, and reconstruct it from them.",
        _add_analyze_options,
        _run_analyze,
    ),
    "train": Command("Train one shape space on many contours.", _add_train_options, _run_train),
    "search": Command(
        "Find the segments most similar to a query segment.", _add_search_options, _run_search
    ),
    "compare": Command(
        "Map the local distance of contours from references.", _add_compare_options, _run_compare
    ),
    "codebook": Command(
        "Cluster the contours' folds into codewords.", _add_codebook_options, _run_codebook
    ),
    "surface": Command(
        "Compute the local modes of fitted surfaces.", _add_surface_options, _run_surface
    ),
}
