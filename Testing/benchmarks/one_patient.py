"""Percentiles and change with both shipped models; docs/validation.md gives the data.

OMP_NUM_THREADS=1 python Testing/benchmarks/one_patient.py DATA_DIRECTORY [PART...]
"""

import tempfile
from dataclasses import replace
from functools import wraps
from pathlib import Path

import numpy as np
from references import measure_resolutions
from rescans import erode_structure, scale_structure, simulate_rescan, sink_structure
from scoring import STRUCTURES, read_scans, run_benchmarks

import waveletshape
from waveletshape.clinical.demographics import Demographics
from waveletshape.clinical.percentiles import SURFACE_Z_LIMIT, score_volumes
from waveletshape.io.cases import read_cases
from waveletshape.io.volumes import read_volume
from waveletshape.serialization.reference_files import load_reference
from waveletshape.structures import StructureId
from waveletshape.workflows.case_reading import transform_finding

LEFT = StructureId("hippocampus", "left")
SESSIONS = {
    "usual": {},
    "quiet": {"noise": 0.015, "motion_mm": 0.05, "brain_shift_mm": 0},
    "motion": {"noise": 0.02, "motion_mm": 0.7, "brain_shift_mm": 0},
    "brain shift": {"noise": 0.015, "motion_mm": 0.1, "brain_shift_mm": 0.15},
}
SESSION_PLAN = ("quiet", "motion", "brain shift", "quiet", None, None)  # besides the usual one
RESCANS = (("1003", "1023"), ("1004", "1024"))


def for_both_models(measure):
    @wraps(measure)
    def measure_both(data_directory):
        for model in ("hippocampus", "brain"):
            print(f"{model}:", measure(data_directory, model), flush=True)

    return measure_both


def read_test_controls(data_directory, model):
    """Yield the visit of each test subject of the population."""
    with tempfile.TemporaryDirectory() as directory:
        table = data_directory / "population/test.csv"
        waveletshape.segment_cohort(table, directory, model)
        for case in read_cases(table):
            yield waveletshape.load_visit(Path(directory, case.id))


@for_both_models
def measure_percentiles(data_directory, model):
    """Where unseen controls lie in the shipped reference, and how much of their surface is out."""
    volumes, asymmetries, areas, reduced = [], [], [], []
    for visit in read_test_controls(data_directory, model):
        scores = waveletshape.compute_percentiles(visit)
        volumes += [score.percentile for score in scores.volumes.values()]
        asymmetries += [score.percentile for score in scores.asymmetries.values()]
        smaller = {
            key: 0.7 * mm3 for key, mm3 in visit.volumes_mm3.items() if key.name == LEFT.name
        }
        smaller_scores = score_volumes(scores.reference, visit.subject, smaller).volumes
        reduced += [score.percentile < 5 for score in smaller_scores.values()]
        areas += [
            visit.result[key].shape.area_weights @ (np.abs(z_scores) > SURFACE_Z_LIMIT)
            for key, z_scores in scores.surface_z_scores.items()
        ]
    summaries = [
        f"{len(p)} {name}: {np.mean((p >= 10) & (p <= 90)):.0%} from 10 to 90, "
        f"{np.mean(p < 5):.1%} under 5"
        for name, p in (("volumes", np.array(volumes)), ("asymmetries", np.array(asymmetries)))
    ]
    summaries.append(f"{np.mean(reduced):.0%} of the hippocampi under 5 at 70% of their volume")
    return "; ".join([*summaries, f"{np.mean(areas):.1%} of the surface outside"])


@for_both_models
def measure_atrophy(data_directory, model):
    """The left hippocampus of each unseen control sinks to 70%, and is segmented again."""
    percentiles, losses = [], []
    for visit in read_test_controls(data_directory, model):
        image = visit.result.image.to_canonical().resample_to_spacing(1)
        mask = waveletshape.labels(visit.result[LEFT].shape, image).voxels > 0
        edited = sink_structure(image, mask, 0.7).voxels - image.voxels
        # Only the edit is resampled, so the rest of the scan stays as it was.
        edit = replace(image, voxels=edited).resample_to_spacing(2, 0.5).voxels
        scan = visit.result.image.to_canonical()
        scan = replace(scan, voxels=scan.voxels + edit)
        age, sex = visit.demographics.age, visit.demographics.sex
        after = waveletshape.segment_visit(scan, model, age=age, sex=sex)
        score = waveletshape.compute_percentiles(after).volumes.get(LEFT)
        percentiles.append(score.percentile if score else np.inf)
        losses.append(1 - after.volumes_mm3.get(LEFT, np.nan) / visit.volumes_mm3[LEFT])
    count = np.count_nonzero(np.less(percentiles, 5))
    return f"{count} of {len(percentiles)} under 5; the loss reads {np.nanmean(losses):.0%}"


@for_both_models
def measure_resolution(data_directory, model, count=None):
    """The z-score of a 1 mm brain minus that of its 2 mm copy, with and without the correction."""
    reference, differences = load_reference(model), []
    for case in read_cases(data_directory / "brains/train.csv")[:count]:
        fine, coarse = measure_resolutions(case.image, model)
        subjects = [
            replace(c.subject, demographics=Demographics(25, "female")) for c in (fine, coarse)
        ]
        corrected, uncorrected, expected = (
            score_volumes(reference, subjects[index], control.volumes_mm3).volumes
            for index, control in ((0, fine), (1, fine), (1, coarse))
        )
        differences += [
            [scores[key].z_score - expected[key].z_score for scores in (uncorrected, corrected)]
            for key in expected.keys() & corrected.keys()
        ]
    means, rms = np.mean(differences, axis=0), np.sqrt(np.square(differences).mean(axis=0))
    return (
        f"z differs by {means[0]:+.2f} (RMS {rms[0]:.2f}), corrected {means[1]:+.2f} ({rms[1]:.2f})"
    )


@for_both_models
def measure_rescans(data_directory, model):
    """Real rescans, and the second one with a left hippocampus that is 4% smaller."""
    items, readings, directory = [], [], data_directory / "brains"
    for names in RESCANS:
        first, second = (
            waveletshape.segment_visit(directory / f"images/{n}.nii.gz", model) for n in names
        )
        items += (change := waveletshape.measure_change([first, second]))
        mask = (
            read_volume(directory / f"labels/{names[1]}.nii.gz").voxels == STRUCTURES[LEFT.name][0]
        )
        smaller = scale_structure(second.result.image, mask, 0.96)
        readings.append(
            change[LEFT].percent
            - waveletshape.measure_change([first, smaller], model)[LEFT].percent
        )
    hippocampi = [item for item in items if item.structure_id.name == LEFT.name]
    return (
        f"{summarize_null_changes(hippocampi)} in the hippocampus, "
        f"{summarize_null_changes(items)} in all; a 4% loss reads {np.round(readings, 2)}"
    )


def measure_sessions(data_directory):
    """Pairs of simulated sessions of training brains, on which the rescan error is calibrated."""
    rng, items = np.random.default_rng(0), []
    for case, other in zip(
        read_cases(data_directory / "brains/train.csv"), SESSION_PLAN, strict=False
    ):
        visit = waveletshape.segment_visit(case.image, "brain")
        for name in filter(None, ("usual", other)):
            visits = [simulate_visit(visit, rng, SESSIONS[name]) for _ in range(2)]
            items += (change := waveletshape.measure_change(visits))
            print(f"{case.id}, {name}: {summarize_null_changes(change)}", flush=True)
    print(f"all: {summarize_null_changes(items)}")


def simulate_visit(visit, rng, options):
    """Another session of the deep brain of `visit`, with its outlines moved along."""
    result, image = visit.result, visit.result.image
    vertices = np.vstack([shape.vertices for shape in result.shapes.values()])
    image = image.crop_to_box(image.find_bounding_box(vertices, 18))
    image, motion = simulate_rescan(image, rng, **options)
    findings = tuple(transform_finding(item, np.linalg.inv(motion)) for item in result)
    return replace(visit, result=replace(result, image=image, findings=findings))


@for_both_models
def measure_losses(data_directory, model, count=3):
    """Training brains whose left hippocampus loses volume in three ways, in a quiet rescan."""
    edits = [
        (scale_structure, 0.95),
        (erode_structure, 0.95),
        (sink_structure, 0.95),
        (sink_structure, 0.75),
    ]
    readings = []
    for index, (scan, labels) in enumerate(read_scans(data_directory / "brains/train.csv", count)):
        image, mask = scan.to_canonical(), labels.to_canonical().voxels == STRUCTURES[LEFT.name][0]
        box = image.find_bounding_box(image.to_world(np.argwhere(mask)), 45)
        image, mask = image.crop_to_box(box), mask[box]

        def segment_session(image, seed):
            image = simulate_rescan(image, np.random.default_rng(seed), **SESSIONS["quiet"])[0]
            return waveletshape.segment_visit(image, model)

        first = segment_session(image, 2 * index)
        # The second session is the same with and without the loss, so its own error cancels.
        unchanged, *changed = (
            waveletshape.measure_change([first, segment_session(item, 2 * index + 1)])[LEFT].percent
            for item in (image, *(edit(image, mask, ratio) for edit, ratio in edits))
        )
        readings.append(np.subtract(changed, unchanged))
    return "; ".join(
        f"{edit.__name__} by {200 * (ratio - 1) / (ratio + 1):.1f}% reads {percent:.1f}%"
        for (edit, ratio), percent in zip(edits, np.mean(readings, axis=0), strict=True)
    )


def summarize_null_changes(items):
    percents, errors = np.transpose([(x.percent, x.measurement.error_percent) for x in items])
    return (
        f"{np.abs(percents).mean():.2f}% (error {errors.mean():.1f}%, "
        f"{np.count_nonzero(np.abs(percents) <= errors)} of {len(items)} hold 0)"
    )


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        measure_percentiles,
        measure_atrophy,
        measure_resolution,
        measure_rescans,
        measure_sessions,
        measure_losses,
    )
