"""The options of a statistical design, which `compare` and `warplets groups` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

_FIELDS = (
    *("test", "covariates", "reference", "patient", "keep_size", "permutations", "seed"),
    *("categorical", "numeric", "subject", "tfce"),
)


def add_design_options(parser: ArgumentParser) -> None:
    """Add `--table`, and the options that `get_design_options` reads, to `parser`."""
    parser.add_argument("--table", type=Path, metavar="CSV", help="covariates, with an id column")
    for option, help_text in (
        ("--test", "the effects to test: columns, or interactions such as group:age"),
        ("--covariates", "to adjust for, such as age,sex,icv_mm3"),
    ):
        parser.add_argument(option, action="append", default=[], metavar="TERM,...", help=help_text)
    parser.add_argument("--reference", default="", metavar="VALUE", help="the control group")
    for option, help_text in (
        ("--categorical", "read these columns as groups, exactly as they are"),
        ("--numeric", "read these columns as numbers, exactly as they are"),
    ):
        parser.add_argument(
            option,
            type=lambda text: text.split(","),
            default=(),
            metavar="COLUMN,...",
            help=help_text,
        )
    parser.add_argument(
        "--subject",
        default="",
        metavar="COLUMN",
        help="says whose visit each case is (default: person, subject or participant_id)",
    )
    parser.add_argument(
        "--patient", default="", metavar="ID", help="test one case against controls"
    )
    parser.add_argument(
        "--no-size", dest="keep_size", action="store_false", help="scale all shapes to one size"
    )
    parser.add_argument(
        "--no-tfce", dest="tfce", action="store_false", help="test points only, not clusters"
    )
    parser.add_argument("--permutations", type=int, default=5000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the permutations (default: 0)")


def get_design_options(options: Namespace) -> dict[str, Any]:
    """Return the fields of `AnalysisOptions` that the parsed `options` hold."""
    return {name: getattr(options, name) for name in _FIELDS}
