"""What the benchmarks share: the data's label values, timing, and scores against references."""

import argparse
import time
from pathlib import Path

import numpy as np

from waveletshape.geometry.rasterization import rasterize_mesh
from waveletshape.io.cases import read_cases
from waveletshape.io.volumes import read_volume

# The left and right label values in the brains.
STRUCTURES = {
    "hippocampus": (48, 47),
    "amygdala": (32, 31),
    "caudate": (37, 36),
    "putamen": (58, 57),
    "thalamus": (60, 59),
    "gyrus rectus": (125, 124),
    "superior temporal gyrus": (201, 200),
}


def time_call(function, *arguments, **options):
    """A call's result and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def read_scans(table, count=None):
    """(image, labels) of each case."""
    return [(read_volume(c.image), read_volume(c.label)) for c in read_cases(table)[:count]]


def simulate_click(labels, values, rng):
    """The label's centroid, missed by 2 mm (SD) on each axis."""
    centroid = labels.to_world(np.argwhere(np.isin(labels.voxels, values)).mean(axis=0))
    return centroid + rng.normal(0, 2, 3)


def compute_mask_dice(first, second):
    return 2 * (first & second).sum() / max(first.sum() + second.sum(), 1)


def compute_shape_dice(shape, labels, values):
    if shape is None:
        return 0.0
    truth = np.isin(labels.voxels, values)
    box, inside = rasterize_mesh(shape.mesh, labels)
    return 2 * (truth[box] & inside).sum() / max(truth.sum() + inside.sum(), 1)


def summarize_dice(scores):
    return f"Dice {np.mean(scores):.4f} (worst {np.min(scores):.3f})"


def run_benchmarks(description, *functions):
    """Run the parts that the command line names, each with the data directory."""
    benchmarks = {function.__name__.removeprefix("measure_"): function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(benchmarks)} (default: all)")
    options = parser.parse_args()
    for name in options.parts or benchmarks:
        benchmarks[name](options.data)
