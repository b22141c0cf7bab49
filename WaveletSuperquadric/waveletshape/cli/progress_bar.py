"""A progress bar for the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.progress import NO_PROGRESS, Progress, ProgressReporter

_BAR_FORMAT = "{percentage:3.0f}% |{bar:30}| {elapsed}<{remaining} {desc}"


@contextmanager
def show_progress_bar() -> Iterator[ProgressReporter]:
    """Provide a reporter that shows a bar on a terminal, once the job has taken a second."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield NO_PROGRESS
        return
    from tqdm import tqdm  # importing it is slow

    with tqdm(total=1, bar_format=_BAR_FORMAT, delay=1, leave=False, miniters=0) as bar:

        def update_bar(progress: Progress) -> None:
            bar.set_description_str(progress.message, refresh=False)
            bar.update(max(progress.fraction - bar.n, 0))

        yield ProgressReporter(update_bar)
