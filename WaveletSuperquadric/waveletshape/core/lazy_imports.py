"""Top-level names that are imported on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def create_lazy_accessors(
    package: str, names: list[str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for `package`, exposing `names` of its `api` module."""

    def get_attribute(name: str) -> Any:
        if name in names:
            return getattr(import_module(".api", package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get_attribute, lambda: names
