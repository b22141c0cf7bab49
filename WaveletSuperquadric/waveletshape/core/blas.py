"""Limiting numpy's BLAS to one thread.

Our matrices are small, so more threads gain little, and one busy core then makes a job ten times
slower. threadpoolctl does this in general, but Slicer does not bundle it.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

_SYMBOL_FORMATS = ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads")


@dataclass
class _LimitState:
    """The thread count is global to the process, so overlapping users share one limit."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    user_count: int = 0
    saved_counts: list[tuple[Any, int]] = field(default_factory=list)


_STATE = _LimitState()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit OpenBLAS to one thread until the last user exits. Any other BLAS is unaffected."""
    with _STATE.lock:
        if not _STATE.user_count:
            _STATE.saved_counts = [(setter, getter()) for getter, setter in _load_accessors()]
            for setter, _ in _STATE.saved_counts:
                setter(1)
        _STATE.user_count += 1
    try:
        yield
    finally:
        with _STATE.lock:
            _STATE.user_count -= 1
            if not _STATE.user_count:
                for setter, thread_count in _STATE.saved_counts:
                    setter(thread_count)


@cache
def _load_accessors() -> list[tuple[Any, Any]]:
    # Windows resolves a symbol only in its own library; elsewhere numpy's core links to it.
    bundled = Path(np.__file__).parents[1].glob("numpy.libs/*openblas*.dll")
    core = import_module("numpy._core._multiarray_umath").__file__
    library = ctypes.CDLL(str(next(bundled, core)))
    return [
        (library[symbol.format("get")], library[symbol.format("set")])
        for symbol in _SYMBOL_FORMATS
        if hasattr(library, symbol.format("get"))
    ]
