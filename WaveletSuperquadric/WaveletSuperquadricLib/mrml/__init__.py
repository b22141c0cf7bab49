"""Conversion between MRML nodes and values. Shared by both modules; needs no Qt."""
