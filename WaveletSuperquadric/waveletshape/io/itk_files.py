"""File access through ITK: its global settings, and the paths that it cannot open."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

# Without this, ITK rejects a NIfTI header whose axes are orthogonal only to a few digits.
_PERMISSIVE_VARIABLE = "ITK_NIFTI_SFORM_PERMISSIVE"
_SETTINGS_LOCK = threading.RLock()  # ITK's settings are global, and worker threads read images
_REQUIRES_ASCII_PATHS = os.name == "nt"  # ITK passes UTF-8 bytes to the ANSI file API


def is_itk_path(path: Path) -> bool:
    """Return whether ITK can open `path`. It never can if `path` has undecodable bytes."""
    text = str(path.absolute())
    return text.isascii() or (not _REQUIRES_ASCII_PATHS and text.isprintable())


@contextmanager
def create_itk_directory() -> Iterator[Path]:
    """Yield a private temporary directory whose path ITK can open."""
    # On Windows, the default parent contains the user's name.
    parent = None if is_itk_path(Path(tempfile.gettempdir())) else os.environ.get("PROGRAMDATA")
    with tempfile.TemporaryDirectory(prefix="waveletshape-", dir=parent) as directory:
        yield Path(directory)


@contextmanager
def override_itk_settings(*, permissive: bool = False) -> Iterator[None]:
    """Suppress ITK's multi-line warnings; if `permissive`, accept non-orthogonal NIfTI axes.

    Slicer's loader uses the same settings, so keep a permissive block as short as possible.
    """
    with _SETTINGS_LOCK:
        previous_display = sitk.ProcessObject.GetGlobalWarningDisplay()
        previous_permissive = os.environ.get(_PERMISSIVE_VARIABLE)
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        os.environ[_PERMISSIVE_VARIABLE] = "ON" if permissive else "OFF"
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(previous_display)
            if previous_permissive is None:
                os.environ.pop(_PERMISSIVE_VARIABLE, None)
            else:
                os.environ[_PERMISSIVE_VARIABLE] = previous_permissive
