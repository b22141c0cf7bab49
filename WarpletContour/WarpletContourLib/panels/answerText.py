"""A curve's size, and the result of its selected view, in sentences with units."""

import numpy as np
from slicer.i18n import tr as _

from warplets.applications.search import Matches
from warplets.applications.segment_windows import ContourMap
from warplets.contour import Contour

from ..logic.analysisState import REFERENCE_CURVES_ROLE, SEARCH_VIEW, CurveAnalysisState
from ..logic.curveDisplay import DisplayedResult


def describeSize(contour: Contour) -> str:
    """Return the length of `contour` and, if it is closed, its area."""
    if not contour.closed:
        return _("Length {length:.1f} mm.").format(length=contour.length)
    areaMm2 = abs(np.vdot(contour.vertices, np.roll(contour.vertices, -1)).imag) / 2
    text = _("Length {length:.1f} mm, area {area:.1f} mm\N{SUPERSCRIPT TWO}.")
    return text.format(length=contour.length, area=areaMm2)


def describeResult(result: DisplayedResult, state: CurveAnalysisState) -> str:
    """Return what `result`, the view of the curve of `state`, has found."""
    viewResult, analysis = result.viewResult, result.analysis
    if isinstance(viewResult, Matches):
        hits = ", ".join(f"{hit.rms:.2f} mm ({hit.contour.name})" for hit in viewResult.hits)
        text = _("The pieces most like the blue one, in white boxes, differ from it by {hits}.")
        return text.format(hits=hits) if hits else _("No other piece is long enough to match.")
    if isinstance(viewResult, tuple):
        codebook, folds = viewResult
        text = _(
            "Its {count} folds are coloured by kind. The kinds hold {ratio:.0%} of their variance."
        )
        return text.format(count=len(folds.words), ratio=codebook.explained_variance_ratio)
    if viewResult:
        return _(
            "It departs most from {names} in its {region} part, in the box: by {distance:.2f} mm "
            "RMS over {length:.0f} mm."
        ).format(
            names=", ".join(node.GetName() for node in state.getCurves(REFERENCE_CURVES_ROLE)),
            region=_nameRegion(viewResult),
            distance=viewResult.values.max(),
            length=analysis.segment_length_mm,
        )
    if state.record["view"] == SEARCH_VIEW:
        return _("Click a point on the curve.")
    errorMap = ContourMap(analysis.contour, analysis.reconstructed_samples, analysis.errors)
    return _(
        "Its typical local shapes describe it to {rms:.2f} mm RMS. It is least typical in its "
        "{region} part, in the box, where it is {distance:.2f} mm off."
    ).format(rms=analysis.rms_mm, region=_nameRegion(errorMap), distance=analysis.errors.max())


def _nameRegion(contourMap: ContourMap) -> str:
    """Return the anatomical direction in which the map's maximum lies from the curve's centre."""
    points = contourMap.points
    offset = points[contourMap.values.argmax()] - points.mean(axis=0)
    names = (
        (_("leftmost"), _("rightmost")),
        (_("posterior"), _("anterior")),
        (_("inferior"), _("superior")),
    )
    axis = int(np.abs(offset).argmax())
    return str(names[axis][int(offset[axis] > 0)])
