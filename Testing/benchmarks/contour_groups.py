"""Group tests of contours on 68 brain outlines; docs/validation.md gives the data's layout.

python Testing/benchmarks/contour_groups.py DATA_DIRECTORY [PART...]
"""

import numpy as np
from scoring import run_benchmarks
from studies import build_group_stratum

import warplets
from warplets.applications.groups import ContourEffect, ContourPopulation
from warplets.contour import Contour
from warplets.settings import Settings
from waveletshape.statistics.linear_model import Resampling

OUTLINES_FILE = "contours/cortical_axial.csv"
BUMP_SD_MM, BUMP_TRIAL_COUNT, MAX_PEAK_ERROR_MM = 4, 24, 10


def measure_diagnosis(data_directory):
    """Schizophrenia against controls, alone and adjusted for age and sex."""
    table = data_directory / "contours/cortical_axial_subjects.csv"
    for covariates in ("", "age,sex"):
        study = warplets.groups(
            data_directory / OUTLINES_FILE, table=table, test="group", covariates=covariates
        )
        print(f"covariates '{covariates}':", *(effect.summary for effect in study.maps.values()))


def measure_false_positives(data_directory):
    """200 random halves of the outlines."""
    population = warplets.groups(data_directory / OUTLINES_FILE).population
    rng, count = np.random.default_rng(0), 0
    for seed in range(200):
        stratum = build_group_stratum(rng.permutation(len(population.ids)) % 2)
        effect = ContourEffect.from_population(population, stratum, Resampling(399, seed))
        count += effect.corrected_p.min() <= 0.05
    print(f"false positives of 200: {count}")


def measure_bump_detection(data_directory):
    """A Gaussian bump in a random half of the outlines, in directions all around them."""
    contours = warplets.contours(data_directory / OUTLINES_FILE)
    centre = np.mean([contour.sample_uniformly(512).mean() for contour in contours])
    for height_mm in (3, 2, 1):
        rng, errors_mm, missed_degrees = np.random.default_rng(0), [], []
        for seed in range(BUMP_TRIAL_COUNT):
            direction = np.exp(2j * np.pi * seed / BUMP_TRIAL_COUNT)
            groups = rng.permutation(len(contours)) % 2
            pairs = [
                add_bump(c, direction, height_mm * g) for c, g in zip(contours, groups, strict=True)
            ]
            population = ContourPopulation.from_contours({c.name: c for c, _ in pairs}, Settings())
            stratum = build_group_stratum(groups)
            effect = ContourEffect.from_population(population, stratum, Resampling(999, seed))
            if effect.corrected_p.min() <= 0.05:
                top = np.mean([top for _, top in pairs])
                errors_mm.append(abs(population.centres[effect.peak] + centre - top))
            else:
                missed_degrees.append(360 * seed // BUMP_TRIAL_COUNT)
        hits = [error for error in errors_mm if error < MAX_PEAK_ERROR_MM]
        print(
            f"{height_mm} mm: significant in {len(errors_mm)} of {BUMP_TRIAL_COUNT}, and within "
            f"{MAX_PEAK_ERROR_MM} mm in {len(hits)}; median error {np.median(errors_mm):.1f} mm; "
            f"missed at {missed_degrees} degrees"
        )


def add_bump(contour, direction, height_mm):
    """Return `contour` pushed outward where it lies in `direction` from the origin, and where."""
    points = contour.vertices
    top = points[np.abs(np.angle(points / direction)).argmin()]
    heights = height_mm * np.exp(-((np.abs(points - top) / BUMP_SD_MM) ** 2) / 2)
    points = points + heights * direction
    return Contour.from_points(np.c_[points.real, points.imag], True, contour.name), top


if __name__ == "__main__":
    run_benchmarks(__doc__, measure_diagnosis, measure_false_positives, measure_bump_detection)
