"""Error rates and power of the group tests, on the surfaces of a finished study of label maps.

python Testing/benchmarks/studies.py STUDY_DIRECTORY [PART...]

docs/reference/studies.md says how to make the study from the public hippocampus labels.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scoring import run_benchmarks

import waveletshape
from waveletshape.statistics.design import Design, Factor
from waveletshape.statistics.linear_model import LinearFit, Resampling, estimate_effects
from waveletshape.statistics.population import Population
from waveletshape.statistics.strata import Stratum
from waveletshape.statistics.tfce import Neighborhood

SPLIT_COUNT, POWER_TRIAL_COUNT, PERMUTATION_COUNT = 200, 40, 99


@cache
def read_shapes(study_directory):
    """Return the study's fits of the odd crops: the next is the same subject's other side."""
    paths = sorted(study_directory.glob("shapes/*[13579]/shape.json"))
    return [waveletshape.load_shape(path) for path in paths]


def align_shapes(shapes):
    return Population.from_shapes({f"{index:03}": shape for index, shape in enumerate(shapes)})


def build_stratum(factors, term, subject_ids=(), *, is_single_case=False):
    ids = [f"{index:04}" for index in range(len(factors[0].values))]
    design = Design.from_factors(ids, {f.name: f for f in factors}, [term], (), subject_ids)
    return Stratum.from_design(replace(design, is_single_case=is_single_case), 1)


def build_group_stratum(groups, **options):
    return build_stratum([Factor("group", groups)], ("group",), **options)


def run_tests(stratum, values, population, seed):
    """Return whether the vertex-wise test, TFCE and a test of the mean value reject at 5%."""
    neighborhood, resampling = (
        Neighborhood.from_mesh(population.mean),
        Resampling(PERMUTATION_COUNT, seed),
    )
    effects = estimate_effects(stratum, values, resampling, neighborhood)
    mean_p = LinearFit(stratum, values @ population.mean.area_weights[:, None]).p
    return np.array([p.min() <= 0.05 for p in (effects.p_fwe, effects.p_tfce, mean_p)])


def count_false_positives(name, study_directory, draw_null_data):
    population, rng = align_shapes(read_shapes(study_directory)), np.random.default_rng(0)
    counts = sum(
        run_tests(*draw_null_data(population.normal_displacements, rng), population, seed)
        for seed in range(SPLIT_COUNT)
    )
    print(f"{name}: false positives of {SPLIT_COUNT} (vertex-wise, TFCE, volume): {counts}")


def measure_null_groups(study_directory):
    """Random halves of the subjects."""

    def draw_null_data(values, rng):
        return build_group_stratum(rng.permutation(len(values)) % 2), values

    count_false_positives("groups", study_directory, draw_null_data)


def measure_null_visits(study_directory):
    """30 subjects with 1 to 4 visits, each with its own rate of change and a common atrophy.

    Other subjects' displacements, scaled down, stand for the rates and the measurement errors.
    """
    for term in (("group",), ("group", "years")):

        def draw_null_data(values, rng, term=term):
            subjects = np.repeat(
                np.arange(30), rng.choice([1, 2, 3, 4], 30, p=[0.1, 0.3, 0.4, 0.2])
            )
            years = np.arange(len(subjects)) - np.searchsorted(subjects, subjects)
            years = years * rng.uniform(0.8, 1.2, len(years))
            levels, rates = rng.permutation(values)[:60].reshape(2, 30, -1)[:, subjects]
            errors = rng.choice(values, len(subjects))
            factors = [Factor("group", subjects % 2), Factor("years", years)]
            stratum = build_stratum(factors, term, list(map(str, subjects)))
            return stratum, levels + (0.1 * rates - 0.05) * years[:, None] + 0.2 * errors

        count_false_positives(" by ".join(term), study_directory, draw_null_data)


def measure_single_case(study_directory):
    """One subject against twelve others: as it is, and scaled to 70% and 50% of its volume."""
    stratum = build_group_stratum(np.arange(13) == 0, is_single_case=True)
    shapes = read_shapes(study_directory)
    for fraction, trial_count in (
        (1, SPLIT_COUNT),
        (0.7, POWER_TRIAL_COUNT),
        (0.5, POWER_TRIAL_COUNT),
    ):
        rng, counts = np.random.default_rng(0), 0
        for seed in range(trial_count):
            patient, *controls = rng.choice(shapes, 13, replace=False)
            population = align_shapes([patient.scaled(fraction ** (1 / 3)), *controls])
            counts += run_tests(stratum, population.normal_displacements, population, seed)
        print(f"{fraction:.0%}: rejections of {trial_count} (vertex-wise, TFCE, volume): {counts}")


def measure_thinning_power(study_directory):
    """Half of the subjects are thinner by 0.3 mm: over the front half, or everywhere."""
    shapes = read_shapes(study_directory)
    forward = align_shapes(shapes).mean.vertices[:, 1]
    for name, weights in (
        ("front half", 1 / (1 + np.exp(-forward / 2))),
        ("everywhere", 1 + 0 * forward),
    ):
        thinned = [
            s.replace_vertices(s.vertices - 0.3 * weights[:, None] * s.normals) for s in shapes
        ]
        for subject_count in (24, 48, 96):
            rng, groups, counts = np.random.default_rng(0), np.arange(subject_count) % 2, 0
            for seed in range(POWER_TRIAL_COUNT):
                indices = rng.choice(len(shapes), subject_count, replace=False)
                population = align_shapes(
                    [(shapes, thinned)[g][i] for i, g in zip(indices, groups, strict=True)]
                )
                stratum = build_group_stratum(groups)
                counts += run_tests(stratum, population.normal_displacements, population, seed)
            print(
                f"{name}, {subject_count} subjects: detections of {POWER_TRIAL_COUNT} "
                f"(vertex-wise, TFCE, volume): {counts}"
            )


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        measure_null_groups,
        measure_null_visits,
        measure_single_case,
        measure_thinning_power,
    )
