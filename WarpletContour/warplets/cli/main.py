"""The entry point of the `warplets` command."""

from collections.abc import Sequence

from waveletshape.cli.arguments import run_program

from . import commands, groups


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments `argv` (default: the process's); return its status."""
    all_commands = commands.COMMANDS | groups.COMMANDS
    return run_program("warplets", "Analyse the local shape of contours.", all_commands, argv)
