"""End-to-end scenarios on the real panel, for Reload and Test and for the test suite."""
