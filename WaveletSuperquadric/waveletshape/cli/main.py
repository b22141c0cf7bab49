"""The entry point of the `waveletshape` command."""

from collections.abc import Sequence

from . import compare, export, fit, patients, segment, shapes, train
from .arguments import run_program


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv` (default: the process's); return its status."""
    commands = segment.COMMANDS | patients.COMMANDS | train.COMMANDS | fit.COMMANDS
    commands |= compare.COMMANDS | export.COMMANDS | shapes.COMMANDS
    description = "Segment, learn and fit anatomical shapes in MRI."
    return run_program("waveletshape", description, commands, argv)
