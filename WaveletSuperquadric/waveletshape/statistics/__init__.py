"""Group statistics of shapes: alignment, modes of variation, and maps of group differences."""
