"""Warplets: the local shape of contours, after Bhalerao and Wilson.

Names are imported lazily, so importing the package does not delay Slicer's start.
"""

from typing import TYPE_CHECKING

from waveletshape import InputError
from waveletshape.core.lazy_imports import create_lazy_accessors

if TYPE_CHECKING:
    from .api import (
        analyze,
        analyze_surface,
        codebook,
        compare,
        contours,
        groups,
        load_space,
        pyramid,
        save,
        search,
        train,
    )

__all__ = [
    "InputError",
    "analyze",
    "analyze_surface",
    "codebook",
    "compare",
    "contours",
    "groups",
    "load_space",
    "pyramid",
    "save",
    "search",
    "train",
]
__getattr__, __dir__ = create_lazy_accessors(__name__, __all__)
