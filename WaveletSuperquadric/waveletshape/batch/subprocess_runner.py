"""Running a long function in a subprocess, with progress and cancellation.

Slicer's window then stays responsive, and a script needs no `__main__` guard for the workers that
the function may start. The two processes communicate through files: Slicer's Python starts behind
a launcher, which would not forward a kill, and on Windows a thread that waits on a pipe can block
imports.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..core.arrays import raise_mmap_threshold
from ..core.blas import limit_blas_threads
from ..core.errors import WaveletShapeError
from ..core.progress import NO_PROGRESS, Progress, ProgressReporter

_POLL_SECONDS = 0.01
_BOOTSTRAP_CODE = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from waveletshape.batch.subprocess_runner import serve_request; serve_request(sys.argv[2])"
)


def run_in_subprocess[T](
    function: Callable[..., T], *, progress: ProgressReporter = NO_PROGRESS
) -> T:
    """Return `function(progress=...)`, forwarding to `progress`. It and its result must pickle."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory_name:
        directory = Path(directory_name)
        (directory / "request").write_bytes(pickle.dumps(function))
        _monitor_subprocess(directory, progress)
        if not (directory / "result").exists():
            last_line = (directory / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise WaveletShapeError(f"The run stopped ({last_line or 'killed'}): start it again.")
        result: T | WaveletShapeError = pickle.loads((directory / "result").read_bytes())
    if isinstance(result, WaveletShapeError):
        raise result
    return result


@limit_blas_threads()
def serve_request(directory_name: str) -> None:
    """Run the function that `run_in_subprocess` stored in `directory_name`: the child's side."""
    directory = Path(directory_name)

    def write_progress(progress: Progress) -> None:
        if (directory / "cancel").exists():
            raise KeyboardInterrupt
        print(f"{progress.fraction:.4f}", progress.message, sep="\t", file=file, flush=True)

    raise_mmap_threshold()
    function = pickle.loads((directory / "request").read_bytes())
    with (directory / "progress").open("a", encoding="utf-8") as file:
        try:
            result = function(progress=ProgressReporter(write_progress))
        except WaveletShapeError as error:
            result = error
        except KeyboardInterrupt:
            os._exit(1)  # the workers then exit too, without finishing their cases
    (directory / "result").write_bytes(pickle.dumps(result))


def _monitor_subprocess(directory: Path, progress: ProgressReporter) -> None:
    package_parent = Path(__file__).parents[2]
    command = [sys.executable, "-c", _BOOTSTRAP_CODE, str(package_parent), str(directory)]
    latest, flags = Progress(0, "Starting"), getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with (
        (directory / "progress").open("w+", encoding="utf-8") as progress_file,
        (directory / "log").open("w") as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, creationflags=flags
        ) as process,
    ):
        try:
            while process.poll() is None:
                time.sleep(_POLL_SECONDS)
                for line in progress_file.readlines()[-1:]:
                    with suppress(ValueError):  # a partly written line
                        fraction, message = line.rstrip("\n").split("\t", 1)
                        latest = Progress(float(fraction), message)
                progress.update(*latest)
        finally:
            (directory / "cancel").touch()
