"""Measurements of fitted shapes: uncertainty, subregions, metrics, fractal degree and class."""
