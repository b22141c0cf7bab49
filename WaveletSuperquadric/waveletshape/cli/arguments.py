"""Argument parsing that both programs share. It imports nothing heavy, so `--help` is instant."""

import argparse
import io
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from .. import __version__
from ..core.errors import InputError, WaveletShapeError
from ..core.parsing import parse_labels


class Command(NamedTuple):
    """A subcommand. Its `handler` imports what it needs lazily, and returns the exit status."""

    summary: str
    add_options: Callable[[argparse.ArgumentParser], None]
    handler: Callable[[argparse.Namespace], int]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def run_program(
    program: str, description: str, commands: Mapping[str, Command], argv: Sequence[str] | None
) -> int:
    """Run the one of `commands` that `argv` names, and return the exit status.

    `program` and `description` head the help. Errors become one line on standard error.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console's code page may lack an id's letters
            stream.reconfigure(errors="backslashreplace")
    parser = _Parser(
        prog=program,
        description=f"{description} For research use only.",
        epilog="Exit status: 0 if every case has a result, 1 if any failed, 2 if none could start.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_options, _) in commands.items():
        add_options(subparsers.add_parser(name, help=summary, description=summary))
    try:
        options = parser.parse_args(argv)
        return _run_handler(commands[options.command], options)
    except WaveletShapeError as error:
        print_error(program, error)
        return 2
    except KeyboardInterrupt:
        print_error(program, "Interrupted.")
        return 130


def print_error(program: str, message: object) -> None:
    """Print `message` as one line on standard error, after the name `program`."""
    print(f"{program}:", *str(message).splitlines(), file=sys.stderr)


def report_failures(messages: Iterable[str], program: str = "waveletshape") -> int:
    """Print `messages` as errors of `program`, and return the exit status: 1 if there are any."""
    exit_status = 0
    for message in messages:
        print_error(program, message)
        exit_status = 1
    return exit_status


def report_row_errors(rows: Iterable[Mapping[str, object]], program: str = "waveletshape") -> int:
    """Report the `error` cells of table `rows` for `program`, as `report_failures` does."""
    return report_failures((f"{r['id']}: {r['error']}" for r in rows if r.get("error")), program)


def add_inputs_and_output(parser: argparse.ArgumentParser, inputs_help: str) -> None:
    """Add the inputs, described by `inputs_help`, and `--out` to `parser`."""
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help=inputs_help)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="output directory")


def add_overwrite_option(
    parser: argparse.ArgumentParser,
    help_text: str = "move edited files, and others' that are in the way, to previous/",
) -> None:
    """Add `--overwrite`, described by `help_text`, to `parser`."""
    parser.add_argument("--overwrite", action="store_true", help=help_text)


def add_label_option(parser: argparse.ArgumentParser) -> None:
    """Add `--label` to `parser`."""
    parser.add_argument(
        "--label",
        type=parse_label_option,
        metavar="N,...",
        help="the values or segment names that together make the structure (default: all but 0)",
    )


def parse_numbers(text: str, counts: Sequence[int], example: str) -> tuple[float, ...]:
    """Parse `text` as one of `counts` comma-separated finite numbers; errors show `example`."""
    try:
        values = tuple(map(float, text.strip("()[] ").split(",")))
    except ValueError:
        values = ()
    if len(values) not in counts or not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"'{text}' is not {example}")
    return values


def parse_label_option(text: str) -> list[int]:
    """Parse `text` as comma-separated label values or segment names."""
    if not (values := parse_labels(text)):
        raise argparse.ArgumentTypeError("give whole numbers such as 1,2, or segments' names")
    return values


def create_suffix_parser(suffix: str) -> Callable[[str], Path]:
    """Return an argument type for paths that end in `suffix`."""

    def parse_path(text: str) -> Path:
        if not text.lower().endswith(suffix):
            raise argparse.ArgumentTypeError(f"'{text}' must end in {suffix}")
        return Path(text)

    return parse_path


def _run_handler(command: Command, options: argparse.Namespace) -> int:
    from ..core.arrays import raise_mmap_threshold
    from ..core.blas import limit_blas_threads

    raise_mmap_threshold()
    with limit_blas_threads():
        return command.handler(options)
