"""Reading and writing CSV tables."""

import csv
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from ..core.errors import InputError
from ..core.parsing import parse_number
from .atomic import PathLike, write_atomically

_FORMULA_PATTERN = re.compile(r"(?!-[\d.]+(e[+-]?\d+)?$)'*[=+\-@\t\r]")
_GROUPED_NUMBER_PATTERN = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_MAX_PROBED_LINE_COUNT = 50
_MAX_PREAMBLE_LINE_COUNT = 1000
_END_MARKER = "\uffff"  # a noncharacter


@dataclass(frozen=True)
class Row:
    """Trimmed `cells` by lower-case column name, and the file and line as `source_location`."""

    cells: Mapping[str, str]
    source_location: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def get_number(self, column: str) -> float:
        """Return the cell in `column` as a number. It may have a decimal point or comma."""
        if math.isnan(value := parse_number(self[column])):
            raise InputError(
                f"{self.source_location}: '{self[column]}' in column {column} is not a number. "
                "Correct it."
            )
        return value


@dataclass(frozen=True)
class Header:
    """A table's lower-case `columns`, its `delimiter`, and the `line_count` up to its first row."""

    columns: Sequence[str]
    delimiter: str
    line_count: int


def read_table(path: PathLike, *headers: Sequence[str], ragged: bool = False) -> list[Row]:
    """Read the rows of `path` below the first line that has all the columns of one of `headers`.

    That line also determines the delimiter: comma, semicolon or tab. Blank rows are skipped. A row
    with more cells than the header is an error, unless `ragged` is true.
    """
    return list(iter_rows(path, read_header(path, *headers), ragged=ragged))


def read_header(path: PathLike, *headers: Sequence[str]) -> Header:
    """Return the first line of `path` that has all the columns of one of `headers`."""
    with _open_table(path) as file:
        lines = list(islice(file, _MAX_PREAMBLE_LINE_COUNT))
        for delimiter in ",;\t":
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                columns = [_normalize_column_name(cell) for cell in cells]
                if not any(set(header) <= set(columns) for header in headers):
                    continue
                if duplicates := [name for name in columns if name and columns.count(name) > 1]:
                    raise InputError(
                        f"{path} has the column {duplicates[0]} twice: remove or rename one."
                    )
                return Header(columns, delimiter, reader.line_num)
    expected = " or ".join(", ".join(header) for header in headers)
    raise InputError(f"{path} has no header with the columns {expected}: add one.")


def iter_rows(path: PathLike, header: Header, *, ragged: bool = False) -> Iterator[Row]:
    """Yield the rows of `path` below its `header`, one at a time. `ragged`: as for `read_table`."""
    columns = header.columns
    with _open_table(path) as file:
        # The extra line ends up inside the last cell if that has no closing quote.
        lines = chain(islice(file, header.line_count, None), [_END_MARKER])
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
        line_number = header.line_count + 1
        for raw_cells in reader:
            source_location = f"{path}, line {line_number}"
            line_number = header.line_count + reader.line_num + 1
            if raw_cells == [_END_MARKER]:
                return
            if raw_cells and raw_cells[-1].endswith(_END_MARKER):
                raise InputError(f"{source_location} opens a quote that is never closed: close it.")
            cells = [cell.strip() for cell in raw_cells[: len(columns) if ragged else None]]
            if any(cells[len(columns) :]):
                raise InputError(
                    f"{source_location} has more cells than the header ({len(cells)}, not "
                    f"{len(columns)}): quote text that contains the delimiter."
                )
            if any(cells):
                yield Row(dict(zip(columns, cells, strict=False)), source_location)


def validate_decimal_marks(rows: Iterable[Row], columns: Iterable[str]) -> Iterator[Row]:
    """Yield `rows`; then raise `InputError` if a mark in their `columns` may group thousands.

    "1,234" or "1.234" is ambiguous if only other cells have a mark that is certainly decimal.
    "1,234" is ambiguous among whole numbers too.
    """
    columns, certain_marks = list(columns), set[str]()
    ambiguous_cells: dict[str, str] = {}
    for row in rows:
        for cell in filter(None, map(row.cells.get, columns)):
            mark = "," if "," in cell else "." if "." in cell else ""
            if not _GROUPED_NUMBER_PATTERN.fullmatch(cell):
                certain_marks.add(mark)
            elif mark not in ambiguous_cells:
                ambiguous_cells[mark] = f"{row.source_location}: '{cell}'"
        yield row
    for mark, cell_location in ambiguous_cells.items():
        conflicting_marks = {".", ""} if mark == "," else {","}
        if mark not in certain_marks and conflicting_marks & {*certain_marks, *ambiguous_cells}:
            raise InputError(
                f"{cell_location} may have a decimal mark or a thousands separator: "
                "save the numbers with one decimal mark and no separators."
            )


def has_columns(path: PathLike, columns: Sequence[str]) -> bool:
    """Return whether one of the first lines of `path` is a header with all of `columns`."""
    with suppress(OSError), Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        lines = (re.split(r"[,;\t]", line.lower()) for line in islice(file, _MAX_PROBED_LINE_COUNT))
        return any(
            set(columns) <= {_normalize_column_name(cell.strip('" \n')) for cell in cells}
            for cells in lines
        )
    return False


def resolve_table_path(table_directory: Path, cell: str) -> Path:
    """Return the path in `cell`, relative to `table_directory`, as written on any system.

    macOS decomposes accented letters, and other systems treat the two forms as different names.
    """
    text = cell.replace("\\", "/")
    spellings = [text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]
    paths = [table_directory / spelling for spelling in dict.fromkeys(spellings)]
    return paths[0] if len(paths) == 1 else next(filter(os.path.exists, paths), paths[0])


def write_table(
    path: PathLike, columns: Sequence[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write `rows` under the header `columns` to `path`, atomically and with formulas escaped."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writerow({column: escape_formula(column) for column in columns})
        writer.writerows(
            {column: escape_formula(value) for column, value in row.items()} for row in rows
        )


def escape_formula(value: object) -> object:
    """Prefix `value` with an apostrophe if it is text that a spreadsheet would evaluate."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_PATTERN.match(value) else value


def unescape_formula(cell: str) -> str:
    """Remove from `cell` the apostrophe that `escape_formula` added, if any."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PATTERN.match(cell[1:]) else cell


def _normalize_column_name(cell: str) -> str:
    """Return `cell` in lower case, without the unit of a coordinate such as "X (mm)"."""
    return re.sub(r"^(\w) ?[(\[]mm[)\]]$", r"\1", cell.strip().lower())


@contextmanager
def _open_table(path: PathLike) -> Iterator[TextIO]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a UTF-8 table: save it as 'CSV UTF-8'.") from error
