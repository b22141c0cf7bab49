"""Registration of two scans of one subject."""
