"""One patient: percentiles against a reference, change between visits, and signal."""
