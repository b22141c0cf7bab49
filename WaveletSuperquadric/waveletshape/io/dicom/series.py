"""Grouping DICOM frames into stacks of parallel slices, and choosing the one to read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.parsing import normalize_name, parse_number
from .frames import Frame

MIN_SLICE_SPACING_MM = 1e-3
_DIRECTION_TOLERANCE = 1e-3
_MIN_ANATOMICAL_SLICE_COUNT = 8
_MAX_THIN_SPACING_MM = 2.0
_MIN_COVERAGE_MM = 60.0  # a thinner slab is probably of another region, such as the pituitary
_MAX_LISTED_STACK_COUNT = 20
# These match a series' description, in lower case with spaces between its words.
_NON_ANATOMICAL_PATTERN = re.compile(
    r"locali[sz]|scout|survey|calib|field|fmap|diff|perf|bold|fmri|angio"
    r"|\b(loc|b[01]( ?map)?|t[12] ?map|dwi|dti|adc|trace\w?|p?c?asl|tof|mra|m(in)?ip|swi|setter)\b"
)
_T1_PATTERN = re.compile(r"(?<![a-z])t1(?!\d)|[ds]t1|mp ?2? ?rage|spgr|bravo|\b(tfl|tfe)")
_OTHER_CONTRAST_PATTERN = re.compile(r"t2|flair|\b(pdw?|stir|dir)\b")
_ENHANCED_PATTERN = re.compile(r"post|\+ ?c\b|\bc ?\+|\b(gad\w*|gd|ce|km|t1c|t1ce|t1gd)\b")
_INVERSION_PATTERN = re.compile(r"\binv ?[12]\b")  # the inputs of MP2RAGE's uniform image
_NON_ANATOMICAL_TYPES = {
    *("LOCALIZER", "MOSAIC", "DIFFUSION", "PERFUSION", "FMRI", "ADC", "MIP", "PROJECTION"),
}


@dataclass(frozen=True, eq=False)
class Stack:
    """`frames` of one series, size and orientation; `variant` tells it from other echoes."""

    frames: Sequence[Frame]
    variant: str = ""

    @cached_property
    def axes(self) -> Array:
        """The LPS unit vectors (3, 3) along a row, a column and the normal; NaN if unstated."""
        row, column = _get_vector(self.frames[0], "ImageOrientationPatient", 6).reshape(2, 3)
        normal = _normalize_vector(np.cross(row, column))
        row = _normalize_vector(np.cross(column, normal))
        return np.array([row, np.cross(normal, row), normal])

    @cached_property
    def positions(self) -> Array:
        """The LPS position (n, 3) of each frame's first pixel in mm; NaN if unstated."""
        return np.array([_get_vector(frame, "ImagePositionPatient", 3) for frame in self.frames])

    @cached_property
    def pixel_spacing_mm(self) -> Array:
        """The spacing (2,) along a row and along a column; NaN if unstated."""
        return _get_vector(self.frames[0], "PixelSpacing", 2)[::-1]

    @cached_property
    def slice_gaps_mm(self) -> Array:
        """The distances (n - 1,) between adjacent frames, along the normal."""
        return np.diff(np.sort(self.positions @ self.axes[2]))

    @property
    def has_repeated_slices(self) -> bool:
        """Whether two frames share a position."""
        return bool((self.slice_gaps_mm < MIN_SLICE_SPACING_MM).any())

    @property
    def description(self) -> str:
        """The series description, or else the protocol name."""
        frame = self.frames[0]
        return frame.get_text("SeriesDescription") or frame.get_text("ProtocolName")

    def __str__(self) -> str:
        number = self.frames[0].get_text("SeriesNumber")
        count_text = f"{len(self.frames)} image{'s' * (len(self.frames) > 1)}"
        details = ", ".join(filter(None, [self.variant, count_text]))
        return f"{number} '{self.description or 'unnamed'}' ({details})".lstrip()


def select_stack(frames: Iterable[Frame], series: str, source_name: object) -> tuple[Stack, str]:
    """Return the best anatomical stack of `frames`, and a note on it if there are others.

    `series`, unless empty, restricts the choice by number, UID or description. Errors name
    `source_name`.
    """
    if not (stacks := _group_stacks(frames)):
        raise InputError(f"{source_name} holds no DICOM images: give an image file or a series.")
    if not (candidates := _match_series(stacks, series) if series else stacks):
        raise InputError(
            f"{source_name} has no series '{series}': choose from {_list_stacks(stacks)}."
        )
    ranked = sorted(candidates, key=_rank_stack)
    best, anatomical = ranked[-1], list(filter(_is_anatomical, ranked))
    best_by_study = {stack.frames[0].study_key: stack for stack in anatomical or ranked}
    if len(best_by_study) > 1:
        uids = [stack.frames[0].get_text("SeriesInstanceUID") for stack in best_by_study.values()]
        raise InputError(
            f"{source_name} holds {len(uids)} DICOM studies (patients or visits): put each in its "
            f"own directory, or give a UID with --series, such as {' or '.join(uids[:3])}."
        )
    series_uids = {stack.frames[0].get_text("SeriesInstanceUID") for stack in candidates}
    if len(series_uids) > 1 and not series and not anatomical:
        raise InputError(
            f"{source_name} has no anatomical series: "
            f"choose one with --series from {_list_stacks(stacks)}."
        )
    others = _list_stacks([stack for stack in stacks if stack is not best])
    return best, others and f"Read series {best}. Not read: {others}."


def _normalize_vector(vector: Array) -> Array:
    """Scale `vector` (3,) to length 1, rounding as ITK does: stored results digest the affine."""
    return vector * (1 / (np.sqrt(np.square(vector).sum()) or np.nan))


def _get_vector(frame: Frame, keyword: str, length: int) -> Array:
    values = frame.get_values(keyword)
    return np.array(values, float) if len(values) == length else np.full(length, np.nan)


def _group_stacks(frames: Iterable[Frame]) -> list[Stack]:
    groups: dict[str, list[tuple[Array, list[Frame]]]] = {}
    for frame in frames:
        key = frame.study_key + frame.get_text("SeriesInstanceUID", "Rows", "Columns")
        geometry = np.r_[
            _get_vector(frame, "ImageOrientationPatient", 6), _get_vector(frame, "PixelSpacing", 2)
        ]
        geometry = np.nan_to_num(geometry)
        for group_geometry, members in groups.setdefault(key, []):
            if np.abs(geometry - group_geometry).max() <= _DIRECTION_TOLERANCE:
                members.append(frame)
                break
        else:
            groups[key].append((geometry, [frame]))
    stacks = [Stack(members) for group in groups.values() for _, members in group]
    stacks.sort(key=lambda stack: stack.frames[0].get_number("SeriesNumber"))
    return [part for stack in stacks for part in _split_repeated_slices(stack)]


def _split_repeated_slices(stack: Stack) -> list[Stack]:
    """Separate the echoes and complex components of `stack`, and drop copies of its files."""
    if not stack.has_repeated_slices:
        return [stack]
    variants: dict[str, dict[object, Frame]] = {}
    for frame, position in zip(stack.frames, stack.positions, strict=True):
        echo = frame.get_number("EffectiveEchoTime", "EchoTime", "EchoNumbers")
        variant = f"echo {echo:g}" + ("" if frame.is_magnitude else ", not magnitude")
        instance = frame.get_text("SOPInstanceUID", "InstanceNumber") or id(frame)
        variants.setdefault(variant, {})[instance, frame.index, *position] = frame
    return [
        Stack(list(frames.values()), variant if len(variants) > 1 else "")
        for variant, frames in variants.items()
    ]


def _match_series(stacks: list[Stack], series: str) -> list[Stack]:
    """Return the `stacks` with the number, UID or description `series`, or else a part of it."""
    text, number = normalize_name(series.strip()), parse_number(series)
    exact_matches = [
        stack
        for stack in stacks
        if text
        in (normalize_name(stack.description), stack.frames[0].get_text("SeriesInstanceUID"))
        or number == stack.frames[0].get_number("SeriesNumber", default=np.nan)
    ]
    if exact_matches or text.isdecimal():
        return exact_matches
    return [stack for stack in stacks if text in normalize_name(stack.description)]


def _get_words(stack: Stack) -> str:
    return re.sub(r"[^a-z\d+]+", " ", stack.description.lower())


def _is_anatomical(stack: Stack) -> bool:
    frame = stack.frames[0]
    return bool(
        (stack.slice_gaps_mm >= MIN_SLICE_SPACING_MM).sum() + 1 >= _MIN_ANATOMICAL_SLICE_COUNT
        and frame.is_magnitude
        and frame.get_number("SamplesPerPixel", default=1) == 1
        and frame.get_text("Modality") != "SEG"
        and "EP" not in frame.get_values("ScanningSequence")
        and not frame.image_types & _NON_ANATOMICAL_TYPES
        and not _NON_ANATOMICAL_PATTERN.search(_get_words(stack))
    )


def _is_t1_weighted(stack: Stack) -> bool:
    """Decide by the description, or by the sequence's timing if it names no contrast."""
    frame, words = stack.frames[0], _get_words(stack)
    if _T1_PATTERN.search(words) or _OTHER_CONTRAST_PATTERN.search(words):
        return bool(_T1_PATTERN.search(words))
    echo_ms = frame.get_number("EffectiveEchoTime", "EchoTime")
    has_t1_recovery = (
        0 < frame.get_number("RepetitionTime") < 900
        or 300 < frame.get_number("InversionTime") < 1500
    )
    return frame.get_text("AcquisitionContrast") == "T1" or (has_t1_recovery and echo_ms < 30)


def _rank_stack(stack: Stack) -> tuple[float, ...]:
    """Return the criteria for choosing `stack`, most important first; greater is better."""
    frame, words = stack.frames[0], _get_words(stack)
    gaps_mm = stack.slice_gaps_mm[stack.slice_gaps_mm >= MIN_SLICE_SPACING_MM]
    spacing_mm = max(np.median(gaps_mm), *stack.pixel_spacing_mm) if len(gaps_mm) else np.inf
    agent = frame.get_text("ContrastBolusAgent").lower()
    return (
        _is_anatomical(stack),
        bool(len(gaps_mm)),
        frame.is_magnitude,
        frame.get_text("Modality") == "MR",
        bool(gaps_mm.sum() >= _MIN_COVERAGE_MM),
        _is_t1_weighted(stack),
        not stack.has_repeated_slices,
        bool(spacing_mm <= _MAX_THIN_SPACING_MM),
        agent in ("", "no", "none") and not _ENHANCED_PATTERN.search(words),
        bool(_T1_PATTERN.search(words)),
        not _INVERSION_PATTERN.search(words),
        "DERIVED" not in frame.image_types,
        -round(spacing_mm, 1),
        frame.get_number("SeriesNumber"),  # a scan is repeated when the first attempt is poor
        -frame.get_number("EffectiveEchoTime", "EchoTime", "EchoNumbers"),
        len(stack.frames),
    )


def _list_stacks(stacks: list[Stack]) -> str:
    suffix = ", ..." if len(stacks) > _MAX_LISTED_STACK_COUNT else ""
    return ", ".join(map(str, stacks[:_MAX_LISTED_STACK_COUNT])) + suffix
