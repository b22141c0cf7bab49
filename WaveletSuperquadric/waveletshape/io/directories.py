"""Traversal and ordering of input directories."""

import os
import re
from collections.abc import Iterator
from pathlib import Path


def walk_directories(root: Path) -> Iterator[tuple[Path, list[str], list[Path]]]:
    """Yield each directory from `root` down, with its subdirectory names and its file paths.

    As with `os.walk`, the caller may prune the names. Hidden entries are skipped. Links are
    followed, and each directory is visited once.
    """
    visited_paths = set()
    for directory_name, subdirectory_names, file_names in os.walk(root, followlinks=True):
        directory = Path(directory_name)
        if (real_path := directory.resolve()) in visited_paths:
            subdirectory_names.clear()
            continue
        visited_paths.add(real_path)
        subdirectory_names[:] = sorted(
            (name for name in subdirectory_names if not name.startswith((".", "__MACOSX"))),
            key=lambda name: ((directory / name).is_symlink(), name),
        )
        file_paths = [directory / name for name in sorted(file_names) if not name.startswith(".")]
        yield directory, subdirectory_names, file_paths


def to_natural_sort_key(path: Path | str) -> list[str]:
    """Return a key that sorts the numbers in `path` by value, so frame 2 precedes frame 10."""
    return [
        token.zfill(20) if token.isdigit() else token for token in re.split(r"(\d+)", str(path))
    ]
