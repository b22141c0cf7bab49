"""The settings of an analysis. This module imports no numerical library."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from waveletshape.core.errors import InputError

MAX_POINT_COUNT = 2**20
MAX_TERM_COUNT = 16
FORMS = ("similarity", "polar")
DEFAULT_SEARCH_TERM_COUNT = 8
DEFAULT_CODEBOOK_TERM_COUNT = 6
DEFAULT_WORD_COUNT = 8
DEFAULT_PATCH_SIZE = 8
DEFAULT_PATCH_TERM_COUNT = 3


@dataclass(frozen=True)
class Settings:
    """`points`, `segment`, `terms` and `modes` are the paper's N, B, M and D.

    `modes=None` keeps all modes. `length`, the segment length in mm, overrides `points`. `form` is
    one of `FORMS`. `prototype` is "mean", "search" or a segment index. `weighted` weights the fit
    by the blending window, which reduces the error by 25 to 50%. `sliding` adds a
    reparameterisation of each segment to the registration.
    """

    points: int = 512
    segment: int = 32
    terms: int = 4
    modes: int | None = None
    length: float | None = None
    form: str = FORMS[0]
    prototype: str | int = "mean"
    weighted: bool = True
    sliding: bool = False

    def __post_init__(self) -> None:
        for name in ("points", "segment", "terms", "modes", "prototype"):
            if isinstance(value := getattr(self, name), Real):  # accepts numpy scalars and 2.0
                if value % 1:
                    raise InputError(f"{name} must be an integer; got {value}.")
                object.__setattr__(self, name, round(float(value)))
        validate_segment(self.segment, self.terms, self.modes)
        validate_length(self.length)
        if self.length is None and not self.segment <= self.points <= MAX_POINT_COUNT:
            raise InputError(
                f"points must be from the segment size, {self.segment}, to {MAX_POINT_COUNT:,}; "
                f"got {self.points}."
            )
        if self.form not in FORMS:
            raise InputError(f"form must be {' or '.join(FORMS)}; got {self.form!r}.")
        if self.prototype not in ("mean", "search") and not isinstance(self.prototype, int):
            raise InputError(
                f"prototype must be mean, search or a segment index; got {self.prototype!r}."
            )
        if self.sliding and self.form == "polar":
            raise InputError(
                "sliding requires the similarity form, but form is 'polar': change one of them."
            )

    def count_steps(self, contour_length: float) -> int:
        """Return the number of resampling steps for a contour of `contour_length` mm.

        The count is a multiple of half a segment.
        """
        stride = self.segment // 2
        requested = self.segment * contour_length / self.length if self.length else self.points
        return max(round(requested / stride), 2) * stride


def validate_segment(step_count: int, term_count: int, mode_count: int | None = None) -> None:
    """Raise `InputError` unless `term_count` polynomials can fit a segment of `step_count` steps.

    `mode_count` must be None or non-negative.
    """
    if step_count % 2 or not 4 <= step_count <= 4096:
        raise InputError(
            f"The segment or patch size must be even and from 4 to 4096; got {step_count}."
        )
    max_term_count = min(step_count - 1, MAX_TERM_COUNT)
    if not 2 <= term_count <= max_term_count:
        raise InputError(
            f"{term_count} terms cannot fit a segment of {step_count} steps: "
            f"choose 2 to {max_term_count}."
        )
    if mode_count is not None and mode_count < 0:
        raise InputError(f"modes must be 0 or more; got {mode_count}.")


def validate_length(length: float | None) -> None:
    """Raise `InputError` unless the segment `length` in mm is None, or finite and positive."""
    if length is not None and not 0 < length < float("inf"):
        raise InputError(f"length must be a finite, positive number of mm; got {length}.")
