"""A test-only host: real MRML from slicer-core, and a strict test double of Slicer's GUI."""
