"""The words for an outline's quality. They describe the outline, and never the patient."""

from collections.abc import Sequence

from slicer.i18n import tr as _

from waveletshape.workflows.case_reading import split_reason

from ..logic.result import ResultSide
from .labelFields import getSideNames

_WARNING_STATES = ("failed", "review")


def getQualityState(side: ResultSide) -> str:
    """Return "removed", "accepted" or "edited" after the user's work, or else the verdict."""
    if side.edited and not side.volumeMm3:
        return "removed"
    if (status := side.status) == "accepted":
        return "accepted"
    if side.hasPoorFit:
        return "review"
    return "edited" if status == "edited" else side.verdict


def needsAttention(side: ResultSide) -> bool:
    """Return whether the outline of `side` is missing or doubtful."""
    return getQualityState(side) in _WARNING_STATES


def summarizeQuality(sides: Sequence[ResultSide]) -> tuple[str, str]:
    """Return a word or two for the `sides` of one structure, and a tooltip with the raw scores."""
    names = {
        "failed": _("\N{BALLOT X} Not found"),
        "review": _("\N{WARNING SIGN} Check"),
        "removed": _("Removed"),
        "edited": _("Edited"),
        "pass": _("Clear"),
        "accepted": _("Accepted"),
    }
    states, lines = {side.side: getQualityState(side) for side in sides}, []
    state = next(state for state in names if state in states.values())
    text, matchingSides = names[state], [key for key, value in states.items() if value == state]
    if len(matchingSides) < len(sides) and state != "pass":
        text += f" {getSideNames()[matchingSides[0]][0]}"
    for side in sides:
        scores = split_reason(side.reason)[1]
        lines.append(f"{side.structureId.display_name}: {describeQuality(side)}")
        lines += [_("Scores of the automatic outline: {scores}.").format(scores=scores)] * bool(
            scores
        )
    return text, "\n".join(lines)


def describeQuality(side: ResultSide) -> str:
    """Return a sentence on the outline of `side`, with no scores."""
    if side.hasPoorFit:
        return _("The segment is in pieces or hollow: the surface follows its largest piece.")
    state = getQualityState(side)
    return {
        "removed": _("It was removed. Undo or Reset brings it back."),
        "accepted": _("It was accepted as it is now."),
        "edited": _("It was edited by hand, and not rated again."),
        "pass": _("The outline is clear."),
    }.get(state) or split_reason(side.reason)[0]


def describeVolume(side: ResultSide) -> str:
    """Return the name of `side`, its volume and the interval."""
    text = side.structureId.display_name
    if volumeMm3 := side.volumeMm3:
        text += _(": {volume:.2f} mL").format(volume=volumeMm3 / 1000)
    if interval := side.volumeIntervalMm3:
        low, high = (bound / 1000 for bound in interval)
        text += _(" (90% interval {low:.2f} to {high:.2f})").format(low=low, high=high)
    return f"{text}."


def describeDetails(side: ResultSide) -> str:
    """Return `describeVolume` of `side`, with its parts and how the volume is measured."""
    lines = [describeVolume(side)]
    lines += [f"{name}: {volume / 1000:.2f} mL" for name, volume in side.partVolumesMm3.items()]
    if side.volumeMm3 and side.edited:
        lines.append(_("This is the volume of the edited voxels, as in Segment Statistics."))
    elif side.volumeMm3:
        text = _(
            "This is the volume inside the smooth outline. Segment Statistics counts whole voxels, "
            "and gives {volume:.2f} mL."
        )
        lines.append(text.format(volume=side.voxelVolumeMm3 / 1000))
    return "\n".join(lines)
