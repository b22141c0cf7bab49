"""Validation shared by the stored formats, which are read as untrusted data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .atomic import PathLike

type Record = dict[str, Any]

MAX_FILE_BYTES = 256 * 2**20
_MALFORMED_DATA_ERRORS = (
    *(ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, EOFError),
    *(MemoryError, RuntimeError, BadZipFile, ZlibError),
)


class NewerFormatError(InputError):
    """The data has a format version from a later release."""


@contextmanager
def open_validated(path: PathLike, kind: str) -> Iterator[Path]:
    """Check the size of `path` and yield it; translate errors in the block to `InputError`.

    `kind`, such as "model", describes the file in the error message.
    """
    with translate_errors(path, f"{kind} file"):
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        yield Path(path)


@contextmanager
def translate_errors(source: PathLike, kind: str) -> Iterator[None]:
    """Translate errors in decoding a record of some `kind` to a one-line `InputError`.

    `source` is the record's location: a file path, or the name of a scene node.
    """
    try:
        yield
    except NewerFormatError as error:
        raise InputError(f"{source} {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    except _MALFORMED_DATA_ERRORS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{source} is not a usable {kind} ({cause}): copy or create it again."
        ) from error


def validate_format(record: Mapping[str, Any], format_name: str, max_version: int) -> None:
    """Raise unless `record` has the format `format_name`, in a version up to `max_version`."""
    if record["format"] != format_name:
        raise ValueError(f"its format is {record['format']!r:.40}, not {format_name!r}")
    if record["version"] > max_version:
        raise NewerFormatError(
            f"has format version {record['version']}, and this release reads up to {max_version}: "
            "update WaveletShape."
        )


def validate_array(values: Any, *shape: int | None, dtype: type = float) -> Array:
    """Return `values` as a finite array of `dtype` and `shape`, where None matches any length."""
    array: Array = np.asarray(values, dtype=dtype)
    has_expected_shape = array.ndim == len(shape) and all(
        expected in (None, length) for expected, length in zip(shape, array.shape, strict=True)
    )
    if not has_expected_shape:
        expected_shape = str(shape).replace("None", "n")
        raise ValueError(f"an array has the shape {array.shape}, not {expected_shape}")
    if not np.isfinite(array).all():
        raise ValueError("it holds values that are not finite")
    return array


def validate_range(value: Any, minimum: float, maximum: float) -> float:
    """Return `value` as a float; raise `ValueError` unless it is from `minimum` to `maximum`."""
    if not minimum <= value <= maximum:
        raise ValueError(f"{value} is not between {minimum:g} and {maximum:g}")
    return float(value)
