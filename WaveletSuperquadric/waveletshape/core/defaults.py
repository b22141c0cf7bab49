"""Defaults of the API, the command line and Slicer. Imports only the standard library."""

from pathlib import Path

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
SAMPLE_HEAD = DATA_DIRECTORY / "colin27.nii.gz"
MODEL = "hippocampus"
BRAIN_MODEL = "brain"
SHIPPED_MODELS = {name: DATA_DIRECTORY / f"{name}.wsm" for name in (MODEL, BRAIN_MODEL)}
WAVELET = "cubic-spline"
FIT_GRID = (64, 64)
TRAINING_GRID = (48, 32)
