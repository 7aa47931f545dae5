"""Compressing long conversations, and converting them between formats."""

from ._approvals import carries_approval_state, has_approval_marker
from ._compress import Compressor, compress, compress_for, compress_for_sync
from ._custom import MyOwnStep
from ._engine import CompressionReport, SkipReason, StepFailure
from ._formats._base import MessageFormat
from ._formats._convert import convert
from ._formats._lookup import available_formats, get_format
from ._invariants import enforce_invariants
from ._model import CompressingModel
from ._plan import CompressionLimits
from ._policy import CompressionPolicy
from ._recall import recall_tool
from ._rerank import CallableReranker, RerankerPort, RerankResult
from ._scorers import EmbeddingScorer, MyScorer, RerankerScorer, Scorer
from ._step import BaseCompressionStep, CompressionStep, StepContext
from ._steps._removing import KeepMostRelevant, RemoveDuplicates, RemoveOldMessages
from ._steps._shortening import CutLongMessages, ShrinkToolResults
from ._steps._summariser import ContextSummary
from ._steps._summarize import Summarize, SummarizeLongMessage
from ._tokens import TokenCounter, TokenMeter, estimate_tokens
from ._units import Protection, Unit, split_units
from ._within import Pinned

__all__ = [
    "BaseCompressionStep",
    "CallableReranker",
    "CompressingModel",
    "CompressionLimits",
    "CompressionPolicy",
    "CompressionReport",
    "CompressionStep",
    "Compressor",
    "ContextSummary",
    "CutLongMessages",
    "EmbeddingScorer",
    "KeepMostRelevant",
    "MessageFormat",
    "MyOwnStep",
    "MyScorer",
    "Pinned",
    "Protection",
    "RemoveDuplicates",
    "RemoveOldMessages",
    "RerankResult",
    "RerankerPort",
    "RerankerScorer",
    "Scorer",
    "ShrinkToolResults",
    "SkipReason",
    "StepContext",
    "StepFailure",
    "Summarize",
    "SummarizeLongMessage",
    "TokenCounter",
    "TokenMeter",
    "Unit",
    "available_formats",
    "carries_approval_state",
    "compress",
    "compress_for",
    "compress_for_sync",
    "convert",
    "enforce_invariants",
    "estimate_tokens",
    "get_format",
    "has_approval_marker",
    "recall_tool",
    "split_units",
]
