"""Cohort runs and their statistics on public data; docs/validation.md gives its layout.

python Testing/benchmarks/cohorts.py DATA_DIRECTORY [PART...]
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scoring import run_benchmarks
from speed import measure_process
from studies import build_group_stratum

import waveletshape
from waveletshape.core.arrays import compute_norms
from waveletshape.image.masks import compute_signed_distance, extract_structure_mask
from waveletshape.io.cases import read_cases
from waveletshape.io.tables import write_table
from waveletshape.io.volumes import read_volume
from waveletshape.statistics.linear_model import Resampling
from waveletshape.statistics.maps import compute_term_map
from waveletshape.statistics.modes import ShapeModes

BUMP_SD_MM = 4


def measure_crop_study(data_directory, count=None):
    """All crops to a group map; then false positives and the quality of the correspondence."""
    tables = (data_directory / f"crops/{name}.csv" for name in ("train", "test"))
    cases = [case for table in tables for case in read_cases(table)][:count]
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        study = compare_labels([case.label for case in cases], Path(directory))
        print(f"{len(cases)} labels to a map: {time.perf_counter() - start:.1f} s")
        shapes = [
            waveletshape.load_shape(f"{directory}/study/shapes/{number}/shape.json")
            for number in range(len(cases))
        ]
    population = study.sides["all"].population
    count_false_positives(population)
    measure_model_quality(population)
    measure_border_consistency(shapes, [read_volume(case.label) for case in cases])


def measure_bump_detection(data_directory, count=100, heights_mm=(1.5, 1.0, 0.5)):
    """A bump on the top of the body, in every other one of `count` labels."""
    labels = [
        read_volume(case.label) for case in read_cases(data_directory / "crops/train.csv")[:count]
    ]
    for height in heights_mm:
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"{number}.nrrd") for number in range(len(labels))]
            tops = [find_top_of_body(item) for item in labels]
            for number, path in enumerate(paths):
                waveletshape.save(add_bump(labels[number], tops[number], number % 2 * height), path)
            (shape_map,) = compare_labels(paths, Path(directory)).maps.values()
            shapes = [
                waveletshape.load_shape(f"{directory}/study/shapes/{number}/shape.json")
                for number in range(1, len(labels), 2)
            ]
        peaks = np.array([shape.vertices[shape_map.peak] for shape in shapes])
        error_mm = compute_norms(peaks - tops[1::2]).mean()
        print(f"{height} mm: {shape_map.summary}; peak {error_mm:.1f} mm off")


def measure_scaling(data_directory, count=100):
    """`count` whole heads on one core and on two."""
    heads = sorted((data_directory / "heads").glob("*.nii.gz"))
    with tempfile.TemporaryDirectory() as directory:
        rows = [{"id": number, "image": heads[number % 2].absolute()} for number in range(count)]
        write_table(table := Path(directory, "heads.csv"), ("id", "image"), rows)
        seconds = []
        for workers in (1, 2):
            start = time.perf_counter()
            waveletshape.segment_cohort(table, Path(directory, str(workers)), workers=workers)
            seconds.append(time.perf_counter() - start)
    one, two = seconds
    print(f"{count} heads: {one:.1f} s, {two:.1f} s, {one / two:.2f} times")


def measure_large_cohort(data_directory, counts=(200, 2000)):
    """Time and the command's peak memory, for each of `counts` of crops."""
    images = [case.image.absolute() for case in read_cases(data_directory / "crops/train.csv")]
    for count in counts:
        with tempfile.TemporaryDirectory() as directory:
            rows = [
                {"id": number, "image": images[number % len(images)]} for number in range(count)
            ]
            write_table(Path(directory, "cases.csv"), ("id", "image"), rows)
            arguments = "-m waveletshape segment cases.csv --side left --out out"
            first, again = (measure_process(directory, *arguments.split())[1:] for _ in range(2))
        print(
            "{} crops: {:.0f} s, {:.2f} GB a process; resumed in {:.1f} s".format(
                count, *first, again[0]
            )
        )


def compare_labels(labels, directory):
    rows = [
        {"id": number, "label": Path(label).absolute(), "group": number % 2}
        for number, label in enumerate(labels)
    ]
    write_table(directory / "cases.csv", ("id", "label", "group"), rows)
    return waveletshape.compare(directory / "cases.csv", directory / "study", test="group")


def count_false_positives(population, splits=200):
    rng, hits = np.random.default_rng(0), np.zeros(3, int)
    for seed in range(splits):
        groups = rng.permutation(len(population.ids)) % 2
        resampling = Resampling(500, seed, tfce=False)
        shape_map = compute_term_map(population, build_group_stratum(groups), resampling)
        corrected = shape_map.vertices.p_fwe, shape_map.wavelets.p_fwe, shape_map.vertices.p_fdr
        hits += [item.min() <= 0.05 for item in corrected]
    print(f"false positives of {splits} (vertices, wavelets, FDR): {hits}")


def measure_model_quality(population):
    """Davies' three measures, in mm RMS by area, with a fifth of the cases held out."""
    held = np.arange(len(population.ids)) % 5 == 0
    training = replace(
        population, ids=population.ids[: (~held).sum()], points=population.points[~held]
    )
    modes, rng = ShapeModes.from_population(training, count=50), np.random.default_rng(0)
    weights = np.sqrt(modes.mean.area_weights)[:, None]
    training_offsets, held_out_offsets, moves = (
        (item * weights).reshape(len(item), -1)
        for item in (
            training.points - modes.mean.vertices,
            population.points[held] - modes.mean.vertices,
            modes.displacements,
        )
    )
    for count in sorted({min(limit, len(moves)) for limit in (5, 10, 20, 50)}):
        axes = moves[:count] / compute_norms(moves[:count])[:, None]
        samples = rng.normal(size=(200, count)) @ moves[:count]
        compactness = modes.variances[:count].sum() / modes.total_variance
        generalization_mm = compute_norms(
            held_out_offsets - held_out_offsets @ axes.T @ axes
        ).mean()
        specificity_mm = np.mean([compute_norms(training_offsets - item).min() for item in samples])
        print(
            f"{count} modes: compactness {compactness:.0%}, "
            f"generalisation {generalization_mm:.2f} mm, specificity {specificity_mm:.2f} mm"
        )


def measure_border_consistency(shapes, labels):
    """Where the border between the labels 1 and 2 falls, in the vertices' mean positions."""
    fronts = []
    for shape, label_map in zip(shapes, labels, strict=True):
        nearest = ndimage.distance_transform_edt(label_map.voxels == 0, return_indices=True)[1]
        fronts.append(
            replace(label_map, voxels=label_map.voxels[tuple(nearest)]).sample_nearest(
                shape.vertices
            )
            == 1
        )
    area_weights = np.mean([shape.area_weights for shape in shapes], axis=0)
    usual = np.mean(fronts, axis=0) > 0.5
    forward = np.mean([shape.vertices[:, 1] - shape.centre[1] for shape in shapes], axis=0)
    edges = shapes[0].mesh.triangles[:, :2]
    positions = [
        forward[edges[front[edges[:, 0]] != front[edges[:, 1]]]].mean() for front in fronts
    ]
    print(
        f"border: SD {np.std(positions):.2f} mm along the mean shape; "
        f"{np.mean((fronts == usual) @ area_weights):.1%} of the surface is in its usual part"
    )


def find_top_of_body(labels):
    """The highest point over the middle of the slice 5 mm behind the head."""
    points = labels.to_world(np.argwhere(labels.voxels == 2))
    ring = points[np.abs(points[:, 1] - (points[:, 1].max() - 5)) < 0.5]
    column = ring[np.abs(ring[:, 0] - np.median(ring[:, 0])) <= 0.5]
    return column[column[:, 2].argmax()] + (0, 0, 0.5)


def add_bump(labels, top, height):
    """Pushed outward near `top`, on 0.5 mm voxels: those of 1 mm could not show a smaller step."""
    distance = compute_signed_distance(extract_structure_mask(labels), 0.5, 3)
    distance = distance.resample_to_spacing(distance.spacing, 0.4)
    bump = height * np.exp(
        -((compute_norms(distance.compute_voxel_centres() - top) / BUMP_SD_MM) ** 2) / 2
    )
    return replace(distance, voxels=(distance.voxels + bump > 0).astype(np.uint8))


if __name__ == "__main__":
    run_benchmarks(
        __doc__, measure_crop_study, measure_bump_detection, measure_scaling, measure_large_cohort
    )
