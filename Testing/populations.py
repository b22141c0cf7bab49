"""Synthetic subjects for the tests of group statistics."""

from dataclasses import replace

import numpy as np

from phantoms import make_random_shape
from waveletshape.statistics.options import AnalysisOptions
from waveletshape.statistics.strata import Stratum
from waveletshape.workflows.covariate_tables import join_covariates

BUMP_VERTEX_INDEX = 120


def make_subject_rows(count=24):
    """Return table rows by id for `count` subjects, alternately controls and patients."""
    rng = np.random.default_rng(0)
    return {
        f"{index:03}": {
            "group": ("Control", "patient")[index % 2],
            "age": f"{rng.uniform(50, 80):.1f}",
            "site": "abc"[index // 2 % 3],
        }
        for index in range(count)
    }


def build_design(rows, test, covariates=(), **options):
    """Return the design that `compare` builds from `rows` by id, with these options."""
    question, ids, _ = join_covariates(
        list(rows.items()), None, AnalysisOptions(test, covariates, **options)
    ).select_cases(rows)
    return question.build_design(tuple(ids))


def build_strata(rows, test, covariates=(), **options):
    """Return the stratum of each tested column of `build_design`."""
    design = build_design(rows, test, covariates, **options)
    return [Stratum.from_design(design, column) for column in design.tested_columns]


def make_visit_rows(visit_counts):
    """Return rows by id for subjects with `visit_counts` visits, a year or so apart."""
    rng, subjects = np.random.default_rng(0), make_subject_rows(len(visit_counts))
    return {
        f"{subject_id}-{visit}": row
        | {"person": subject_id, "years": f"{visit and visit + rng.uniform(-0.2, 0.2):.2f}"}
        for (subject_id, row), count in zip(subjects.items(), visit_counts, strict=True)
        for visit in range(count)
    }


def make_subject_shape(seed, bump_mm=0.0):
    """Return a shape and pose drawn from `seed`, with a bump of `bump_mm` around one vertex."""
    rng, base = np.random.default_rng(seed), make_random_shape(0)
    weights = np.exp(-((base.vertices - base.vertices[BUMP_VERTEX_INDEX]) ** 2).sum(axis=1) / 32)
    bump = (bump_mm * weights[:, None] * base.normals @ base.frame)[:-2].T.reshape(3, 16, 16)
    noise = make_random_shape(seed + 1, amplitude=0.008).coefficients
    variation = noise + base.basis.analyze_values(bump)
    shape = replace(base, coefficients=base.coefficients + variation)
    return shape.moved(rng.normal(0, 30, 3), rng.normal(0, 0.1, 3))
