"""What a report says: its inputs, and its sentences."""

from __future__ import annotations

from dataclasses import dataclass

from ... import __version__
from ...clinical.change import Change, count_years, list_names
from ...clinical.dates import DAYS_PER_YEAR
from ...clinical.percentiles import Percentiles
from ...clinical.signal import Signal
from ...clinical.visit import Visit
from ...core.errors import InputError
from ...structures import StructureId

MAX_SIGNAL_COUNT = 2
LOW_PERCENTILE, HIGH_PERCENTILE = 5, 95


@dataclass(frozen=True, eq=False)
class ReportContent:
    """The `visits` with their `percentiles`, any `change` over them, and the last one's `signals`.

    Names, ids and dates are given only if it `has_identifiers`.
    """

    visits: tuple[Visit, ...]
    percentiles: tuple[Percentiles, ...]
    change: Change | None
    signals: tuple[Signal, ...]
    has_identifiers: bool

    def __post_init__(self) -> None:
        validate_signal_count(len(self.signals))
        result = self.visit.result
        if not result.shapes_by_structure:
            raise InputError(f"There is no surface to report on. {result.findings[0].reason}")
        if any(signal.result.findings != result.findings for signal in self.signals):
            raise InputError("A signal was measured for another visit: give those of the last.")

    @property
    def visit(self) -> Visit:
        """The last visit, which the table and the images show."""
        return self.visits[-1]

    @property
    def scores(self) -> Percentiles:
        """The percentiles of `visit`."""
        return self.percentiles[-1]

    def describe_patient(self) -> str:
        """Return the age, sex and head size, after any identifiers."""
        identifiers = self.visit.identifiers if self.has_identifiers else {}
        icv_mm3 = self.visit.result.icv_mm3
        parts = [f"{caption}: {text}" for caption, text in identifiers.items()]
        parts += [str(self.visit.demographics).capitalize()]
        return (
            ". ".join(
                [*parts, *([f"Intracranial volume {icv_mm3 / 1000:.0f} mL"] if icv_mm3 else [])]
            )
            + "."
        )

    def describe_scans(self) -> str:
        """Return the type of each scan, and its date or the time since the first."""
        parts = []
        for number, visit in enumerate(self.visits, 1):
            years = count_years(self.visits[0], visit) if number > 1 else None
            details = [str(visit.scan_type)]
            details += [str(visit.date)] if visit.date and self.has_identifiers else []
            details += [] if years is None else [_format_interval(years)]
            parts.append((f"{number}: " if self.change else "") + ", ".join(details))
        suffix = " The volumes and images are the last one's." if self.change else ""
        return f"{'; '.join(parts)}.{suffix}"

    def describe_size(self) -> str:
        """Answer whether a structure is small."""
        scores = self.scores
        if not scores.volumes:
            return f"No percentiles. {scores.note}"
        low = [key for key, score in scores.volumes.items() if score.percentile < LOW_PERCENTILE]
        high = [key for key, score in scores.volumes.items() if score.percentile > HIGH_PERCENTILE]
        sentences = [
            f"Below the 5th percentile: {list_names(low)}." if low else "",
            f"Above the 95th percentile: {list_names(high)}." if high else "",
            ""
            if low or high
            else "Every measured volume lies from the 5th to the 95th percentile.",
        ]
        if (low or high) and len(scores.volumes) > 2:
            sentences.append("In healthy people, 1 volume in 10 lies outside that range.")
        return " ".join(filter(None, [*sentences, scores.note]))

    def describe_change(self) -> str:
        """Answer whether a structure has shrunk."""
        return self.change.summary if self.change else "Not measured: there is one scan."

    def describe_quality(self) -> str:
        """Return the reason of each outline that nobody can rely on yet."""
        reasons: dict[str, list[StructureId]] = {}
        for item in self.visit.result:
            if (status := self.visit.get_status(item.structure_id)) in ("review", "failed"):
                reasons.setdefault(f"{status}. {item.reason}", []).append(item.structure_id)
        sentences = [f"{list_names(keys).capitalize()}: {text}" for text, keys in reasons.items()]
        return " ".join(
            [
                *(sentences or ["No outline is waiting for review."]),
                "This is about the outlines, and says nothing of the patient's health.",
            ]
        )

    def list_methods(self) -> dict[str, str]:
        """Return the notes on the reference, the change and the model, by caption."""
        notes, scores = {}, self.scores
        if reference := scores.reference:
            first_score = next(iter(scores.volumes.values()), None)
            notes["Reference"] = (
                f"{first_score.reference if first_score else reference.describe_controls()}."
            )
            if first_score:
                is_corrected = reference.compute_bias_weight(scores.subject.scan_type)
                notes["Reference"] += (
                    " Corrected for this scan's finer voxels." if is_corrected else ""
                )
                notes["Reference"] += " Another scanner or protocol can shift percentiles."
            notes["Reference"] += f" {reference.credit}"
        if self.change:
            notes["Change"] = (
                "From the first scan to the last, over the mean of the two volumes, with a 95% "
                "interval for rescan error. It combines both outlines with the scans' "
                "registration, so it differs from the difference of the two volumes."
            )
        model = f"{self.visit.model_name} {self.visit.model_digest}".strip()
        return notes | {"Model": f"{model}, in WaveletShape {__version__}."}


def validate_signal_count(count: int) -> None:
    """Raise `InputError` if a report has no room for `count` other contrasts."""
    if count > MAX_SIGNAL_COUNT:
        raise InputError(f"A report shows up to {MAX_SIGNAL_COUNT} other contrasts; got {count}.")


def _format_interval(years: float) -> str:
    days = round(abs(years) * DAYS_PER_YEAR)
    amount = f"{abs(years):.1f} years" if abs(years) >= 1 else f"{days} day{'s' * (days != 1)}"
    return f"{amount} {'before' if years < 0 else 'after'} the first"
