"""Skips the tests that need slicer-core or PyQt5 where those cannot be imported.

A conftest.py sets `pytest_pycollect_makemodule = create_skip_hook(...)`, and imports `slicer`
only if `can_import("slicer")`. Unlike `pytest.importorskip`, this names each skipped file, and
also works if the directory is given on the command line.
"""

from functools import cache
from importlib import import_module

import pytest

_REMEDY = 'use Python 3.12 and pip install ".[test]" on x86-64 Linux or Windows'


class _SkippedItem(pytest.Item):
    def runtest(self):
        raise AssertionError("A skipped item is never run.")

    def reportinfo(self):
        return self.path, 0, self.name


class _SkippedFile(pytest.File):
    """Represents a test file by one skipped item, without importing it."""

    def __init__(self, *, reason, **keywords):
        super().__init__(**keywords)
        self._reason = reason

    def collect(self):
        item = _SkippedItem.from_parent(self, name="all_tests")
        item.add_marker(pytest.mark.skip(reason=self._reason))
        yield item


@cache
def can_import(*module_names):
    """Return whether all of `module_names` can be imported."""
    try:
        for module_name in module_names:
            import_module(module_name)
    except ImportError:
        return False
    return True


def create_skip_hook(*module_names):
    """Return a collection hook that skips every test file if one of `module_names` is missing."""
    missing_names = [name for name in module_names if not can_import(name)]
    reason = f"cannot import {' or '.join(missing_names)}; to run these tests, {_REMEDY}"

    def pytest_pycollect_makemodule(module_path, parent):
        if missing_names:
            return _SkippedFile.from_parent(parent, path=module_path, reason=reason)
        return None

    return pytest_pycollect_makemodule
