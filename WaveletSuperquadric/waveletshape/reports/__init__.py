"""Rendering: slice snapshots, surface maps, the review page and the paper's figures."""
