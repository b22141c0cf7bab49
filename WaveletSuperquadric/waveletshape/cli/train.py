"""The commands `train` and `evaluate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core import defaults
from .arguments import Command, add_overwrite_option, create_suffix_parser, report_row_errors
from .options import add_basis_options, add_label_selection_options, add_structure_option
from .progress_bar import show_progress_bar

_MAX_CASES_OF_ONE_SUBJECT = 2


def _add_parts_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--parts",
        type=lambda text: text.split(","),
        metavar="NAME,...",
        help="a name for the subregion that each label value marks",
    )


def _add_train_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "cases",
        type=Path,
        metavar="CASES",
        help="a table with the columns id,image,label, or a directory of cases",
    )
    parser.add_argument(
        "--out", type=create_suffix_parser(".wsm"), required=True, metavar="FILE.wsm"
    )
    add_label_selection_options(parser)
    add_basis_options(parser, defaults.TRAINING_GRID)
    _add_parts_option(parser)
    parser.add_argument(
        "--folds", type=int, metavar="K", help="also cross-validate, which takes K times as long"
    )
    parser.add_argument("--name", default="structure", help="the structure's name in results")
    parser.add_argument("--credit", default="", help="credit and licence to keep in the model")
    parser.add_argument(
        "--effort", type=float, default=1.0, help="multiplies the training time (default: 1)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the random numbers (default: 0)")
    add_overwrite_option(parser, "replace the model, and its table of folds, if they exist")


def _run_train(options: Namespace) -> int:
    from ..io.atomic import check_writable, refuse_existing
    from ..serialization.models import write_model
    from ..workflows.evaluate import write_validation
    from ..workflows.train import (
        LabelSelection,
        TrainingSettings,
        cross_validate_model,
        train_model,
    )

    table_path = options.out.with_suffix(".folds.csv")
    if not options.overwrite:
        refuse_existing([options.out, *([] if options.folds is None else [table_path])])
    check_writable(options.out)
    selection = LabelSelection(options.label, options.side, options.mirror_label)
    settings = TrainingSettings(
        options.name,
        options.credit,
        options.parts,
        options.grid,
        options.wavelet,
        options.effort,
        options.seed,
    )
    if options.folds is not None:
        with show_progress_bar() as progress:
            validation = cross_validate_model(
                options.cases, options.folds, settings, selection, progress=progress
            )
        write_validation(validation, table_path)
        print(f"Cross-validated Dice {validation.dice:.4f}; each case is in {table_path}")
        for outlier in validation.suspects:
            print(f"{outlier.name} {outlier.side}: {outlier.doubt}")
    with show_progress_bar() as progress:
        model = train_model(options.cases, settings, selection, progress=progress)
    if not options.overwrite:
        refuse_existing([options.out])  # another training may have ended first
    write_model(model, options.out)
    print(f"Wrote {options.out}, trained on {model.shapes.count} cases.")
    if model.shapes.count <= _MAX_CASES_OF_ONE_SUBJECT:
        print("It holds a coarse image of its few subjects around the structure: patient data.")
    return 0


def _add_evaluate_options(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the directory from 'segment'")
    parser.add_argument("references", type=Path, metavar="CASES", help="a table of id,label")
    add_label_selection_options(parser)
    add_structure_option(parser)
    _add_parts_option(parser)


def _run_evaluate(options: Namespace) -> int:
    from ..workflows.evaluate import EVALUATION_FILE, evaluate_cases, summarize_rows
    from ..workflows.train import LabelSelection

    selection = LabelSelection(options.label, options.side, options.mirror_label)
    with show_progress_bar() as progress:
        rows = evaluate_cases(
            options.results,
            options.references,
            selection,
            options.structure,
            options.parts,
            progress=progress,
        )
    print(*summarize_rows(rows), f"Wrote {options.results / EVALUATION_FILE}", sep="\n")
    return report_row_errors(rows)


COMMANDS = {
    "train": Command("Train a model on labelled scans.", _add_train_options, _run_train),
    "evaluate": Command(
        "Compare results with reference labels.", _add_evaluate_options, _run_evaluate
    ),
}
