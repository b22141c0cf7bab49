"""Segmenting an image with a trained model or by edges, and quality control of the result."""
