"""Which sections each tab has, from top to bottom."""

from collections.abc import Callable

from .changeSection import ChangeSection
from .classifySection import ClassifySection
from .cohortSection import CohortSection
from .compareSection import CompareSection
from .contrastSection import ContrastSection
from .correctSection import CorrectSection
from .edgesSection import EdgesSection
from .exploreSection import ExploreSection
from .exportSection import ExportSection
from .fitSection import FitSection
from .modelsSection import ModelsSection
from .percentileSection import PercentileSection
from .reportSection import ReportSection
from .resultSection import ResultSection
from .section import Context, Section
from .segmentSection import SegmentSection
from .trainSection import TrainSection

type SectionFactories = tuple[Callable[[Context], Section], ...]

PATIENT_SECTIONS: SectionFactories = (SegmentSection, ResultSection)
# One at a time is shown, under the table. With more than three rows, a small screen must scroll.
PATIENT_TOOLS: SectionFactories = (
    CorrectSection,  # the default
    PercentileSection,
    ChangeSection,
    ContrastSection,
    ReportSection,
)
COHORT_SECTIONS: SectionFactories = (
    CohortSection,
    CompareSection,
    ExportSection,
)
TRAIN_SECTIONS: SectionFactories = (TrainSection, ModelsSection, EdgesSection)
SHAPES_SECTIONS: SectionFactories = (FitSection, ExploreSection, ClassifySection)
