"""Finding the steps of an agent that a cheaper model does as well."""

from ._advising import AdvisorReport, StepAdvice, advise, advise_sync
from ._mapping import apply_mapping

__all__ = ["AdvisorReport", "StepAdvice", "advise", "advise_sync", "apply_mapping"]
