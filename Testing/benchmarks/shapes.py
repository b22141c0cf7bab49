"""Fits, contours, edges and classes on public data; docs/validation.md gives its layout.

OMP_NUM_THREADS=1 python Testing/benchmarks/shapes.py DATA_DIRECTORY [PART...]
"""

import numpy as np
from scoring import (
    STRUCTURES,
    compute_shape_dice,
    run_benchmarks,
    simulate_click,
    summarize_dice,
    time_call,
)

import waveletshape
from waveletshape.geometry.sections import cut_mesh, extract_isosurface
from waveletshape.image.masks import extract_label_mask
from waveletshape.io.cases import read_cases
from waveletshape.io.volumes import read_volume
from waveletshape.shape.grid import Grid
from waveletshape.shape.shape import Shape
from waveletshape.shape.superquadric import Superquadric
from waveletshape.shape.wavelets import WaveletBasis

CLASSIFIED_STRUCTURES = ("hippocampus", "amygdala", "caudate", "putamen", "thalamus")
OTHER_STRUCTURES = (35, 125)  # the brain stem and a gyrus


def measure_fits(data_directory):
    labels = [read_volume(case.label) for case in read_cases(data_directory / "crops/test.csv")]
    waveletshape.fit(labels[0], levels=0)  # imports are not part of a fit
    for name, function in {
        "alone": lambda: [waveletshape.fit(label) for label in labels],
        "together": lambda: waveletshape.fit_together(labels),
    }.items():
        shapes, seconds = time_call(function)
        scores = [
            compute_shape_dice(shape, label, [1, 2])
            for shape, label in zip(shapes, labels, strict=True)
        ]
        print(f"fit {name}: {summarize_dice(scores)}, {seconds / len(labels):.2f} s a label")


def measure_untrained(data_directory):
    """Five coronal contours, and the edge force, on the test crops."""
    scores, model, rng = {}, waveletshape.load_model(), np.random.default_rng(1)
    for case in read_cases(data_directory / "crops/test.csv"):
        image, labels = read_volume(case.image), read_volume(case.label)
        mesh = extract_isosurface(extract_label_mask(labels))
        low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        planes = [low + fraction * (high - low) for fraction in (0.1, 0.3, 0.5, 0.7, 0.9)]
        inside = labels.to_world(np.argwhere(labels.voxels))
        at = simulate_click(labels, [1, 2], rng)
        within = inside[np.linalg.norm(inside - at, axis=1).argmin()]
        for name, shape in {
            "5 contours": waveletshape.fit_contours(
                [cut_mesh(mesh, on, np.eye(3)[1])[0] for on in planes]
            ),
            "edges from a point": waveletshape.segment(image, None, at=within)["unpaired"].shape,
            "edges from a box": waveletshape.segment(image, None, box=[low, high])[
                "unpaired"
            ].shape,
            "edges under the prior": waveletshape.segment(
                image, model, at=at, side="left", edges=True
            )["left"].shape,
        }.items():
            scores.setdefault(name, []).append(compute_shape_dice(shape, labels, [1, 2]))
    for name, values in scores.items():
        print(f"{name}: {summarize_dice(values)}")


def measure_clouds(data_directory):
    """Random superquadrics with 0.5 mm of noise; these need no data."""
    rng, basis = np.random.default_rng(1), WaveletBasis(Grid(128, 128))
    for count, repeats in ((1000, 30), (100_000, 3), (1_000_000, 3)):
        times = []
        for _ in range(repeats):
            shape = Shape.from_superquadric(
                basis, Superquadric(tuple(rng.uniform(5, 25, 3)), tuple(rng.uniform(0.1, 2, 2)))
            )
            points = rng.choice(shape.vertices, count, p=shape.area_weights) + rng.normal(
                0, 0.5, (count, 3)
            )
            options = {"levels": 0, "bending": False} if count == 1000 else {}
            times.append(time_call(waveletshape.fit, points, **options)[1])
        print(f"{count} points, {'in full' if count > 1000 else 'bare'}: {np.median(times):.3f} s")


def measure_classes(data_directory):
    """Name five structures from their left and right labels, with priors from the left alone."""
    training = [read_volume(case.label) for case in read_cases(data_directory / "brains/train.csv")]
    priors = {
        name: waveletshape.fit_together(training, label=STRUCTURES[name][0], grid=(32, 32))
        for name in CLASSIFIED_STRUCTURES
    }
    right, refused = [], []
    for case in read_cases(data_directory / "brains/test.csv"):
        labels = read_volume(case.label)
        for name in CLASSIFIED_STRUCTURES:
            values = STRUCTURES[name]
            right += [waveletshape.classify(labels, priors, label=v).best == name for v in values]
        refused += [
            waveletshape.classify(labels, priors, label=v).best is None for v in OTHER_STRUCTURES
        ]
    print(
        f"named rightly: {sum(right)} of {len(right)}; "
        f"others refused: {sum(refused)} of {len(refused)}"
    )


if __name__ == "__main__":
    run_benchmarks(__doc__, measure_fits, measure_untrained, measure_clouds, measure_classes)
