"""Errors, defaults, array helpers, progress reporting and text parsing."""
