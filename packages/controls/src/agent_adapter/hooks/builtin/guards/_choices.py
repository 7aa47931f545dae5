"""Where a guard looks, and what follows a finding."""

from typing import Literal

Stage = Literal["args", "result", "llm_request", "llm_response"]
Action = Literal["block", "redact", "approve", "flag"]
