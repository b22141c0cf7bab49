"""Finding DICOM files in directories and zip archives. Does not import pydicom."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from ..directories import walk_directories

type DicomFile = Path | zipfile.Path

_MAX_PROBED_MEMBER_COUNT = 200


def is_dicom_file(path: DicomFile) -> bool:
    """Return whether `path` has the DICOM signature, and is not a DICOMDIR index."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" and path.name.upper() != "DICOMDIR"


def is_dicom_source(path: Path) -> bool:
    """Return whether `path` is read as DICOM: a directory, a zip, a DICOMDIR or a DICOM file."""
    if path.is_dir() or path.suffix.lower() == ".zip" or path.name.upper() == "DICOMDIR":
        return True
    with suppress(OSError):
        return is_dicom_file(path)
    return False


def is_dicom_archive(path: Path) -> bool:
    """Return whether `path` is a zip with DICOM among its first files, or a damaged zip."""
    if path.suffix.lower() != ".zip":
        return False
    with (
        suppress(OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error),
        open_source(path) as files,
    ):
        return any(map(is_dicom_file, islice(files, _MAX_PROBED_MEMBER_COUNT)))
    return True  # it becomes a failed case, rather than a missing one


@contextmanager
def open_source(source: Path) -> Iterator[Iterator[DicomFile]]:
    """Yield the files of `source`: those below a directory or DICOMDIR, or in a zip, or itself."""
    directory = source.parent if source.name.upper() == "DICOMDIR" else source
    if directory.is_dir():
        yield (path for _, _, paths in walk_directories(directory) for path in paths)
    elif source.suffix.lower() == ".zip":
        with zipfile.ZipFile(source) as archive:
            names = sorted(name for name in archive.namelist() if not name.endswith("/"))
            yield (zipfile.Path(archive, name) for name in names)
    else:
        yield iter([source])
