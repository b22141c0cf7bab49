"""Options that several commands share. This module imports no numerical library."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import Any

from waveletshape.cli.arguments import add_label_option, parse_numbers

from ..settings import FORMS, Settings

CONTOURS_HELP = "curves (.mrk.json, .fcsv, .csv), or label maps and meshes to slice"
_NORMAL_BY_VIEW = {"sagittal": (1, 0, 0), "coronal": (0, 1, 0), "axial": (0, 0, 1)}


def add_settings_options(parser: ArgumentParser) -> None:
    """Add an option for each field of `Settings`, and the input options, to `parser`.

    All default to None, so that one that conflicts with `--space` can be detected.
    """
    for name, description in (
        ("points", "samples along the contour, the paper's N"),
        ("segment", "samples in a segment, B"),
        ("terms", "Legendre polynomials, M"),
        ("modes", "modes in the reconstruction, D"),
    ):
        default = getattr(Settings, name) or "all"
        parser.add_argument(f"--{name}", type=int, help=f"{description} (default: {default})")
    parser.add_argument(
        "--length", type=float, metavar="MM", help="segment length; overrides --points"
    )
    parser.add_argument("--form", choices=FORMS, help="registration; polar is the paper's warp")
    parser.add_argument(
        "--prototype",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="mean|search|N",
        help="the target of registration (default: mean)",
    )
    for flag, name, value, description in (
        ("--unweighted", "weighted", False, "fit without the window, as the paper does"),
        ("--slide", "sliding", True, "also reparameterise each segment in registration"),
    ):
        parser.add_argument(flag, dest=name, action="store_const", const=value, help=description)
    _add_input_options(parser)


def get_specified_settings(options: Namespace) -> dict[str, Any]:
    """Return the fields of `Settings` that the command line specifies in `options`."""
    values = {field.name: getattr(options, field.name) for field in fields(Settings)}
    return {name: value for name, value in values.items() if value is not None}


def add_matching_options(parser: ArgumentParser, term_count: int, *, has_mirror: bool) -> None:
    """Add `--length`, `--terms` with the default `term_count`, and the input options to `parser`.

    `has_mirror` adds `--no-mirror`.
    """
    parser.add_argument(
        "--length", type=float, metavar="MM", help="segment length (default: 1/16 of the contour)"
    )
    parser.add_argument("--terms", type=int, default=term_count, help="default: %(default)s")
    if has_mirror:
        parser.add_argument(
            "--no-mirror", dest="mirrored", action="store_false", help="do not match reflections"
        )
    _add_input_options(parser)


def _add_input_options(parser: ArgumentParser) -> None:
    for name, closed in (("closed", True), ("open", False)):
        parser.add_argument(
            f"--{name}",
            dest="closed",
            action="store_const",
            const=closed,
            help=f"treat curves as {name} (default: as in the file, else closed if the ends meet)",
        )
    parser.add_argument(
        "--slice",
        type=_parse_plane,
        default="axial",
        metavar="VIEW[=MM]",
        help="the plane that cuts a label map or mesh, such as coronal=-20 (default: axial, "
        "through the centre)",
    )
    add_label_option(parser)


def _parse_plane(text: str) -> tuple[tuple[float, ...] | None, tuple[float, ...]]:
    view, _, position = text.lower().partition("=")
    if view not in _NORMAL_BY_VIEW:
        values = parse_numbers(text, [6], "a slice, such as axial=30.5, or a point and a normal")
        return values[:3], values[3:]
    # Only the coordinate along the normal matters, so the position serves for all three.
    point = parse_numbers(position, [1], "a position in mm") * 3 if position else None
    return point, _NORMAL_BY_VIEW[view]
