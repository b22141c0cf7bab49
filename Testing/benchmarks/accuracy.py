"""Accuracy and trust on public data; docs/validation.md gives its layout.

OMP_NUM_THREADS=1 python Testing/benchmarks/accuracy.py DATA_DIRECTORY [PART...]
"""

from itertools import cycle

import degradations
import numpy as np
from scipy.spatial import KDTree
from scoring import (
    STRUCTURES,
    compute_mask_dice,
    compute_shape_dice,
    read_scans,
    run_benchmarks,
    simulate_click,
    summarize_dice,
    time_call,
)

import waveletshape
from waveletshape.core.arrays import find_nearest_indices
from waveletshape.data_terms.boundary import Boundary
from waveletshape.geometry.closest_points import compute_mesh_distances
from waveletshape.geometry.sections import extract_isosurface
from waveletshape.image.masks import extract_label_mask
from waveletshape.io.cases import read_cases
from waveletshape.measurement.metrics import compute_surface_distances
from waveletshape.measurement.subregions import label_subregions

LEARNED = ("hippocampus", "putamen", "caudate", "gyrus rectus", "superior temporal gyrus")
RESCANS = (("1003", "1023"), ("1004", "1024"))
HIPPOCAMPI = STRUCTURES["hippocampus"]


def measure_learning_curve(data_directory):
    """The first so many training crops. The shipped model is the one from all of them."""
    training, testing = (
        read_scans(data_directory / "crops/train.csv", 20),
        read_scans(data_directory / "crops/test.csv"),
    )
    for count in (1, 3, 5, 10, 20):
        model, seconds = time_call(waveletshape.train, training[:count], label=[1, 2], side="left")
        results = segment_from_clicks(model, testing, [1, 2], "left")
        print(
            f"{count} crops, {seconds:.0f} s: {summarize_accuracy(results)};",
            summarize_subregions(results),
            flush=True,
        )
        if count == 10:
            print("  " + summarize_corrections(results))


def measure_shipped_model(data_directory):
    model = waveletshape.load_model()
    results = segment_from_clicks(
        model, read_scans(data_directory / "crops/test.csv"), [1, 2], "left"
    )
    print(
        f"crops: {summarize_accuracy(results)}; {summarize_subregions(results)}\n"
        f"  {summarize_corrections(results)}"
    )
    results = segment_both_sides(model, read_scans(data_directory / "brains/test.csv"), HIPPOCAMPI)
    print(
        f"brains: {summarize_accuracy(results)}; {summarize_rescans(data_directory, results)}\n"
        f"  {summarize_corrections(results)}"
    )
    for head in sorted((data_directory / "heads").glob("*.nii.gz")):
        print(head.name, [(f.verdict, round(f.volume_mm3)) for f in waveletshape.segment(head)])


def measure_other_structures(data_directory):
    training, testing = (
        read_scans(data_directory / "brains/train.csv"),
        read_scans(data_directory / "brains/test.csv"),
    )
    outcomes = []
    for name in LEARNED:
        left, right = STRUCTURES[name]
        options = {"label": left, "side": "left", "mirror_label": right}
        model, seconds = time_call(waveletshape.train, training, **options)
        results = segment_both_sides(model, testing, (left, right))
        print(
            f"{name}, {seconds:.0f} s: {summarize_accuracy(results)};",
            summarize_rescans(data_directory, results),
            flush=True,
        )
        outcomes += list_outcomes(results) + list_degraded_outcomes(model, testing, (left, right))
    print_flag_rates(outcomes)
    model, seconds = time_call(waveletshape.train, data_directory / "hearts/train.csv", label=3)
    results = segment_from_clicks(model, read_scans(data_directory / "hearts/test.csv"), [3], None)
    print(f"left ventricle, {seconds:.0f} s: {summarize_accuracy(results)}")


def measure_degraded_scans(data_directory):
    """The shipped model on the test brains with degradations, and its quality control on them."""
    model, testing, outcomes = (
        waveletshape.load_model(),
        read_scans(data_directory / "brains/test.csv"),
        [],
    )
    methods = {"as they are": lambda *scan: scan[:2]} | degradations.TOLERATED
    for name, degrade_scan in (
        methods | degradations.list_harmful_degradations(*HIPPOCAMPI)
    ).items():
        rng = np.random.default_rng(1)
        results = segment_both_sides(
            model, (degrade_scan(*scan, rng) for scan in testing), HIPPOCAMPI
        )
        case_outcomes = np.array(list_outcomes(results))
        unflagged = ((case_outcomes[:, 0] < 0.7) & (case_outcomes[:, 1] == 0)).sum()
        print(
            f"{name}: {summarize_dice(case_outcomes[:, 0])}, "
            f"{case_outcomes[:, 1].sum():.0f} flagged, {unflagged} missed"
        )
        outcomes += case_outcomes.tolist()
    print_flag_rates(outcomes)


def list_outcomes(results):
    """The Dice of each result, and whether it is flagged."""
    return [(compute_shape_dice(f.shape, *truth), f.verdict != "pass") for f, *truth in results]


def list_degraded_outcomes(model, testing, values):
    """Each degradation once, on the test brains in turn."""
    methods = degradations.TOLERATED | degradations.list_harmful_degradations(*values)
    rng = np.random.default_rng(1)
    scans = (degrade(*scan, rng) for degrade, scan in zip(methods.values(), cycle(testing)))
    return list_outcomes(segment_both_sides(model, scans, values))


def print_flag_rates(outcomes):
    scores, flagged = np.transpose(outcomes)
    for name, chosen in (("under 0.7", scores < 0.7), ("over 0.8", scores > 0.8)):
        print(f"Dice {name}: {flagged[chosen].sum():.0f} of {chosen.sum()} flagged")


def segment_from_clicks(model, testing, values, side):
    """(finding, labels, values) of each scan."""
    rng, results = np.random.default_rng(1), []
    for image, labels in testing:
        (finding,) = waveletshape.segment(
            image, model, at=simulate_click(labels, values, rng), side=side
        )
        results.append((finding, labels, values))
    return results


def segment_both_sides(model, testing, values):
    return [
        (finding, labels, [value])
        for image, labels in testing
        for finding, value in zip(waveletshape.segment(image, model), values, strict=True)
    ]


def summarize_accuracy(results):
    """Dice, and how often the 90% band and the 90% interval hold the reference."""
    bands, volumes = [], []
    for finding, labels, values in results:
        if finding.shape:
            mask = extract_label_mask(labels, values)
            truth, (low, high) = Boundary.from_mask(mask), finding.posterior.volume_interval()
            band_mm = (
                1.645 * finding.spread[find_nearest_indices(truth.points, finding.shape.vertices)]
            )
            bands.append(
                truth.area_weights
                @ (
                    compute_mesh_distances(finding.shape.mesh, truth.points, use_tree=True)
                    <= band_mm
                )
            )
            volumes.append(low <= mask.voxels.sum() * mask.spacing.prod() <= high)
    dice_scores = [compute_shape_dice(finding.shape, *truth) for finding, *truth in results]
    return (
        f"{summarize_dice(dice_scores)}, "
        f"band {np.mean(bands):.0%}, volume interval {np.mean(volumes):.0%}, "
        f"flagged {sum(finding.verdict != 'pass' for finding, *_ in results)} of {len(results)}"
    )


def summarize_subregions(results):
    scores = np.zeros((len(results), 2))
    for row, (finding, labels, values) in zip(scores, results, strict=True):
        if finding.shape:
            subregion_labels = label_subregions(
                waveletshape.labels(finding.shape, labels), {1: finding.subregions}
            )
            row[:] = [
                compute_mask_dice(subregion_labels.voxels == value, labels.voxels == value)
                for value in values
            ]
    return "parts {:.4f} and {:.4f}".format(*scores.mean(axis=0))


def summarize_rescans(data_directory, results):
    """The mean volume difference between two scans of one subject, and that of the references."""
    ids = [case.id for case in read_cases(data_directory / "brains/test.csv")]
    volumes = [(f.volume_mm3 or 0, np.isin(labels.voxels, v).sum()) for f, labels, v in results]
    pairs = np.reshape(volumes, (len(ids), 2, 2))[[[*map(ids.index, pair)] for pair in RESCANS]]
    result_difference, reference_difference = (np.ptp(pairs, axis=1) / pairs.mean(axis=1)).mean(
        axis=(0, 1)
    )
    return f"rescans differ by {result_difference:.1%} (references {reference_difference:.1%})"


def summarize_corrections(results):
    return "\n  ".join(simulate_five_points(results, dragging) for dragging in (False, True))


def simulate_five_points(results, dragging):
    """Each is clicked where the reference's smoothed surface is then furthest from ours.

    With `dragging`, where our surface is further off, that vertex is dragged to the reference.
    """
    rows = []
    for finding, labels, values in results:
        truth, shape, points = (
            extract_isosurface(extract_label_mask(labels, values)),
            finding.shape,
            [],
        )
        grips = []
        row = [
            compute_shape_dice(shape, labels, values),
            compute_surface_distances(shape.mesh, truth)[1],
        ]
        for _ in range(5):
            reference_distances = compute_mesh_distances(shape.mesh, truth.vertices, use_tree=True)
            vertex_distances, nearest = KDTree(truth.vertices).query(shape.vertices)
            grips.append(
                vertex_distances.argmax()
                if dragging and vertex_distances.max() > reference_distances.max()
                else -1
            )
            points.append(
                truth.vertices[
                    reference_distances.argmax() if grips[-1] < 0 else nearest[grips[-1]]
                ]
            )
            shape = waveletshape.correct(finding.shape, points, grips)
            row.append(compute_shape_dice(shape, labels, values))
        max_distance_mm = compute_mesh_distances(shape.mesh, np.array(points)).max()
        rows.append([*row, compute_surface_distances(shape.mesh, truth)[1], max_distance_mm])
    first, before, *later, after, _ = np.mean(rows, axis=0)
    return (
        f"five {'clicks or drags' if dragging else 'clicks'}: "
        f"Dice {first:.4f} to {' '.join(f'{item:.4f}' for item in later)}, "
        f"95th percentile {before:.2f} to {after:.2f} mm ({1 - after / before:.1%} less), "
        f"furthest point {np.max(rows, axis=0)[-1]:.2f} mm off"
    )


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        measure_learning_curve,
        measure_shipped_model,
        measure_other_structures,
        measure_degraded_scans,
    )
