"""The rows on which one column of a design is tested: subjects' means, or their changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from ..core.arrays import Array
from ..core.errors import InputError
from .design import Design, Regressor

type Scheme = Literal["between subjects", "within subjects", "single case"]

_TOLERANCE = 1e-8  # of a column's norm


@dataclass(frozen=True, eq=False)
class Stratum:
    """The test of the last of the `columns` of `design`, on m rows that `reduction` (m, n) makes.

    "between subjects" and "single case" have one row for each subject, the mean of its visits.
    "within subjects" has the orthonormal contrasts among each subject's visits, which is the model
    with an intercept for each subject. `subject_indices` (m,) number the rows' subjects. Rows are
    sorted by subject and id, so that a seed gives the same test for any order of the inputs.
    """

    design: Design
    columns: tuple[int, ...]
    scheme: Scheme
    reduction: sparse.csr_array
    subject_indices: Array

    @classmethod
    def from_design(cls, design: Design, column: int) -> Stratum:
        """Return the stratum of `column`: within subjects if it varies in at least half of them."""
        visits_by_subject: dict[str, list[int]] = {}
        keys = list(zip(design.subject_ids, design.ids, strict=True))
        for index in sorted(range(len(keys)), key=keys.__getitem__):
            visits_by_subject.setdefault(design.subject_ids[index], []).append(index)
        visits = list(visits_by_subject.values())
        is_within = np.mean([np.ptp(design.matrix[rows, column]) > 0 for rows in visits]) >= 0.5
        blocks = [linalg.helmert(len(rows), full=True) for rows in visits]
        blocks = [block[1:] if is_within else block[:1] / block[0].sum() for block in blocks]
        reduction = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, blocks))))
        reduction = reduction[:, np.argsort(np.concatenate(visits))]
        subjects = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        scheme: Scheme = "within subjects" if is_within else "between subjects"
        stratum = cls(
            design,
            _select_columns(design, reduction @ design.matrix, column, scheme),
            "single case" if design.is_single_case else scheme,
            reduction,
            np.unique(subjects, return_inverse=True)[1],
        )
        if stratum.subject_count < len(stratum.columns) + 2:
            raise InputError(
                f"{stratum.subject_count} subjects are too few to test {stratum.regressor.name} "
                f"{scheme}: add subjects, or drop covariates."
            )
        return stratum

    @property
    def regressor(self) -> Regressor:
        """The tested column."""
        return self.design.regressors[self.columns[-1]]

    @property
    def family_size(self) -> int:
        """The number of columns of its term, such as several groups against one reference."""
        return sum(item.term == self.regressor.term for item in self.design.regressors)

    @property
    def subject_count(self) -> int:
        return int(self.subject_indices.max()) + 1

    @property
    def is_clustered(self) -> bool:
        """Whether a subject has several rows, which may be correlated."""
        return self.subject_count < len(self.subject_indices)

    @property
    def degrees_of_freedom(self) -> int:
        return self.subject_count - len(self.columns)

    @cached_property
    def factorization(self) -> tuple[Array, Array]:
        """Q (m, k) and R (k, k) of its design matrix, with a positive diagonal in R.

        The last column of Q is the tested column's component orthogonal to the others.
        """
        basis, triangular = np.linalg.qr(self.reduction @ self.design.matrix[:, self.columns])
        signs = np.sign(triangular.diagonal())
        return basis * signs, triangular * signs[:, None]

    def __repr__(self) -> str:
        return f"Stratum({self.regressor.name}, {self.scheme}, {self.subject_count} subjects)"


def _select_columns(design: Design, matrix: Array, tested: int, scheme: Scheme) -> tuple[int, ...]:
    """Return the linearly independent columns of the reduced `matrix`, ending with `tested`."""
    normalized = matrix / np.linalg.norm(design.matrix, axis=0)
    columns: list[int] = []
    for column in [*(index for index in range(matrix.shape[1]) if index != tested), tested]:
        if np.linalg.matrix_rank(normalized[:, [*columns, column]], _TOLERANCE) > len(columns):
            columns.append(column)
    if tested not in columns:
        names = ", ".join(design.names[column] for column in columns if column) or "the mean"
        raise InputError(
            f"{design.names[tested]} cannot be told from {names} {scheme}: drop one of them, or "
            "give a covariate one value for each subject, such as the age at baseline."
        )
    return tuple(columns)
