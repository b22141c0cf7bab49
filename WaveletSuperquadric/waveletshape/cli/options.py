"""Options that several of the `waveletshape` commands share."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from ..core import defaults
from .arguments import add_label_option, add_overwrite_option, parse_label_option

if TYPE_CHECKING:
    from ..batch.runner import Batch


def add_redo_options(parser: ArgumentParser) -> None:
    """Add `--overwrite` and `--redo` to `parser`."""
    add_overwrite_option(parser, "redo every case; corrected and edited files move to previous/")
    parser.add_argument(
        "--redo",
        action="extend",
        nargs="+",
        default=[],
        metavar="ID",
        help="as --overwrite, for these cases only",
    )


def add_batch_options(parser: ArgumentParser) -> None:
    """Add the options that `create_batch` reads to `parser`."""
    add_redo_options(parser)
    parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def create_batch(options: Namespace) -> Batch:
    """Return the batch that the parsed `options` describe."""
    from ..batch.runner import Batch
    from ..batch.workers import Workers

    workers = Workers(options.workers, options.scheduler)
    return Batch(options.out, workers, options.overwrite, options.redo)


def add_label_selection_options(parser: ArgumentParser) -> None:
    """Add `--label`, `--side` and `--mirror-label` to `parser`."""
    add_label_option(parser)
    parser.add_argument(
        "--side",
        type=str.lower,
        choices=("left", "right"),
        help="the structure is paired, and the labels show this side",
    )
    parser.add_argument(
        "--mirror-label",
        type=parse_label_option,
        metavar="N,...",
        help="the opposite side, as further cases",
    )


def add_series_option(parser: ArgumentParser) -> None:
    """Add `--series` to `parser`."""
    parser.add_argument(
        "--series",
        help="a DICOM series' number, description or UID (default: the best anatomical series)",
    )


def add_model_option(parser: ArgumentParser) -> None:
    """Add `--model`, which is None unless it is given, to `parser`."""
    parser.add_argument(
        "--model",
        help="hippocampus (the default; T1), brain (15 structures; any contrast), or a .wsm file",
    )


def add_norms_option(parser: ArgumentParser) -> None:
    """Add `--norms` to `parser`."""
    parser.add_argument(
        "--norms",
        metavar="FILE.json",
        help="the reference for percentiles, or a shipped model's name for its own "
        "(default: the one last given for these results, or else the model's)",
    )


def add_structure_option(parser: ArgumentParser) -> None:
    """Add `--structure` to `parser`."""
    parser.add_argument("--structure", metavar="NAME", help="which one, if results have several")


def add_basis_options(parser: ArgumentParser, default_grid: tuple[int, int]) -> None:
    """Add `--grid`, with its `default_grid`, and `--wavelet` to `parser`."""
    parser.add_argument(
        "--grid",
        type=_parse_grid,
        default=default_grid,
        metavar="ROWSxCOLUMNS",
        help="vertices along and around the shape (default: {}x{})".format(*default_grid),
    )
    parser.add_argument(
        "--wavelet",
        default=defaults.WAVELET,
        help="an orthogonal family of PyWavelets, such as sym8 (default: %(default)s)",
    )


def _parse_grid(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[xX,](\d+))?", text)):
        raise ArgumentTypeError(f"'{text}' is not a grid size, such as 64x48")
    return int(match[1]), int(match[2] or match[1])
